// Step time by phase: a bar for the slowest step of each tenth of a second.

import { byId, count, micros, setText } from './format.js';
import { Table, number, text } from './table.js';

const COLUMNS = 300;
const AXIS_PX = 58;
const MARGIN_PX = 8;
const COLOURS = {
  reloads: '#e8d44d', lockstep_wait: '#7d879c', events: '#58a6ff', timers: '#56d39b',
  modules: '#f0a35e', collapse: '#c792ea', views: '#4fd6d6', journal: '#f178b6', observers: '#e3e7f0',
};

const canvas = byId('chart');
const sum = (column) => column.phases_us.reduce((a, b) => a + b, 0);
const colourOf = (phase) => COLOURS[phase.name] ?? 'transparent';
let steps, pointerX;

const percentiles = new Table(byId('percentiles'), [
  text('phase', (phase) => phase.name),
  ...['p50', 'p90', 'p99', 'max'].map((rank) =>
    number(rank, (phase) => phase[`${rank}_us`], micros, { isBad: (phase) => phase[`${rank}_us`] > steps.budget_us })),
], { decorate: (line, phase) => line.style.setProperty('--colour', colourOf(phase)) });

export function showSteps(newest) {
  steps = newest;
  percentiles.show([steps.total, ...steps.phases], `Of the last ${count(steps.recent)} steps.`);
  draw();
}

// The least of 1, 2, 4 or 8 times a power of ten that is enough.
function roundedUp(time) {
  const power = 10 ** Math.floor(Math.log10(time));
  return power * [1, 2, 4, 8, 10].find((factor) => factor * power >= time);
}

function draw() {
  if (!steps) return;
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext('2d');
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = '11px system-ui, sans-serif';

  const { slowest: columns, budget_us: budget } = steps;
  const worst = columns.reduce((a, b) => (sum(b) > sum(a) ? b : a), columns[0]);
  const highest = Math.max(worst ? sum(worst) : 0, 1);
  // A budget far above every step would flatten the bars, so then only its label is shown.
  const top = roundedUp(highest * 8 > budget ? Math.max(highest, budget * 1.05) : highest);
  const y = (time) => height - MARGIN_PX - (height - 2 * MARGIN_PX) * (time / top);
  const barWidth = (width - AXIS_PX) / COLUMNS;
  const x = (place) => width - (columns.length - place) * barWidth;
  const rule = (time, colour) => {
    pen.fillStyle = colour;
    pen.fillRect(AXIS_PX, Math.round(y(time)), width, 1);
  };

  pen.textAlign = 'right';
  for (let quarter = 0; quarter <= 4; quarter++) {
    rule((top * quarter) / 4, '#2b3140');
    pen.fillStyle = '#97a0b5';
    pen.fillText(micros((top * quarter) / 4), AXIS_PX - 6, y((top * quarter) / 4) + 4);
  }
  columns.forEach((column, place) => {
    let below = 0;
    column.phases_us.forEach((time, phase) => {
      pen.fillStyle = colourOf(steps.phases[phase]);
      pen.fillRect(x(place), y(below + time), Math.max(barWidth - 0.5, 1), y(below) - y(below + time));
      below += time;
    });
  });
  if (budget <= top) rule(budget, '#ff7b72');
  pen.fillStyle = '#ff7b72';
  pen.textAlign = 'left';
  const label = budget <= top ? `budget ${micros(budget)}` : `↑ budget ${micros(budget)}: the slowest step took ${count((100 * highest) / budget)}% of it`;
  pen.fillText(label, AXIS_PX + 6, y(Math.min(budget, top)) + 14);

  const pointed = columns[Math.floor((pointerX - x(0)) / barWidth)];
  setText(byId('readout'), worst ? describe(pointed ?? worst, pointed ? 'Tick' : 'Slowest shown: tick') : 'No step yet.');
}

function describe(column, lead) {
  const parts = column.phases_us.map((time, phase) => [time, steps.phases[phase].name]).sort(([a], [b]) => b - a);
  const largest = parts.slice(0, 3).map(([time, name]) => `${name} ${micros(time)}`);
  return `${lead} ${count(column.tick)} took ${micros(sum(column))}: ${largest.join(', ')}`;
}

canvas.addEventListener('pointermove', (event) => ((pointerX = event.offsetX), draw()));
canvas.addEventListener('pointerleave', () => ((pointerX = undefined), draw()));
addEventListener('resize', draw);
