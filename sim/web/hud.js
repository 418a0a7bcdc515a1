// All that is written over the picture. Names and chat are only ever text nodes.

import { MOODS, colourOf } from './sprites.js';

const MAX_SCORES = 10;
const FEED = { lines: 6, lifetimeMs: 7000 };
const CHAT = { lines: 7, lifetimeMs: 20000 };
const WIN_MS = 5000;
const SILENCE_MS = 1200;

const byId = (id) => document.getElementById(id);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// `bdi` keeps a name that runs right to left from reordering its line.
function nameOf(person) {
  const name = element('bdi', person?.name ?? 'a bot');
  name.style.color = person ? colourOf(person.client) : MOODS.Hunt.colour;
  return name;
}

const WORDS = {
  kill: ({ killer, victim }) => [nameOf(killer), ' shot ', nameOf(victim)],
  fall: ({ who }) => [nameOf(who), ' fell'],
  arrival: ({ who }) => [nameOf(who), ' joined'],
  departure: ({ who }) => [nameOf(who), ' left'],
  win: ({ who }) => [nameOf(who), ' wins'],
  chat: ({ who, text }) => (who ? [nameOf(who), ': ', text] : [element('em', text)]),
};

export class Hud {
  #shown = new Map();

  show({ own, scores, kills_to_win, news, link }) {
    for (const bar of ['health', 'shield']) {
      const [points, most] = own[bar];
      this.#fill(byId(bar), own[bar], () => {
        byId(`${bar}-bar`).style.width = `${Math.min(100, (100 * points) / most || 0)}%`;
        return [points];
      });
    }
    this.#fill(byId('gun'), own.gun, () => [`${own.gun} gun`]);
    this.#fill(byId('goal'), kills_to_win, () => [`First to ${kills_to_win}`]);
    this.#showScores(scores, own.client);
    this.#showNews(byId('feed'), news.filter(({ kind }) => kind !== 'chat'), FEED);
    this.#showNews(byId('chat'), news.filter(({ kind }) => kind === 'chat'), CHAT);

    const win = news.findLast(({ kind, age_ms }) => kind === 'win' && age_ms < WIN_MS);
    const trouble = link.silence_ms > SILENCE_MS ? 'Waiting for the server…' : own.is_present ? '' : 'You are down';
    this.#fill(byId('banner'), [win?.number, trouble], () => (win ? WORDS.win(win) : [trouble]));
    if (!byId('debug').hidden) this.#showLink(link);
  }

  // Builds an element's children only when what they are made from has changed.
  #fill(parent, source, children) {
    const key = JSON.stringify(source);
    if (this.#shown.get(parent) === key) return;
    this.#shown.set(parent, key);
    parent.replaceChildren(...children());
  }

  #showScores(scores, ownClient) {
    const ranked = scores.toSorted((a, b) => b.kills - a.kills || a.client - b.client);
    const rows = ranked.filter(({ client }, rank) => rank < MAX_SCORES || client === ownClient);
    this.#fill(byId('scores').tBodies[0], [rows, ownClient], () => rows.map((score) => {
      const row = element('tr', element('td', nameOf(score)), element('td', score.kills));
      row.classList.toggle('own', score.client === ownClient);
      return row;
    }));
  }

  #showNews(list, news, { lines, lifetimeMs }) {
    const recent = news.filter(({ age_ms }) => age_ms < lifetimeMs).slice(-lines).map(({ age_ms, ...item }) => item);
    this.#fill(list, recent, () => recent.map((item) => element('li', ...WORDS[item.kind](item))));
  }

  #showLink(link) {
    const figures = {
      'round trip': link.round_trip_ms === null ? '…' : `${link.round_trip_ms} ms`,
      loss: `${Math.round(100 * link.loss)}%`,
      corrections: link.corrections,
      'pending moves': link.pending_moves,
      'view delay': `${link.delay_ms} ms`,
      'server tick': link.server_tick,
      ghosts: link.ghosts,
      scope: `±${link.reach.join(' × ±')}`,
    };
    this.#fill(byId('debug'), figures, () => Object.entries(figures).flatMap(([name, value]) => [element('dt', name), element('dd', value)]));
  }
}
