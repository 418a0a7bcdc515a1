// The picture: a camera that follows the player, the frames from the game, sparks, and the minimap.

import { MOODS, colourOf, colourOfShot, drawFighter, drawPickup, drawShot } from './sprites.js';
import { Terrain } from './terrain.js';

// The most blocks that the screen shows, which is within the player's scope.
const SCREEN = [46, 28];
// With the debug overlay it shows all of the scope, and this much more.
const DEBUG_MARGIN = 1.12;
const CAMERA_HALF_LIFE_MS = 45;
const MINIMAP = [256, 128];
const MAX_SPARKS = 600;
const SPARK_MS = 450;
const HURT_MS = 90;

const mix = (a, b, share) => a.map((part, axis) => part + (b[axis] - part) * share);
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const byKey = (things) => new Map(things.map((thing) => [thing.key, thing]));

export class Scene {
  terrain = new Terrain();
  isDebugging = false;
  aim = [1, 0];
  #canvas;
  #minimap;
  #frame = null;
  // The frame before, by key. The screen's rate is not the game's, so it moves from that to the newest.
  #before = null;
  #arrival = 0;
  #drawn = 0;
  #camera = [0, 0];
  #ownOnScreen = [0, 0];
  #sparks = [];
  // By key, when each was last hit.
  #hits = new Map();

  constructor(canvas, minimap) {
    this.#canvas = canvas;
    this.#minimap = minimap;
  }

  reset() {
    this.#frame = null;
    this.#sparks = [];
  }

  add(frame) {
    const old = this.#frame ?? frame;
    this.#arrival = performance.now();
    this.#before = { own: old.own, fighters: byKey(old.fighters), projectiles: byKey(old.projectiles), pickups: byKey(old.pickups) };
    if (!this.#frame || distance(old.own.at, frame.own.at) > SCREEN[0] / 4) this.#camera = frame.own.at;
    else if (!document.hidden) this.#showChanges(old, frame);
    this.#frame = frame;
  }

  directionTo([x, y]) {
    return [x - this.#ownOnScreen[0], y - this.#ownOnScreen[1]];
  }

  draw(now) {
    const pen = this.#canvas.getContext('2d', { alpha: false });
    const [width, height] = [innerWidth, innerHeight].map((side) => Math.round(side * devicePixelRatio));
    if (this.#canvas.width !== width || this.#canvas.height !== height) Object.assign(this.#canvas, { width, height });
    const frame = this.#frame;
    const elapsed = now - this.#drawn;
    this.#drawn = now;
    if (!frame) return drawBackdrop(pen, [now / 900, 0], height / SCREEN[1]);

    const share = Math.max(0, Math.min(1, (performance.now() - this.#arrival) / frame.period_ms));
    const place = (thing, old) => (old && distance(old.at, thing.at) < 4 ? mix(old.at, thing.at, share) : thing.at);
    const own = place(frame.own, this.#before.own);
    const zoom = this.isDebugging
      ? Math.min(width / frame.link.reach[0], height / frame.link.reach[1]) / (2 * DEBUG_MARGIN)
      : Math.max(width / SCREEN[0], height / SCREEN[1]);
    this.#camera = mix(own, this.#camera, 0.5 ** (elapsed / CAMERA_HALF_LIFE_MS));
    const [left, top] = [this.#camera[0] - width / 2 / zoom, this.#camera[1] - height / 2 / zoom];
    const bounds = [left, top, left + width / zoom, top + height / zoom];
    this.#ownOnScreen = [own[0] - left, own[1] - top].map((blocks) => (blocks * zoom) / devicePixelRatio);

    drawBackdrop(pen, this.#camera, zoom);
    pen.setTransform(zoom, 0, 0, zoom, Math.round(-left * zoom), Math.round(-top * zoom));
    const drawAt = ([x, y], drawThing, thing) => {
      if (x < bounds[0] - 3 || y < bounds[1] - 3 || x > bounds[2] + 3 || y > bounds[3] + 3) return;
      pen.save();
      pen.translate(x, y);
      drawThing(pen, thing, now);
      pen.restore();
    };
    const names = new Map(frame.scores.map(({ client, name }) => [client, name]));
    const isHurt = (key) => now - this.#hits.get(key) < HURT_MS;
    this.terrain.draw(pen, bounds, frame.block_health);
    if (this.isDebugging) drawDebug(pen, frame, own);
    for (const pickup of frame.pickups) drawAt(place(pickup, this.#before.pickups.get(pickup.key)), drawPickup, pickup);
    for (const fighter of frame.fighters) {
      const at = place(fighter, this.#before.fighters.get(fighter.key));
      const aim = [fighter.facing === 'Left' ? -1 : 1, 0];
      drawAt(at, drawFighter, { ...fighter, at, aim, name: names.get(fighter.client) ?? '', isHurt: isHurt(fighter.key) });
    }
    if (frame.own.is_present) {
      const { client, gun, shield } = frame.own;
      drawAt(own, drawFighter, { at: own, aim: this.aim, client: client ?? 0, gun, name: names.get(client) ?? '', health: 1, isShielded: shield[0] > 0, isHurt: isHurt('own') });
    }
    for (const shot of frame.projectiles) drawAt(place(shot, this.#before.projectiles.get(shot.key)), drawShot, shot);
    this.#drawSparks(pen, now);
    this.#drawMinimap(frame, bounds);
  }

  #showChanges(old, frame) {
    const [shots, fighters] = [byKey(frame.projectiles), byKey(frame.fighters)];
    for (const shot of old.projectiles) {
      if (!shots.has(shot.key)) this.#burst(shot.at, colourOfShot(shot), 5, 6);
    }
    for (const { key, at, health, mood, client } of old.fighters) {
      if (fighters.get(key)?.health < health) this.#hits.set(key, this.#arrival);
      if (!fighters.has(key)) this.#burst(at, client === null ? MOODS[mood].colour : colourOf(client), 28, 12);
    }
    if (frame.own.health[0] + frame.own.shield[0] < old.own.health[0] + old.own.shield[0]) this.#hits.set('own', this.#arrival);
    if (old.own.is_present && !frame.own.is_present) this.#burst(frame.own.at, colourOf(frame.own.client), 50, 14);
    for (const [key, time] of this.#hits) {
      if (this.#arrival - time > HURT_MS) this.#hits.delete(key);
    }
  }

  #burst(at, colour, count, fastest) {
    for (let spark = 0; spark < count && this.#sparks.length < MAX_SPARKS; spark++) {
      const [angle, speed] = [2 * Math.PI * Math.random(), fastest * Math.random()];
      this.#sparks.push({ at, colour, born: this.#arrival, velocity: [speed * Math.cos(angle), speed * Math.sin(angle)] });
    }
  }

  #drawSparks(pen, now) {
    this.#sparks = this.#sparks.filter(({ born }) => now - born < SPARK_MS);
    for (const { at, colour, born, velocity } of this.#sparks) {
      const seconds = Math.max(0, now - born) / 1000;
      const side = 0.2 * (1 - (now - born) / SPARK_MS);
      pen.fillStyle = colour;
      pen.fillRect(at[0] + velocity[0] * seconds, at[1] + (velocity[1] + 12 * seconds) * seconds, side, side);
    }
  }

  #drawMinimap({ own, fighters }, [left, top, right, bottom]) {
    const { size, overview } = this.terrain;
    if (size[0] * size[1] === 0) return;
    const scale = Math.min(MINIMAP[0] / size[0], MINIMAP[1] / size[1]);
    const [width, height] = size.map((side) => Math.ceil(side * scale));
    if (this.#minimap.width !== width || this.#minimap.height !== height) Object.assign(this.#minimap, { width, height });
    const pen = this.#minimap.getContext('2d');
    pen.clearRect(0, 0, width, height);
    pen.globalAlpha = 0.7;
    pen.drawImage(overview, 0, 0, width, height);
    Object.assign(pen, { globalAlpha: 1, strokeStyle: '#ffffff70' });
    pen.strokeRect(left * scale, top * scale, (right - left) * scale, (bottom - top) * scale);
    const dot = ([x, y], colour, side) => {
      pen.fillStyle = colour;
      pen.fillRect(x * scale - side / 2, y * scale - side / 2, side, side);
    };
    fighters.forEach(({ at, mood, client }) => dot(at, client === null ? MOODS[mood].colour : colourOf(client), client === null ? 3 : 4));
    dot(own.at, '#fff', 5);
  }
}

// Two rows of girders, which move more slowly the further back they are.
function drawBackdrop(pen, camera, zoom) {
  const { width, height } = pen.canvas;
  pen.resetTransform();
  const sky = pen.createLinearGradient(0, 0, 0, height);
  sky.addColorStop(0, '#0a0e1c');
  sky.addColorStop(0.65, '#151a31');
  sky.addColorStop(1, '#35202c');
  pen.fillStyle = sky;
  pen.fillRect(0, 0, width, height);
  for (const [depth, span, colour] of [[0.2, 7, '#8fa3ff08'], [0.45, 17, '#04061038']]) {
    const [gap, beam] = [span * zoom, (span * zoom) / 12];
    const [startX, startY] = camera.map((blocks) => ((-blocks * depth * zoom) % gap) - gap);
    pen.fillStyle = colour;
    for (let x = startX; x < width; x += gap) pen.fillRect(x, 0, beam, height);
    for (let y = startY; y < height; y += gap) pen.fillRect(0, y, width, beam / 2);
  }
}

// The scope, where the server last had the player, and the bots' paths.
function drawDebug(pen, { own: { confirmed_at: [x, y] }, link: { reach }, routes, fighters }, own) {
  pen.save();
  Object.assign(pen, { lineWidth: 0.12, strokeStyle: '#7df3ff' });
  pen.strokeRect(x - 0.4, y - 0.45, 0.8, 0.9);
  pen.setLineDash([0.8, 0.5]);
  pen.strokeRect(own[0] - reach[0], own[1] - reach[1], 2 * reach[0], 2 * reach[1]);
  pen.setLineDash([0.35, 0.25]);
  pen.strokeStyle = `${MOODS.Hunt.colour}c0`;
  const bots = byKey(fighters);
  for (const [key, legs] of routes.filter(([key]) => bots.has(key))) {
    pen.beginPath();
    pen.moveTo(...bots.get(key).at);
    for (const [from, to] of legs.map((leg) => leg.map((block) => block.map((part) => part + 0.5)))) {
      pen.lineTo(...from);
      const [bendX, lift] = to[1] < from[1] ? [from[0], 1.5] : [to[0], Math.abs(to[0] - from[0]) / 3];
      pen.quadraticCurveTo(bendX, Math.min(from[1], to[1]) - lift, ...to);
    }
    pen.stroke();
  }
  pen.restore();
}
