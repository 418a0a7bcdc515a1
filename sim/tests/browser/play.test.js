// `arena play` and `arena join`, as players use them.

import assert from 'node:assert/strict';
import { request } from 'node:http';
import { after, before, test } from 'node:test';

import { frameWhere, hall, launchBrowser, say, startArena, startPlayer, until } from './support.js';

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

const press = (page, name) => page.getByRole('button', { name }).click();
const scores = (page) => page.locator('#scores td').allTextContents();

async function run(player, key, passes) {
  await player.page.keyboard.down(key);
  await frameWhere(player, passes);
  await player.page.keyboard.up(key);
}

test('a player goes through the menu, moves, shoots bots, scores, wins and leaves', async (t) => {
  const player = await startPlayer(t, browser, ['play', ...hall(t, 'match.kills_to_win = 2', 'bot.health = 30')]);
  const { page } = player;
  await page.getByLabel('Name').fill('Ada');
  await page.getByLabel('Bots').fill('1');
  await press(page, 'Single player');
  await until(async () => `${await scores(page)}` === 'Ada,0');

  const { at: [x, y] } = (await frameWhere(player, () => true)).own;
  await run(player, 'd', ({ own }) => own.at[0] > x + 3);
  await run(player, 'Space', ({ own }) => own.at[1] < y - 2);
  const colours = await page.evaluate(() => {
    const canvas = document.getElementById('world');
    return new Set(new Uint32Array(canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.buffer)).size;
  });
  assert.ok(colours > 100, 'the canvas is blank');

  const shootUntil = (isDone) => until(async () => {
    const { own, fighters: [bot] } = player.frames.at(-1);
    if (bot) await page.mouse.move(400 + 8 * (bot.at[0] - own.at[0]), 225 + 8 * (bot.at[1] - own.at[1]));
    return isDone();
  });
  await page.mouse.move(500, 225);
  await page.mouse.down();
  await shootUntil(async () => `${await scores(page)}` === 'Ada,1');
  await page.locator('#feed').getByText('Ada shot a bot').first().waitFor();
  await shootUntil(async () => (await page.locator('#banner').textContent()) === 'Ada wins');
  await page.mouse.up();
  assert.ok(player.frames.some(({ fighters }) => fighters[0]?.mood === 'Hunt'));

  await page.reload();
  await until(async () => (await scores(page))[0] === 'Ada');
  await page.keyboard.press('Escape');
  await press(page, 'Single player');
  await press(page, 'Leave');
  await press(page, 'Quit');
  assert.deepEqual(await player.exit, [0, null]);
});

test('two players in processes of their own see each other through a server, and then lose it', async (t) => {
  const server = await startArena(t, ['serve', '--json', '--bots', '0', ...hall(t)], /arena:\/\/\S+/);
  const [markup, script] = ['<i>Red</i>', '<img src=x onerror="alert(1)"> &amp; "so on"'];
  const red = await startPlayer(t, browser, ['join', server.printed, '--name', markup]);
  const blue = await startPlayer(t, browser, ['play', '--name', 'Blue']);
  await blue.page.getByRole('textbox', { name: 'Invite' }).fill('arena://nonsense');
  await press(blue.page, 'Join');
  await blue.page.getByText('That is no invite').waitFor();
  await blue.page.getByRole('textbox', { name: 'Invite' }).fill(` ${server.printed} `);
  await press(blue.page, 'Join');

  for (const [mover, watcher, key, hasArrived] of [[red, blue, 'd', (x) => x > 14], [blue, red, 'a', (x) => x < 5]]) {
    await until(async () => `${(await scores(mover.page)).toSorted()}` === `0,0,${markup},Blue`);
    await run(mover, key, ({ own }) => hasArrived(own.at[0]));
    await frameWhere(watcher, ({ fighters: [other] }) => Math.abs(other?.at[0] - mover.frames.at(-1).own.at[0]) < 0.05 && hasArrived(other.at[0]));
  }
  await say(red.page, script);
  await until(async () => (await blue.page.locator('#chat').textContent()) === `${markup}: ${script}`);
  assert.equal(await blue.page.locator('#chat img, #chat i, #scores i').count(), 0);

  server.child.kill('SIGKILL');
  for (const { page } of [red, blue]) {
    await page.getByText('The connection to the server was lost').waitFor();
    assert.ok(await page.getByRole('button', { name: 'Single player' }).isVisible());
  }
});

test('a guest joins a hosted game, and is back in the menu when the host leaves', async (t) => {
  const host = await startPlayer(t, browser, ['play', '--name', 'Host', '--bots', '0', ...hall(t)]);
  await press(host.page, 'Host a game');
  const invite = await until(() => host.page.locator('#hosted').inputValue());
  const guest = await startPlayer(t, browser, ['join', invite, '--name', 'Guest']);
  await host.page.getByText('Guest joined').waitFor();
  await frameWhere(guest, ({ fighters }) => fighters.length === 1);
  await press(host.page, 'Leave');
  await guest.page.getByText('The server has closed the game').waitFor();
});

test("one's own movement shows in the next frame at 150 ms and 5% loss", async (t) => {
  const player = await startPlayer(t, browser, ['play', '--latency', '150', '--loss', '5', '--bots', '0', ...hall(t)]);
  await press(player.page, 'Single player');
  await frameWhere(player, ({ link }) => link.round_trip_ms >= 300);
  await player.page.keyboard.press('g');
  await player.page.locator('#debug').getByText('corrections').waitFor();

  for (const [key, sign] of [['d', 1], ['a', -1], ['d', 1], ['a', -1]]) {
    await until(() => player.frames.slice(-30).every(({ own }) => Math.abs(own.at[0] - player.frames.at(-1).own.confirmed_at[0]) < 0.02));
    const [ordersBefore, x] = [player.orders.length, player.frames.at(-1).own.at[0]];
    await run(player, key, ({ own }) => sign * (own.confirmed_at[0] - x) > 0.5);
    const { serial } = player.orders.slice(ordersBefore).find(({ left, right }) => left || right);
    const next = player.frames.findIndex(({ input }) => input >= serial);
    const [before, after] = player.frames.slice(next - 1).map(({ own }) => own);
    assert.ok(sign * (after.at[0] - before.at[0]) > 0.01, 'the frame after the key has not moved');
    assert.equal(after.confirmed_at[0], before.confirmed_at[0], 'the server was first');
    t.diagnostic(`the server's word came ${player.frames.slice(next).findIndex(({ own }) => own.confirmed_at[0] !== before.confirmed_at[0])} frames later`);
  }
});

test('the socket takes only its own origin, and a second tab takes over from the first', async (t) => {
  const { url, page } = await startPlayer(t, browser, ['play']);
  await page.getByRole('button', { name: 'Single player' }).waitFor();
  const statusFor = (origin) => new Promise((resolve, reject) => {
    const headers = { origin, connection: 'Upgrade', upgrade: 'websocket', 'sec-websocket-key': 'c2l4dGVlbiBieXRlcyEhIQ==', 'sec-websocket-version': 13 };
    const finish = (response) => resolve(response.statusCode) ?? response.socket.destroy();
    request(`${url}socket`, { headers }, finish).on('upgrade', finish).on('error', reject).end();
  });
  assert.equal(await statusFor('http://127.0.0.1:1'), 403);
  assert.equal(await statusFor(new URL(url).origin), 101);
  await page.getByText('opened in another tab').waitFor();
});
