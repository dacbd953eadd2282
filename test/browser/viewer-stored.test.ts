import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { memoryStore } from 'agentchart';
import { fileStore } from 'agentchart/node';
import { startViewer } from 'agentchart/viewer';
import { expect, it, onTestFinished } from 'vitest';
import { badDay, REQUEST_ID, WRONG_GUESS } from '../unit/inspect/bad-day.ts';
import { FROM_SOURCE } from '../wire/cli/workspace.ts';
import { activeStates, isInSight, logOf, texts, useViewer } from './support/viewer.ts';

const { open } = useViewer();

/** The page of `agentchart view`, from a process of its own. */
async function view(path: string) {
  const child = spawn(process.execPath, [...FROM_SOURCE, 'view', path], { stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill());
  const [url] = await once(createInterface(child.stdout), 'line');
  return open(url);
}

async function factsIn(page) {
  const [names, values] = await Promise.all([texts(page, '#details dt'), texts(page, '#details dd')]);
  return Object.fromEntries(names.map((name, at) => [name, values[at]]));
}

it('answers from a stored session alone what failed, what was taken back, what was slow, and what it cost', async () => {
  const folder = await mkdtempDisposable(join(tmpdir(), 'viewer-'));
  onTestFinished(() => folder.remove());
  await badDay({ store: fileStore(folder.path) });
  const page = await view(folder.path);
  const ask = async (name) => {
    await page.locator('#overview').getByRole('button', { name }).click();
    return factsIn(page);
  };

  expect(await ask('5 failed requests')).toMatchObject({ Outcome: 'broken_stream', 'First token': expect.any(String) });
  expect(await ask('5 failed requests')).toMatchObject({ Error: '529 overloaded_error', 'Request id': REQUEST_ID });
  expect(await activeStates(page)).toEqual(['streaming']);

  await ask('taken back');
  expect(await texts(page, '#details .retracted pre')).toEqual([WRONG_GUESS, 'Let me also']);

  expect(await ask('slowest call: search_logs')).toMatchObject({ Outcome: 'done' });
  const [input, result] = await texts(page, '#details pre');
  expect(JSON.parse(input)).toEqual({ query: 'refund 1042', days: 7 });
  expect([result.length > 8_000, result.endsWith('The last line')]).toEqual([true, true]);

  expect(await ask('cache lost once')).toMatchObject({
    'Cache lost': expect.stringMatching(/^[\d,]+ tokens: the model changed$/),
    Cache: expect.stringMatching(/^0%/),
    Cost: expect.stringMatching(/^≈ \$0\.0\d+ at list prices$/),
  });
  expect(await page.locator('#totals').textContent()).toMatch(/^≈ \$0\.0[1-9]\d+9 requests7 calls/);

  await page.getByLabel('Search this session').fill('the LAST line');
  await expect.poll(() => texts(page, '#log .type')).toEqual(['tool_result']);
  expect(await isInSight(page, '#log', 'The last line')).toBe(true);

  await page.locator('#timeline').getByText('ask_billing').click();
  await page.getByRole('button', { name: 'Open its session' }).click();
  await page.getByLabel('Search this session').fill('');
  await expect.poll(() => logOf(page)).toContain('Was 1042 charged twice?');
  await page.getByRole('button', { name: 'Key' }).click();
  expect(await isInSight(page, '#key', 'waits for approval')).toBe(true);
});

it('opens a session of format 1, and shows no times for it', async () => {
  const page = await view('test/unit/store/fixtures/v1-approval');
  await page.getByText('no times were stored').waitFor();
  expect(await texts(page, '#overview .state-of')).toEqual(['waiting']);
  expect((await texts(page, '#log time')).join('')).toBe('');
});

it('draws only what is in sight of 2,000 rounds, and reaches any of them', async () => {
  const store = memoryStore();
  const prompt = { uuid: 'p', content: [{ type: 'text', text: 'Go' }], delivery: 'queue' };
  const append = (at, entries) => store.append('long', at, { id: `${at}`, time: 1.8e12 + at * 100, entries });
  await append(0, [
    { type: 'queued', prompt },
    { type: 'delivered', uuid: 'p' },
  ]);
  for (let round = 1; round <= 2_000; round++) {
    const call = { type: 'tool_use', id: `call${round}`, name: 'read', input: { round } };
    await append(round, [
      { type: 'replied', uuids: [`u${round}`], content: [call], model: 'claude-sonnet-5-6', stopReason: 'tool_use' },
      {
        type: 'settled',
        uuid: `r${round}`,
        result: { type: 'tool_result', tool_use_id: call.id, content: `Page ${round}.` },
      },
    ]);
  }
  const viewer = await startViewer({ store });
  onTestFinished(viewer.close);
  const page = await open(viewer.url);
  await expect.poll(() => isInSight(page, '#log', 'Page 2000.')).toBe(true);
  expect(await page.locator('.list li').count()).toBeLessThan(100);

  await page.getByLabel('Search this session').fill('Page 777.');
  await page.keyboard.press('Enter');
  await page.getByLabel('Search this session').fill('');
  await expect.poll(() => isInSight(page, '#log', 'Page 778.')).toBe(true);
  expect(await page.locator('#timeline [aria-current=true]').count()).toBe(1);
});
