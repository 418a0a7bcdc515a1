// Fighters, shots and pickups. Each is drawn in blocks, around the origin.

export const MOODS = {
  Wander: { colour: '#6fe3c1', sign: '' },
  Hunt: { colour: '#ffb547', sign: '!' },
  Panic: { colour: '#ff5d6c', sign: '!?!' },
};
const GUNS = {
  Basic: { colour: '#ffe9a8', length: 0.55, width: 0.13 },
  Fast: { colour: '#7df3ff', length: 0.7, width: 0.1 },
  Heavy: { colour: '#ff7ad9', length: 0.65, width: 0.24 },
};
const LOOT = { Health: '#4fd98a', Shield: '#5cc8ff', FastGun: GUNS.Fast.colour, HeavyGun: GUNS.Heavy.colour };

// The golden angle keeps any few players' hues apart.
export const colourOf = (client) => `hsl(${(205 + 137.5 * client) % 360} 90% 68%)`;
export const colourOfShot = ({ gun }) => GUNS[gun].colour;

function box(pen, colour, x, y, width, height, radius = 0.04) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(x, y, width, height, radius);
  pen.fill();
}

export function glow(pen, colour, radius, strength) {
  const light = pen.createRadialGradient(0, 0, 0, 0, 0, radius);
  light.addColorStop(0, colour);
  light.addColorStop(1, '#0000');
  pen.save();
  Object.assign(pen, { globalCompositeOperation: 'lighter', globalAlpha: strength, fillStyle: light });
  pen.fillRect(-radius, -radius, 2 * radius, 2 * radius);
  pen.restore();
}

// Browsers round a font's size, so it is set large and scaled down.
function label(pen, text, colour, y, height) {
  pen.save();
  pen.translate(0, y);
  pen.scale(height / 32, height / 32);
  Object.assign(pen, { font: '700 32px system-ui, sans-serif', textAlign: 'center', fillStyle: colour, strokeStyle: '#0a0e1a', lineWidth: 6 });
  pen.strokeText(text, 0, 0);
  pen.fillText(text, 0, 0);
  pen.restore();
}

// `aim` is a direction. A player has a `name`, and a bot none.
export function drawFighter(pen, { at, aim, gun, mood, client, name, health, isShielded, isHurt }, now) {
  const isBot = client === null;
  const colour = isBot ? MOODS[mood].colour : colourOf(client);
  if (isBot && mood === 'Panic') pen.translate(0.05 * Math.sin(now / 20), 0);
  glow(pen, colour, 1.7, 0.25);

  pen.save();
  pen.scale(aim[0] < 0 ? -1 : 1, 1);
  const stride = 0.1 * Math.sin(5 * at[0]);
  box(pen, '#aab4c8', -0.25 + stride, 0.2, 0.18, 0.25);
  box(pen, '#aab4c8', 0.07 - stride, 0.2, 0.18, 0.25);
  if (isBot) {
    box(pen, '#aab4c8', -0.2, -0.66, 0.05, 0.25);
    box(pen, colour, -0.245, -0.76, 0.14, 0.14, 0.07);
    box(pen, isHurt ? '#fff' : '#8590a8', -0.4, -0.45, 0.8, 0.72, 0.12);
    box(pen, '#10151f', -0.24, -0.34, 0.58, 0.28, 0.08);
    box(pen, colour, -0.04, -0.29, 0.32, 0.18, 0.06);
  } else {
    box(pen, isHurt ? '#fff' : colour, -0.32, -0.14, 0.64, 0.42, 0.1);
    box(pen, '#10151f90', -0.32, 0.14, 0.64, 0.06, 0);
    box(pen, '#e9eef8', -0.27, -0.6, 0.54, 0.5, 0.2);
    box(pen, colour, -0.2, -0.7, 0.3, 0.14, 0.06);
    box(pen, '#10151f', -0.06, -0.45, 0.35, 0.17, 0.06);
  }
  const { length, width, colour: muzzle } = GUNS[gun];
  pen.translate(0, 0.08);
  pen.rotate(Math.atan2(aim[1], Math.abs(aim[0])));
  box(pen, '#2b3245', 0.05, -width / 2, length, width);
  box(pen, muzzle, length - 0.08, -width / 2, 0.14, width);
  pen.restore();

  if (isShielded) {
    pen.beginPath();
    pen.arc(0, 0, 0.78, 0, 2 * Math.PI);
    Object.assign(pen, { lineWidth: 0.06, strokeStyle: '#5cc8ffa0' });
    pen.stroke();
  }
  if (health < 1) {
    box(pen, '#0a0e1ad0', -0.5, -0.98, 1, 0.13);
    box(pen, health > 0.35 ? '#4fd98a' : '#ff5d6c', -0.5, -0.98, health, 0.13);
  }
  label(pen, isBot ? MOODS[mood].sign : name, colour, -1.12, isBot ? 0.7 : 0.48);
}

export function drawShot(pen, shot) {
  const { colour, width } = GUNS[shot.gun];
  glow(pen, colour, 0.7 + 3 * width, 0.55);
  pen.rotate(Math.atan2(shot.velocity[1], shot.velocity[0]));
  box(pen, `${colour}50`, -1.2, -width / 3, 1.2, width / 1.5, width);
  box(pen, shot.is_own ? '#fff' : colour, -0.4, -width / 1.6, 0.55, width * 1.25, width);
}

export function drawPickup(pen, { key, loot }, now) {
  const colour = LOOT[loot];
  pen.translate(0, 0.07 * Math.sin(now / 250 + (key % 7)));
  glow(pen, colour, 1.2, 0.4);
  box(pen, colour, -0.33, -0.33, 0.66, 0.66, 0.16);
  box(pen, '#10151f', -0.27, -0.27, 0.54, 0.54, 0.11);
  if (loot === 'Health') {
    box(pen, colour, -0.19, -0.06, 0.38, 0.12);
    box(pen, colour, -0.06, -0.19, 0.12, 0.38);
  } else if (loot === 'Shield') {
    box(pen, colour, -0.15, -0.17, 0.3, 0.36, [0.03, 0.03, 0.18, 0.18]);
  } else {
    box(pen, colour, -0.19, -0.13, 0.4, loot === 'HeavyGun' ? 0.19 : 0.11);
    box(pen, colour, -0.19, -0.13, 0.13, 0.3);
  }
}
