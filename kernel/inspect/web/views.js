// The tables under the tabs.

import { byId, bytes, count, element, micros, setText, showFacts } from './format.js';
import { Table, number, text, trouble } from './table.js';

const RATE_SECONDS = 2;
const name = text('name', (thing) => thing.name);
const yesOrNo = { format: (flag) => (flag ? 'yes' : 'no') };
const matches = (field, ...texts) => texts.join(' ').toLowerCase().includes(byId(field).value.trim().toLowerCase());

let data, pickedEvent, switchRow;
// The last seconds' data, the oldest first.
const past = [];

// Gives the growth per second of a counter, for each of a list's things.
function rates(list, counter) {
  const seconds = data.census && past.length ? data.census.at_seconds - past[0].census.at_seconds : 0;
  const before = new Map((past[0]?.[list] ?? []).map((thing) => [thing.name, thing[counter]]));
  return data[list].map((thing) => ({ ...thing, rate: seconds > 0 ? Math.max(thing[counter] - (before.get(thing.name) ?? 0), 0) / seconds : null }));
}

const timed = (read) => ({ timing }) => (timing.calls ? read(timing) : null);
const timings = [
  number('per step', timed((timing) => timing.total_us / data.census.timed_steps), micros),
  number('mean', timed((timing) => timing.total_us / timing.calls), micros),
  number('worst', timed((timing) => timing.worst_us), micros, { isBad: ({ timing }) => timing.worst_us > data.steps.budget_us }),
];
const timingNote = () => (data.census?.timed_steps ? `Times are from ${count(data.census.timed_steps)} steps.` : 'Switch on “Time callbacks” for the times.');

const events = new Table(byId('events'), [
  text('event', (event) => event.name),
  number('per second', (event) => event.rate),
  number('total', (event) => event.events),
  // The kernel's own notices are for whoever cares to listen.
  number('unheard', (event) => event.unheard, count, { isBad: (event) => event.unheard && !event.built_in }),
  trouble('skipped', (event) => event.skipped),
  number('listeners', (event) => event.listeners.length),
], {
  sortBy: 'per second',
  onPick: (event) => ((pickedEvent = pickedEvent === event.name ? undefined : event.name), showEvents()),
  decorate: (line, event) => line.classList.toggle('picked', event.name === pickedEvent),
});
const listeners = new Table(byId('listeners'), [
  text('listener of', ({ event, by_topics }) => (by_topics ? `${event} and others` : event)),
  ...timings,
  text('at', (listener) => listener.location, { format: (place) => place.split(/[\\/]/).slice(-2).join('/') }),
  text('scope', (listener) => listener.scope),
  number('priority', (listener) => listener.priority, (rank) => (rank === 2 ** 31 - 1 ? 'first' : count(rank))),
], { sortBy: 'per step' });

function showEvents() {
  const found = rates('events', 'events').filter((event) => matches('event-search', event.name));
  found.sort((a, b) => b.events - a.events || a.name.localeCompare(b.name));
  events.show(found, 'Unheard: it had no listener. Skipped: its target or scope was gone.');
  const picked = found.filter((event) => event.name === pickedEvent);
  const theirs = (picked.length ? picked : found).flatMap((event) => event.listeners.map((listener) => ({ ...listener, event: event.name })));
  listeners.show(theirs, theirs.length ? timingNote() : '');
}

const lanes = new Table(byId('lanes'), [
  text('lane', (lane) => (lane.closed ? `${lane.name} (closed)` : lane.name)),
  number('depth', (lane) => lane.depth_bytes, bytes),
  number('high-water mark', (lane) => lane.high_water_bytes, bytes, { isBad: (lane) => lane.high_water_bytes > 0.9 * lane.capacity_bytes }),
  number('capacity', (lane) => lane.capacity_bytes, bytes),
  number('events', (lane) => lane.events),
  trouble('refusals', (lane) => lane.refused),
]);
const workers = new Table(byId('workers'), [
  text('worker', (worker) => worker.name),
  text('lockstep', (worker) => worker.lockstep, yesOrNo),
  number('results', (worker) => worker.results),
  number('ticks behind', (worker) => worker.ticks_behind),
  number('at most', (worker) => worker.max_ticks_behind),
]);

const timerKinds = new Table(byId('timer-kinds'), [
  text('timer kind', (kind) => kind.name),
  text('clock', (kind) => kind.clock),
  number('pending', (kind) => kind.pending),
  trouble('backlog', (kind) => kind.backlog),
  number('per second', (kind) => kind.rate),
  ...timings,
]);
const clocks = new Table(byId('clocks'), [
  text('clock', (clock) => clock.name),
  number('time', (clock) => clock.seconds, (seconds) => `${count(seconds)} s`),
  number('speed', (clock) => clock.speed, (speed) => `${count(speed)}×`),
  text('held by', (clock) => clock.holds.map((hold) => (hold.count > 1 ? `${hold.name} ×${hold.count}` : hold.name)).join(', ')),
]);
const modules = new Table(byId('modules'), [
  text('module', (module) => (module.enabled ? module.name : `${module.name} (disabled)`)),
  ...timings,
]);

function renderSwitch(cell, row) {
  const box = cell.firstChild ?? cell.appendChild(Object.assign(element('input'), { type: 'checkbox' }));
  Object.assign(box, { checked: row.enabled && !row.faulty, disabled: !data.control, ariaLabel: `Enable ${row.tag}` });
  box.onclick = (event) => (event.preventDefault(), switchRow(row.tag, box.checked));
}

const rowColumns = ['handler', 'category', 'lifecycle', 'conditions', 'args', 'payload', 'table', 'description'];
const rows = new Table(byId('rows'), [
  text('enabled', (row) => row.enabled && !row.faulty, { render: renderSwitch }),
  text('tag', (row) => (row.faulty ? `${row.tag} (disabled by a fault)` : row.tag), { isBad: (row) => row.faulty }),
  ...rowColumns.map((column) => text(column, (row) => [row[column]].flat().join(' '))),
], { sortBy: 'tag' });

function showRows() {
  const { cache, rows: all } = data.handlers;
  const menu = byId('category');
  const categories = [...new Set(all.map((row) => row.category).filter(Boolean))].sort();
  if (JSON.stringify(['', ...categories]) !== JSON.stringify([...menu.options].map((option) => option.value))) {
    const chosen = menu.value;
    menu.replaceChildren(new Option('All categories', ''), ...categories.map((category) => new Option(category, category, false, category === chosen)));
  }
  const isWanted = (row) => (!menu.value || row.category === menu.value) && matches('row-search', row.tag, row.handler, row.args, row.description);
  rows.show(all.filter(isWanted));
  setText(byId('cache'), `Cache: ${count(cache.size)} of ${count(cache.capacity)} places, ${count(cache.hits)} hits, ${count(cache.misses)} misses.`);
}

const tag = text('tag', (thing) => thing.tag || '(no row)');
const telemetry = new Table(byId('telemetry'), [
  tag,
  number('executions', (tally) => tally.executions),
  number('total', (tally) => tally.total_us, micros),
  number('mean', (tally) => tally.mean_us, micros),
  number('worst', (tally) => tally.worst_us, micros, { isBad: (tally) => tally.worst_us > data.steps.budget_us }),
  number('last tick', (tally) => tally.last_tick),
  trouble('failures', (tally) => tally.failures),
  number('turned down', (tally) => tally.condition_failures),
], { sortBy: 'total', empty: 'No tag has been executed.' });

const blackbox = new Table(byId('blackbox'), [
  number('tick', (run) => run.tick),
  tag,
  number('depth', (run) => run.depth),
  number('time', (run) => run.duration_us, micros),
  text('outcome', (run) => run.status, { isBad: (run) => run.failure }),
  text('reason', (run) => run.reason),
], { onPick: openExecution });
let executions = [];

function showBlackbox() {
  if (!blackbox.body.matches(':hover, :has(:focus-visible)')) executions = data.handlers.blackbox;
  blackbox.show(executions.filter((run) => run.failure || !byId('failures-only').checked).reverse());
}

// Executions are in the order of their ends: those inside one come just before it, and its callers later.
function openExecution(run) {
  const place = executions.indexOf(run);
  const start = executions.findLastIndex((other, at) => at < place && other.depth <= run.depth) + 1;
  const inside = executions.slice(start, place).filter((other) => other.depth === run.depth + 1);
  const chain = [run];
  for (const other of executions.slice(place + 1)) if (other.depth < chain[0].depth) chain.unshift(other);
  const row = data.handlers.rows.find((row) => row.tag === run.tag);
  const facts = element('dl');
  showFacts(facts, [
    ['outcome', run.status, run.failure],
    ['reason', run.reason],
    ['handler', run.handler],
    ['args', row?.args],
    ['table', row?.table],
    ['tick', count(run.tick)],
    ['time', micros(run.duration_us)],
    ['reached by', chain.length > 1 && chain.map((link) => link.tag).join(' › ')],
    ['executed', inside.map((sub) => `${sub.tag}: ${sub.status} in ${micros(sub.duration_us)}`).join('\n')],
  ].filter(([, value]) => value));
  byId('execution').replaceChildren(element('h2', tag.value(run)), facts);
  byId('execution').hidden = false;
}

const faults = new Table(byId('faults'), [
  number('tick', (fault) => fault.tick),
  text('culprit', (fault) => fault.culprit, { isLong: true }),
  text('message', (fault) => fault.message, { isLong: true }),
], { sortBy: 'tick' });
const cvars = new Table(byId('cvars'), [
  name,
  ...['value', 'default'].map((column) => text(column, (cvar) => cvar[column])),
  text('range', (cvar) => cvar.range?.join(' to ')),
  text('description', (cvar) => cvar.description, { isLong: true }),
]);

const panels = [];

// `addView` gives a section under a new tab.
export function showViews(newest, addView) {
  if (newest.census?.at_seconds < past.at(-1)?.census.at_seconds) past.length = 0;
  if (newest.census) past.push(newest);
  while (past[1]?.census.at_seconds <= newest.census?.at_seconds - RATE_SECONDS) past.shift();
  data = newest;
  showEvents();
  lanes.show(data.lanes);
  workers.show(data.workers);
  timerKinds.show(rates('timer_kinds', 'expired'), data.timer_kinds.length ? timingNote() : '');
  clocks.show(data.clocks);
  modules.show(data.modules);
  showRows();
  telemetry.show(data.handlers.telemetry, data.handlers.telemetry.length ? 'A tag’s time includes its conditions and the tags that it executes.' : '');
  showBlackbox();
  faults.show(data.faults);
  cvars.show(data.cvars);
  data.panels.forEach((panel, place) => {
    const format = (cell) => (typeof cell === 'number' ? count(cell) : `${cell}`);
    const columns = () => panel.columns.map((title, column) => text(title, (row) => row[column], { format }));
    panels[place] ??= new Table(addView(panel.title).appendChild(element('div')), columns());
    const omitted = panel.rows_omitted ? `${count(panel.rows_omitted)} more were left out.` : '';
    panels[place].show(panel.rows, panel.panicked ? 'The host’s code for this panel has panicked.' : omitted);
  });
}

export function onRowSwitched(action) {
  switchRow = action;
}

for (const [id, show] of Object.entries({ 'event-search': showEvents, 'row-search': showRows, category: showRows, 'failures-only': showBlackbox })) {
  byId(id).addEventListener('input', () => data && show());
}
