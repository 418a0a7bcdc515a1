// The inspector's page, on its own example and on the arena. PROMTOOL names Prometheus's checker.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';

import { launchBrowser, startArena, startExample, until } from './support.js';

const URL_PATTERN = /http:\/\/127\.0\.0\.1:\d+\/\S*/;

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

async function open(t, url) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  const problems = [];
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('request', (request) => request.url().startsWith(new URL(url).origin) || problems.push(`it loads ${request.url()}`));
  t.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  await shows(page, '#state', 'running');
  return page;
}

const tab = (page, name) => page.getByRole('tab', { name }).click();
const press = (page, name) => page.getByRole('button', { name, exact: true }).click();
const tick = async (page) => Number((await page.textContent('#tick')).replaceAll(',', ''));
const cells = (page, table, column) => page.locator(`${table} td:nth-child(${column})`).allTextContents();
const shows = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
const lists = (page, table, column, expected) => until(async () => `${await cells(page, table, column)}` === expected, () => expected);

async function checkMetrics(url) {
  const input = await (await fetch(new URL('/metrics', url))).text();
  assert.match(input, /^tickwright_step_duration_seconds_count [1-9]/m);
  assert.match(input, /^tickwright_event_type_events_total\{/m);
  execFileSync(process.env.PROMTOOL ?? 'promtool', ['check', 'metrics'], { input });
}

test('live numbers lead from a slow step to its handler, and to a failure', async (t) => {
  const { printed: url } = await startExample(t, URL_PATTERN);
  const page = await open(t, url);
  const [first, moves] = [await tick(page), page.locator('#events tr', { hasText: 'monster.moved' }).locator('td').nth(2)];
  const movesAtFirst = await moves.textContent();
  await until(async () => (await tick(page)) > first && (await moves.textContent()) !== movesAtFirst);
  await shows(page, '#events tr:has(.bad)', 'boss.roared');

  await page.getByLabel('Time callbacks').check();
  await shows(page, '#listeners tr:has(.bad)', 'boss.died');
  await shows(page, '#percentiles tr:has(.bad)', 'events');
  await tab(page, 'Telemetry');
  await shows(page, '#telemetry tr:has(.bad)', 'portal.open');
  await press(page, 'tag');
  await lists(page, '#telemetry', 1, 'boss.banner,boss.died,loot.coins,loot.sword,monster.died,portal.open');
  await press(page, 'failures');
  assert.deepEqual((await cells(page, '#telemetry', 1)).slice(0, 2).sort(), ['boss.banner', 'boss.died']);

  await tab(page, 'Handlers');
  await page.getByLabel('Category').selectOption('combat');
  await lists(page, '#rows', 2, 'boss.died,monster.died');
  await page.getByLabel('Search handlers').fill('PORTAL');
  await lists(page, '#rows', 2, 'boss.died');
  await page.getByLabel('Category').selectOption('');
  await lists(page, '#rows', 2, 'boss.died,portal.open');
  await page.getByLabel('Search handlers').fill('');
  await shows(page, '#rows td', 'Shows <b>Victory</b>');

  await tab(page, 'Blackbox');
  await page.getByLabel('Failures only').check();
  const failed = page.locator('#blackbox td:nth-child(2)', { hasText: 'boss.banner' }).first();
  await failed.hover();
  await failed.click();
  const details = await page.getByRole('complementary', { name: 'Execution' }).textContent();
  assert.match(details, /failed.*the template has no <\/b> for its <b>.*show_banner.*boss\.died › boss\.banner/);
  assert.equal(await page.locator('main b').count(), 0);

  for (const [name, text] of [['Lanes', 'network'], ['Time', 'no screen'], ['Variables', 'portal.search_ms'], ['Monsters', '199']]) {
    await tab(page, name);
    await page.getByRole('tabpanel', { name }).getByText(text, { exact: true }).first().waitFor();
  }
  const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Download report')]);
  assert.match(readFileSync(await download.path(), 'utf8'), /^# Handlers[^]*\| portal\.open \|/);
  await checkMetrics(url);
});

test('control is refused without the token, and with it pauses, steps, switches rows and runs commands', async (t) => {
  const [address, token] = (await startExample(t, URL_PATTERN)).printed.split('#token=');
  const page = await open(t, address);
  await press(page, 'Pause');
  await shows(page, '#problem', 'This needs the token.');
  await page.getByLabel('Token').fill('0'.repeat(32));
  await press(page, 'Pause');
  await shows(page, '#problem', 'The token is wrong.');
  const refusedAt = await tick(page);
  await until(async () => (await tick(page)) > refusedAt + 10);

  await page.getByLabel('Token').fill(token);
  await press(page, 'Pause');
  await shows(page, '#state', 'paused');
  const pausedAt = await tick(page);
  await press(page, 'Step');
  await until(async () => (await tick(page)) === pausedAt + 1);

  await tab(page, 'Handlers');
  await page.getByLabel('Enable portal.open').click();
  await until(async () => !(await page.getByLabel('Enable portal.open').isChecked()));
  await tab(page, 'Console');
  for (const [line, answer] of [['set portal.search_ms 3', 'portal.search_ms = 3'], ['<i>', 'no command or variable "<i>"']]) {
    await page.getByLabel('Command').fill(line);
    await page.keyboard.press('Enter');
    await shows(page, '#log div', answer);
  }
  assert.equal(await tick(page), pausedAt + 1);
  await press(page, 'Resume');
  await until(async () => (await tick(page)) > pausedAt + 10);
});

test('the arena shows its connections, read-only', async (t) => {
  const { printed: url, child } = await startArena(t, ['serve', '--clients', '2', '--bots', '20', '--inspect', '127.0.0.1:0'], URL_PATTERN);
  const page = await open(t, url);
  await tab(page, 'Connections');
  await page.getByRole('tabpanel', { name: 'Connections' }).getByText('up', { exact: true }).nth(1).waitFor();
  assert.ok(await page.getByRole('button', { name: 'Pause' }).isDisabled());
  await checkMetrics(url);
  child.kill('SIGKILL');
  await shows(page, '#state', 'not connected');
});
