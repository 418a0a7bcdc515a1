// Running the arena and a headless Chromium. ARENA names the binary, SLOW_HANDLER the inspector's example,
// NATS_SERVER the broker, and CHROMIUM the browser.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';

const PATIENCE_MS = 60_000;
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export function launchBrowser() {
  const folders = process.env.PATH.split(delimiter);
  const candidates = folders.flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  assert.ok(executablePath, 'there is no chromium on the PATH; set CHROMIUM');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

// Flags for a closed hall whose walls outlast any test, with these lines of TOML too.
export function hall(test, ...rules) {
  const config = join(scratch(test), 'rules.toml');
  writeFileSync(config, ['terrain.health = 255', ...rules].join('\n'));
  return ['--map', here('../maps/hall.png'), '--config', config];
}

function scratch(test) {
  const folder = mkdtempSync(join(tmpdir(), 'arena-'));
  test.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

export const startArena = (test, flags, pattern) => start(test, process.env.ARENA ?? here('../../../target/release/arena'), flags, pattern);
export const startExample = (test, pattern) => start(test, process.env.SLOW_HANDLER ?? here('../../../target/debug/examples/slow_handler'), [], pattern);
export const startNats = (test) => start(test, process.env.NATS_SERVER ?? 'nats-server', ['--addr', '127.0.0.1', '--port', '-1'], /127\.0\.0\.1:\d+/);

// Resolves once it has printed `pattern`, if there is one, on standard error. It ends with the test.
async function start(test, program, flags, pattern) {
  const child = spawn(program, flags, { env: { ...process.env, ARENA_CACHE: scratch(test), ARENA_IDENTITY: `${scratch(test)}/identity.pem` } });
  const exit = once(child, 'exit');
  test.after(() => child.kill('SIGKILL'));
  const lines = [];
  createInterface(child.stderr).on('line', (line) => lines.push(line));
  const printed = pattern && await until(() => lines.join('\n').match(pattern)?.[0], () => `${pattern} in ${lines}`);
  return { child, exit, printed, lines };
}

export async function until(find, describe = () => find) {
  for (const start = Date.now(); Date.now() - start < PATIENCE_MS; await sleep(10)) {
    const found = await find();
    if (found) return found;
  }
  assert.fail(`never came true: ${describe()}`);
}

// A process of the arena and its page, with all that has passed between the two.
export async function startPlayer(test, browser, flags) {
  const arena = await startArena(test, [...flags, '--no-open'], /http:\/\/127\.0\.0\.1:\d+\//);
  const page = await browser.newPage({ viewport: { width: 800, height: 450 } });
  const player = { ...arena, url: arena.printed, page, frames: [], orders: [], problems: [] };
  page.setDefaultTimeout(PATIENCE_MS);
  page.on('pageerror', (error) => player.problems.push(error.message));
  page.on('console', (message) => message.type() === 'error' && player.problems.push(message.text()));
  page.on('request', (request) => request.url().startsWith(player.url) || player.problems.push(`it loads ${request.url()}`));
  page.on('websocket', (socket) => {
    socket.on('framesent', ({ payload }) => player.orders.push(JSON.parse(payload)));
    socket.on('framereceived', ({ payload }) => payload.startsWith('{"type":"frame"') && player.frames.push(JSON.parse(payload)));
  });
  test.after(async () => {
    await page.close();
    assert.deepEqual(player.problems, []);
  });
  await page.goto(player.url);
  return player;
}

// The next frame that passes a test.
export function frameWhere(player, passes) {
  const first = player.frames.length;
  return until(() => player.frames.slice(first).find(passes), () => `${passes}, in ${JSON.stringify(player.frames.at(-1))}`);
}

export async function say(page, text) {
  await page.keyboard.press('Enter');
  await page.getByRole('textbox', { name: 'Say' }).fill(text);
  await page.keyboard.press('Enter');
}
