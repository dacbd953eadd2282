// Times `agentchart view` on a stored session of 2,000 rounds. Build first: it runs the built command.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { createAgent, memoryStore } from 'agentchart';
import { fileStore } from 'agentchart/node';
import { scriptedModel, toolUse } from 'agentchart/testing';
import { createActor } from 'xstate';
import { tool } from '../unit/inspect/bad-day.ts';
import { finish } from '../unit/inspect/story.ts';
import { launchChromium } from './support/chromium.ts';

const ROUNDS = 2_000;
const TRIES = 5;
const FRAMES = 120;
const LAST_WORDS = 'That was the last page.';

async function storeSession(folder: string): Promise<void> {
  let round = 0;
  const { client } = scriptedModel(
    (_, { isSummary }) =>
      isSummary ? 'A summary.' : ++round > ROUNDS ? LAST_WORDS : [`Page ${round} is next.`, toolUse('read', { round })],
    { keepRequests: false },
  );
  const [made, store] = [memoryStore(), fileStore(folder)];
  const tools = [tool('read', (input) => `A line of page ${input.round}.\n`.repeat(80))];
  // A small window keeps the requests short, and so the making quick.
  const limits = { contextWindow: 30_000, maxTokens: 2_000, maxTurns: 2 * ROUNDS, maxRequests: 2 * ROUNDS };
  const agent = createAgent({ model: 'claude-sonnet-5-6', client, store: made, tools, ...limits });
  const actor = createActor(agent, { input: { sessionId: 'long' } }).start();
  await finish(actor, 'Read it all');
  actor.stop();
  for (const [at, record] of (await made.load('long')).entries()) await store.append('long', at, record);
}

/** The mean time from frame to frame, while the log scrolls from its end to its start. */
async function scroll(frames: number): Promise<number> {
  const log = document.querySelector('#log');
  const began = performance.now();
  for (let frame = frames; frame > 0; frame--) {
    log.scrollTop = (log.scrollHeight * frame) / frames;
    await new Promise(requestAnimationFrame);
  }
  return (performance.now() - began) / frames;
}

async function measure(folder: string) {
  await using page = await browser.newPage();
  const began = performance.now();
  const child = spawn(process.execPath, ['dist/src/cli/main.js', 'view', folder], { stdio: ['ignore', 'pipe', 2] });
  try {
    const [url] = await once(createInterface(child.stdout), 'line');
    const command = performance.now() - began;
    await page.goto(url, { waitUntil: 'commit' });
    const shown = await page.waitForFunction(
      (words) => document.querySelector('#log')?.textContent.includes(words) && performance.now(),
      LAST_WORDS,
    );
    const times = { command, page: await shown.jsonValue(), frame: await page.evaluate(scroll, FRAMES) };
    return Object.fromEntries(Object.entries(times).map(([name, ms]) => [`${name} (ms)`, Math.round(ms)]));
  } finally {
    child.kill();
  }
}

await using scratch = await mkdtempDisposable(join(tmpdir(), 'viewer-'));
const [, , given] = process.argv;
if (!given) await storeSession(scratch.path);
await using browser = await launchChromium();
const rows = [];
while (rows.length < TRIES) rows.push(await measure(given ?? scratch.path));
console.table(rows);
