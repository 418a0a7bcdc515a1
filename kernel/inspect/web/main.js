// Polls the inspector, and runs the header, the tabs and the console.

import { showSteps } from './chart.js';
import { byId, count, element, micros, setText, showFacts } from './format.js';
import { ask, command } from './server.js';
import { onRowSwitched, showViews } from './views.js';

const POLL_MS = 500;
const STUCK_SECONDS = 3;
const MAX_LOG_ENTRIES = 200;

let isPaused = false;
let polls = 0;
let timer;
// The latest failure of a poll, and of something that the user did.
const problems = { poll: '', action: '' };

function report(source, error) {
  problems[source] = error?.message ?? '';
  setText(byId('problem'), problems.poll || problems.action);
  byId('problem').hidden = !byId('problem').textContent;
}

function addTab(section) {
  const tab = byId('tabs').appendChild(Object.assign(element('button', section.dataset.title), { role: 'tab', section }));
  const select = (chosen) => {
    for (const other of byId('tabs').children) [other.ariaSelected, other.section.hidden] = [other === chosen, other !== chosen];
  };
  tab.addEventListener('click', () => select(tab));
  select(byId('tabs').querySelector('[aria-selected=true]') ?? tab);
  return Object.assign(section, { role: 'tabpanel', ariaLabel: section.dataset.title });
}

function addView(title) {
  const section = byId('views').appendChild(element('section'));
  section.dataset.title = title;
  return addTab(section);
}

function showState(state) {
  setText(byId('state'), state);
  byId('state').classList.toggle('bad', state !== 'running');
}

function showHeader(data) {
  const { census, counts, state, steps } = data;
  // A costly census is taken seldom, so only one that is overdue means anything.
  const isStuck = state === 'running' && (!census || census.age_seconds > STUCK_SECONDS + census.cost_us / 1e4);
  showState(isStuck ? 'not stepping' : state);
  setText(byId('tick'), count(data.tick));
  isPaused = state === 'paused';
  setText(byId('pause'), isPaused ? 'Resume' : 'Pause');
  for (const control of document.querySelectorAll('.control')) {
    Object.assign(control, { disabled: !data.control, title: data.control ? '' : 'The host has not switched control on.' });
  }
  if (data.control) byId('token').hidden = false;
  const troubles = {
    overruns: steps.overruns,
    'timer backlog': data.timer_backlog,
    'pushes refused': data.pushes_refused,
    'publishes refused': counts.publishes_refused,
    'events unsent': counts.events_unsent,
    faults: counts.faults,
  };
  showFacts(byId('totals'), [
    ['objects', count(data.objects)],
    ['timers', count(data.timers_pending)],
    ['events', count(counts.events)],
    ...Object.entries(troubles).map(([term, number]) => [term, count(number), number > 0]),
    ['cost of a census', census ? micros(census.cost_us) : '–'],
  ]);
}

async function poll() {
  const number = ++polls;
  clearTimeout(timer);
  try {
    const data = await (await ask(byId('timing').checked ? 'data.json?timing' : 'data.json')).json();
    if (number !== polls) return;
    showHeader(data);
    showSteps(data.steps);
    showViews(data, addView);
    report('poll');
  } catch (error) {
    if (number !== polls) return;
    showState('not connected');
    report('poll', error);
  }
  if (!document.hidden || byId('timing').checked) timer = setTimeout(poll, POLL_MS);
}

const act = (action) => action().then(() => report('action'), (error) => report('action', error)).then(poll);

async function download() {
  const href = URL.createObjectURL(await (await ask('report.md')).blob());
  Object.assign(element('a'), { href, download: 'report.md' }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function log(text, className) {
  const entries = byId('log');
  entries.append(element('div', text, className));
  if (entries.children.length > MAX_LOG_ENTRIES) entries.firstChild.remove();
  entries.scrollTop = entries.scrollHeight;
}

const typed = [];
let recalled = 0;

byId('console').addEventListener('submit', (event) => {
  event.preventDefault();
  const line = byId('line').value.trim() || 'help';
  byId('line').value = '';
  recalled = typed.push(line);
  log(`> ${line}`, 'hint');
  command(line).then(log, (error) => log(error.message, 'bad')).then(poll);
});
byId('line').addEventListener('keydown', (event) => {
  const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!move) return;
  event.preventDefault();
  recalled = Math.min(Math.max(recalled + move, 0), typed.length);
  byId('line').value = typed[recalled] ?? '';
});
byId('pause').addEventListener('click', () => act(() => command(isPaused ? 'resume' : 'pause')));
byId('step').addEventListener('click', () => act(() => command('step')));
byId('report').addEventListener('click', () => act(download));
byId('timing').addEventListener('change', poll);
onRowSwitched((tag, isEnabled) => act(() => command(`event.${isEnabled ? 'enable' : 'disable'} ${tag}`)));
document.addEventListener('visibilitychange', poll);

[...byId('views').children].forEach(addTab);
poll();
