import { agentTool, createAgent } from 'agentchart';
import { faults, pause, scriptedModel, toolUse, unclosed } from 'agentchart/testing';
import { expect, it } from 'vitest';
import { waitFor } from 'xstate';
import { tool } from '../unit/inspect/bad-day.ts';
import { finish } from '../unit/inspect/story.ts';
import { activeStates, isInSight, logOf, texts, useViewer } from './support/viewer.ts';

const { open, tell } = useViewer();

const never = () => new Promise(() => {});
const write = tool('write', () => 'Written', { effect: 'write' });
const asks = { tools: [write], canUseTool: () => 'ask' };
const helperWith = (script, options = {}) => {
  const agent = createAgent({ model: 'claude-sonnet-5-6', client: scriptedModel(script).client, ...options });
  return agentTool({ name: 'helper', description: 'Helps', agent });
};

it.each([
  ['approval', 'awaitingApproval', () => 'ask'],
  ['the policy', 'authorizing', never],
])('lights the cancel, and no denial, when a call that waits for %s is aborted', async (_, state, canUseTool) => {
  const page = await open();
  const actor = tell('s', [[toolUse('write', {})]], { tools: [write], canUseTool });
  const ended = finish(actor);
  await page.getByRole('tab', { name: 'tool call' }).click();
  await expect.poll(() => activeStates(page)).toEqual([state]);
  actor.send({ type: 'abort' });
  await ended;

  await expect.poll(() => page.locator('#caption').textContent()).toContain(`${state} → settled on cancel`);
  const lit = (await texts(page, '.chart text.visited')).join();
  expect(lit).toContain('cancel → settled');
  expect(lit).not.toMatch(/userDenies|policyDenies|isInvalid/);
  expect(await page.locator('.edge.visited', { hasText: /userDenies|policyDenies|isInvalid/ }).count()).toBe(0);
});

it("shows an earlier run's own path, timeline and log", async () => {
  const actor = tell('s', [[toolUse('write', {})], 'First answer', 'Second answer'], { tools: [write] });
  await finish(actor, 'First');
  await finish(actor, 'Second');
  const page = await open();
  await expect.poll(() => texts(page, '#landmarks .visited')).toEqual(['streaming']);

  await page.getByLabel('Run', { exact: true }).selectOption({ index: 1 });
  await expect.poll(() => texts(page, '#landmarks .visited')).toEqual(['streaming', 'toolExecuting']);
  expect(await texts(page, '.state.visited .name')).toContain('inOrder');
  expect(await texts(page, '#timeline .call .label')).toEqual(['write']);
  expect((await logOf(page)).filter((text) => text.endsWith('answer'))).toEqual(['First answer']);
});

it('holds a pick of the newest session and its line when another begins, and through a reload', async () => {
  await finish(tell('one', ['First answer']), 'First');
  const page = await open();
  await page.locator('nav').getByText('First').click();
  await finish(tell('two', ['Second answer']), 'Second');
  await page.locator('nav').getByText('Second').waitFor();
  await page.locator('#log').getByText('First answer').click();

  await page.waitForURL(/row=/);
  await page.reload();
  await expect.poll(() => texts(page, '#log [aria-current=true] .text')).toEqual(['First answer']);
});

it('keeps a session that waits for approval, and its log, while another runs 20 sub-agents', async () => {
  tell('waits', [['May I?', toolUse('write', {})]], asks).send({ type: 'prompt', content: 'Write it' });
  const page = await open();
  await page.locator('nav').getByText('Write it').click();
  const calls = Array.from({ length: 20 }, (_, at) => toolUse('helper', { prompt: `Part ${at}` }));
  await finish(tell('busy', [calls, 'Done'], { tools: [helperWith(() => 'Did it')] }), 'Share it out');

  await expect.poll(() => page.locator('nav li li').count()).toBe(20);
  expect(await texts(page, '#overview :is(h2, .state-of)')).toEqual(['Write it', 'waiting']);
  expect(await logOf(page)).toContain('May I?');
});

it('says so when it has dropped sessions or rows', async () => {
  for (let at = 0; at < 201; at++) tell(`${at}`, []);
  const actor = tell('long', []);
  for (let count = 0; count < 3; count++) actor.send({ type: 'note', content: 'x'.repeat(12 * 2 ** 20) });
  const page = await open();
  await page.getByText('Dropped to save memory: 2 older live sessions').waitFor();
  await page.getByText('The oldest rows of this live session were dropped').waitFor();
});

it('shows nothing about an abort once a later run has completed', async () => {
  const actor = tell('s', [[pause(() => actor.send({ type: 'abort' })), 'Never'], 'Done']);
  await finish(actor);
  await finish(actor);
  const page = await open();
  await page.getByRole('tab', { name: 'agent', exact: true }).click();
  await expect.poll(() => activeStates(page)).toEqual(['idle']);
  expect(await page.locator('.visited[data-keys*="agent.aborted"]').count()).toBe(0);
  expect(await texts(page, '#landmarks .visited')).toEqual(['streaming']);
});

it("shows a parent as waiting, in words, while its sub-agent's call waits for approval", async () => {
  const helper = helperWith([[toolUse('write', { path: 'a.txt' })]], asks);
  const actor = tell('s', [[toolUse('helper', { prompt: 'Write' })]], { tools: [helper] });
  actor.send({ type: 'prompt', content: 'Go' });
  await waitFor(actor, (snapshot) => snapshot.hasTag('awaitingApproval'));
  const page = await open();

  await expect.poll(() => texts(page, 'nav .state-of')).toEqual(['waiting', 'waiting']);
  expect(await page.locator('#timeline .call .bar').last().getAttribute('title')).toBe('waits for approval');
  expect((await logOf(page)).slice(2)).toEqual([
    'helper {"prompt":"Write"}',
    'write, in the sub-agent helper, waits for approval: {"path":"a.txt"}',
  ]);
});

it('keeps the newest text in sight while a long block streams', async () => {
  const page = await open();
  const lines = Array.from({ length: 40 }, (_, at) => `Line ${at + 1}.`).join('\n');
  const actor = tell('s', [[unclosed(lines), pause(never)]]);
  actor.send({ type: 'prompt', content: 'Go' });
  await expect.poll(() => isInSight(page, '#log', 'Line 40.')).toBe(true);
  actor.stop();
});

it('is readable in a window of 800 px, and zooms', async () => {
  await finish(tell('s', [[toolUse('write', {})], 'Done'], { tools: [write] }));
  const page = await open();
  await page.setViewportSize({ width: 800, height: 700 });
  const labelPx = () =>
    page
      .locator('.chart .label')
      .first()
      .evaluate((text: SVGTextElement) => 12 * text.getScreenCTM().a);
  await page.locator('nav').waitFor({ state: 'hidden' });
  for (const tab of await page.getByRole('tab').all()) {
    await tab.click();
    expect(await isInSight(page, '#tabs', await tab.textContent())).toBe(true);
    expect(await labelPx()).toBeGreaterThan(8.9);
  }
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(800);

  await page.getByLabel('Zoom in').click();
  await expect.poll(labelPx).toBeGreaterThan(11);
  await page.getByRole('button', { name: 'Fit' }).click();
  await expect.poll(() => page.locator('.frame').evaluate((frame) => frame.scrollHeight - frame.clientHeight)).toBe(0);
});

it('follows the log when the window is shortened in mid-run, but not once the reader has scrolled up', async () => {
  const page = await open();
  const blocks = Array.from({ length: 60 }, (_, at) => `Block ${at}.`);
  const seen = (words) => pause(() => expect.poll(() => isInSight(page, '#log', words)).toBe(true));
  const shorten = pause(() => page.setViewportSize({ width: 1366, height: 480 }));
  const actor = tell('s', [
    [...blocks, seen('Block 59.'), shorten, 'After it.', seen('After it.'), 'Last.'],
    'Unseen.',
  ]);
  expect(await finish(actor)).toMatchObject({ reason: 'completed' });
  await expect.poll(() => isInSight(page, '#log', 'Last.')).toBe(true);

  await page.locator('#log').evaluate((log) => log.scrollTo(0, 0));
  await expect.poll(() => isInSight(page, '#log', 'Block 0.')).toBe(true);
  await finish(actor);
  await page.getByText('run 2 of 2').waitFor();
  expect(await isInSight(page, '#log', 'Block 0.')).toBe(true);
});

it('keeps the picked lane and line in sight when the window is made smaller', async () => {
  const calls = Array.from({ length: 9 }, (_, at) => [toolUse(at === 8 ? 'missing' : 'write', { at })]);
  await finish(tell('s', [...calls, 'Done'], { tools: [write] }));
  const page = await open();
  await page.setViewportSize({ width: 1920, height: 1400 });
  await page.getByRole('button', { name: '1 call not done' }).click();
  await page.setViewportSize({ width: 800, height: 700 });
  await expect.poll(() => isInSight(page, '#timeline', 'missing')).toBe(true);
  await expect.poll(() => isInSight(page, '#log', 'missing {')).toBe(true);
});

it('shows the characters that reorder text as escapes, wherever a prompt, a call or an error has them', async () => {
  const [text, shown] = ['rm \u202etxt.exe', 'rm \\u202etxt.exe'];
  const script = [[toolUse(text, { text })], faults.status(401, 'authentication_error', text)];
  await finish(tell('s', script), text);
  const page = await open();
  for (const name of ['1 call not done', '1 failed request']) {
    await page.getByRole('button', { name }).click();
    await expect.poll(() => page.locator('#details').textContent()).toContain(shown);
    expect(await page.locator('body').textContent()).not.toContain('\u202e');
  }
});

it('counts no requests or calls of a session whose rows have not come', async () => {
  await finish(tell('old', ['Done']), 'The old one');
  await finish(tell('new', ['Done']));
  const page = await open();
  await page.getByText('1 request').waitFor();
  await page.route('**/events?*', never);
  await page.getByRole('button', { name: 'The old one' }).click();
  await page.getByText('Reading…').waitFor();
  expect(await page.locator('#totals').textContent()).not.toMatch(/request|call/);
});

it('gives the shortest run an axis whose ticks differ, and moves among tabs with the arrow keys', async () => {
  await finish(tell('s', ['Done']));
  const page = await open();
  await expect.poll(async () => new Set(await texts(page, '#axis .ticks span')).size).toBe(3);

  await page.getByRole('tab', { name: 'agent', exact: true }).click();
  await page.keyboard.press('ArrowRight');
  await expect.poll(() => texts(page, '[role=tab][aria-selected=true]:focus')).toEqual(['running']);
  for (const _ of [1, 2]) await page.keyboard.press('ArrowLeft');
  await expect.poll(() => texts(page, '[role=tab][aria-selected=true]:focus')).toEqual(['tool call']);
});
