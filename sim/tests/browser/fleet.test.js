// `arena play --nats`, among servers that share a broker.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { hall, launchBrowser, say, startArena, startNats, startPlayer, until } from './support.js';

test('the menu lists the matches of a fleet, and a player in one hears the others', async (t) => {
  const [browser, nats, markup] = [await launchBrowser(), await startNats(t), '<b>East</b>'];
  const serve = (...flags) => startArena(t, ['serve', '--json', '--nats', nats.printed, ...flags], /arena:\/\/\S+/);
  const east = await serve('--server-name', markup, '--matches', '2', '--places', '1', '--bots', '0', ...hall(t));
  const west = await serve('--server-name', 'West', '--bots', '1', ...hall(t, 'match.kills_to_win = 1', 'bot.health = 1'));
  const { page } = await startPlayer(t, browser, ['play', '--name', 'Ada', '--nats', nats.printed]);
  t.after(() => browser.close());
  const listed = async () => `${await page.locator('#servers span, #servers small').allTextContents()}`;
  await until(async () => (await listed()) === `${markup}/1,0 playing, 1 free,${markup}/2,0 playing, 1 free,West,0 playing, 256 free`);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });

  await page.locator('#servers button').nth(1).click();
  await until(async () => (await listed()).includes('/2,1 playing, 0 free'));
  await page.locator('#scores').getByText('Ada').waitFor();
  await say(page, 'anybody west?');
  await until(() => west.lines.some((line) => line.includes(`server="${markup}/2" speaker="Ada" text="anybody west?"`)));
  west.child.stdin.write('say <i>here</i>\n');
  await page.locator('#chat').getByText('operator@West: <i>here</i>').waitFor();
  assert.equal(await page.locator('#servers b, #chat i').count(), 0);

  await startArena(t, ['join', west.printed, '--headless', '--ticks', '100000', '--name', 'Script']);
  await page.locator('#chat').getByText('Script has won on West').first().waitFor();

  east.child.kill('SIGTERM');
  await page.getByText('the server is shutting down').waitFor();
  await until(async () => (await listed()).startsWith('West'));
  assert.deepEqual(await east.exit, [0, null]);
});
