// The page's end of the socket, and the menu. The game itself runs in the arena's process.

import { Controls } from './controls.js';
import { Hud } from './hud.js';
import { Scene } from './scene.js';

const byId = (id) => document.getElementById(id);
const socket = new WebSocket(`ws://${location.host}/socket`);
const scene = new Scene(byId('world'), byId('minimap'));
const hud = new Hud();
const controls = new Controls(byId('world'), scene, send);
let isInAGame = false;
let hasQuit = false;

function send(order) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(order));
}

// One of the menu, the game, and a notice.
function show(part, notice = '') {
  byId('menu').hidden = part !== 'menu';
  byId('hud').hidden = part !== 'game';
  byId('notice').textContent = notice;
  document.body.classList.toggle('playing', part === 'game');
  controls.setEnabled(part === 'game');
}

function start(mode) {
  if (mode !== 'join' && !byId('bots').reportValidity()) return;
  const bots = byId('bots').value === '' || mode === 'join' ? null : Number(byId('bots').value);
  const [name, invite, password] = ['name', 'invite', 'password'].map((id) => byId(id).value.toWellFormed());
  send({ type: 'start', mode, bots, name, invite, password });
}

function leave() {
  isInAGame = false;
  show('notice', 'Leaving…');
  send({ type: 'leave' });
}

function setDebugging(isOn) {
  scene.isDebugging = isOn;
  byId('debug').hidden = !isOn;
  send({ type: 'debug', is_on: isOn });
}

function setTyping(isOn) {
  byId('saying').hidden = !isOn;
  byId('line').value = '';
  controls.release();
  if (isOn) byId('line').focus();
  else byId('line').blur();
}

function offerRow({ server, invite, players, free_places: freePlaces }) {
  const [row, name, places, button] = ['li', 'span', 'small', 'button'].map((tag) => document.createElement(tag));
  name.textContent = server;
  places.textContent = `${players} playing, ${freePlaces} free`;
  button.textContent = 'Join';
  button.disabled = freePlaces === 0;
  button.addEventListener('click', () => {
    byId('invite').value = invite;
    start('join');
  });
  row.append(name, places, button);
  return row;
}

const handlers = {
  servers({ is_connected: isConnected, offers }) {
    byId('fleet').hidden = false;
    byId('fleet-state').textContent = !isConnected ? 'The list of servers is out of reach.' : offers.length ? 'Servers' : 'No server is open.';
    byId('servers').replaceChildren(...offers.map(offerRow));
  },
  status({ stage, name, bots, message, invite }) {
    isInAGame = stage === 'game';
    scene.reset();
    setTyping(false);
    byId('hosted').hidden = !invite;
    byId('hosted').value = invite ?? '';
    byId('message').hidden = !message;
    byId('message').textContent = message ?? '';
    if (isInAGame) return show('notice', 'Connecting… Esc cancels.');
    byId('name').value ||= name;
    byId('bots').value ||= bots ?? '';
    show('menu');
  },
  map: (map) => scene.terrain.setMap(map),
  damage: ({ blocks }) => scene.terrain.setDamage(blocks),
  frame(frame) {
    if (!isInAGame) return;
    if (byId('hud').hidden) {
      show('game');
      setDebugging(scene.isDebugging);
    }
    scene.add(frame);
    hud.show(frame);
  },
};

socket.addEventListener('message', ({ data }) => {
  const message = JSON.parse(data);
  handlers[message.type](message);
});
socket.addEventListener('close', ({ reason }) => {
  isInAGame = false;
  scene.reset();
  show('notice', hasQuit ? 'Thanks for playing. You can close this tab.' : reason || 'The arena is no longer running.');
});

byId('single').addEventListener('click', () => start('single'));
byId('host').addEventListener('click', () => start('host'));
byId('joining').addEventListener('submit', (event) => {
  event.preventDefault();
  start('join');
});
byId('quit').addEventListener('click', () => {
  hasQuit = true;
  send({ type: 'quit' });
});
byId('leave').addEventListener('click', leave);
byId('hosted').addEventListener('focus', ({ target }) => target.select());
byId('saying').addEventListener('submit', (event) => {
  event.preventDefault();
  send({ type: 'chat', text: byId('line').value.toWellFormed() });
  setTyping(false);
});
addEventListener('keydown', (event) => {
  if (!isInAGame || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const isTyping = event.target === byId('line');
  if (event.key === 'Escape') {
    if (isTyping) setTyping(false);
    else leave();
  } else if (event.key === 'Enter' && !isTyping) {
    event.preventDefault();
    setTyping(true);
  } else if (event.code === 'KeyG' && !isTyping) {
    setDebugging(!scene.isDebugging);
  }
});

requestAnimationFrame(function draw(now) {
  scene.draw(now);
  controls.followCamera();
  requestAnimationFrame(draw);
});
