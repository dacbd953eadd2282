import { spawn } from 'node:child_process';
import { createAgent, defineTool } from 'agentchart';
import { pause, scriptedModel, toolUse } from 'agentchart/testing';
import { expect, it, onTestFinished } from 'vitest';
import { createActor, createMachine } from 'xstate';
import { supportDesk } from '../../docs/examples/support-desk/agent.ts';
import { COMPLAINT, script } from '../../docs/examples/support-desk/script.ts';
import { tool } from '../unit/inspect/bad-day.ts';
import { ANSWER, FIVE_STATES, finish, RETRACTED, story } from '../unit/inspect/story.ts';
import { activeStates, logOf, struck, texts, useViewer } from './support/viewer.ts';

const bench = useViewer();
const { open, tell } = bench;

it('lights each of the five named states as the run reaches it', async () => {
  const page = await open();
  const box = (name: string, chart = 'turn') =>
    page.locator(`#chart-${chart} :is(.state, .group)[data-keys$=".${name}"]`).first();
  const look = (name: string) =>
    box(name)
      .locator('rect')
      .first()
      .evaluate((rect) => ({ fill: getComputedStyle(rect).fill, stroke: getComputedStyle(rect).stroke }));
  const unlit = Object.fromEntries(
    await Promise.all(FIVE_STATES.slice(0, -1).map(async (name) => [name, await look(name)])),
  );
  const glowed = await box('modelFallback').evaluateHandle((state) => {
    const fills: string[] = [];
    const note = () =>
      state.matches('.recent, .active') && fills.push(getComputedStyle(state.querySelector('rect')).fill);
    new MutationObserver(note).observe(state, { attributes: true });
    return fills;
  });
  const shown: Record<string, string[]> = {};
  const agent = story(async (moment) => {
    if (moment === 'lastWords') return actor.send({ type: 'abort' });
    await box(moment).and(page.locator('.active')).waitFor();
    if (moment === 'toolExecuting') await box('inOrder').and(page.locator('.active')).waitFor();
    // A state with states inside it is lit by its outline.
    const part = moment === 'toolExecuting' ? 'stroke' : 'fill';
    if ((await look(moment))[part] !== unlit[moment][part]) shown[moment] = await activeStates(page);
  });
  const actor = createActor(agent, { inspect: bench.viewer.inspect }).start();
  expect(await finish(actor)).toMatchObject({ reason: 'aborted_streaming' });

  expect(shown).toEqual({
    streaming: ['streaming', 'idle'],
    streamingFallback: ['streamingFallback', 'idle'],
    toolExecuting: expect.arrayContaining(['inOrder']),
  });
  await expect.poll(() => texts(page, '#landmarks .active')).toEqual(['aborted']);
  expect(await glowed.evaluate(([first]) => first)).toSatisfy(
    (color) => color !== undefined && color !== unlit.modelFallback.fill,
  );
  expect(await page.locator('#landmarks .visited').allTextContents()).toEqual(FIVE_STATES);
  expect(await activeStates(page)).toEqual([]);
  const outcome = page.locator('#timeline .outcome', { hasText: 'aborted' });
  expect(await outcome.evaluate((cell) => cell.scrollWidth - cell.clientWidth)).toBe(0);
  await expect.poll(() => page.locator('.chart .recent').count()).toBe(0);

  await page.getByRole('tab', { name: /^agent/ }).click();
  await expect.poll(() => activeStates(page)).toEqual(['aborted']);
});

it('shows a page that opens late the timeline, and the log with what was taken back struck through', async () => {
  await finish(createActor(story(), { inspect: bench.viewer.inspect }).start());
  const page = await open();
  await page.setViewportSize({ width: 1366, height: 1400 });
  await page.getByText(RETRACTED).waitFor();

  expect(await struck(page)).toEqual(expect.arrayContaining([RETRACTED, 'grep {"pattern":"session"}', 'Let me al']));
  expect(await struck(page)).not.toContain(ANSWER);
  expect(await page.locator('#timeline .call .label').allTextContents()).toEqual(['grep', 'read', 'grep']);
  expect(await page.locator('#timeline .call:not(.retracted) .outcome').allTextContents()).toEqual(['done', 'done']);
  expect(await page.locator('#timeline .request.retracted .outcome').allTextContents()).toEqual([
    'broken_stream',
    ...Array(3).fill('overloaded'),
  ]);
});

it('shows markup from prompts, models, tools and session ids as text', async () => {
  const markup = '<img src="x" id="made"></li><b>bold</b>';
  const echo = defineTool({ name: 'echo', description: 'Echo', inputSchema: { type: 'object' }, run: () => markup });
  await finish(tell(markup, [[toolUse('echo', {})], markup], { tools: [echo] }), markup);
  const page = await open();

  await expect.poll(() => page.locator('#log').getByText(markup, { exact: true }).count()).toBe(3);
  expect(await page.locator('nav b').textContent()).toBe(markup);
  await page.locator('#timeline .call').click();
  await page.getByLabel('Search this session').fill('<b>');
  expect(await texts(page, '#details pre')).toEqual(['{}', markup]);
  expect(await page.locator('#made').count()).toBe(0);
});

it('follows the newest session until the reader picks another, and keeps its view after the viewer closes', async () => {
  const page = await open();
  await finish(tell('one', ['First answer']), 'First');
  await finish(tell('two', ['Second answer']), 'Second');
  await expect.poll(() => logOf(page)).toContain('Second answer');
  expect(await logOf(page)).not.toContain('First answer');

  await page.locator('nav').getByText('First').click();
  await expect.poll(() => logOf(page)).toContain('First answer');
  await finish(tell('three', ['Third answer']), 'Third');
  await bench.viewer.close();
  await page.getByText('disconnected').waitFor();
  expect(await texts(page, 'nav b')).toEqual(['Third', 'Second', 'First']);
  expect(await logOf(page)).toContain('First answer');
});

it("draws the host's machine, with its names as text, and lights it as it runs", async () => {
  const odd = '<b id="made">a "b"</b>';
  const agent = createAgent({ model: 'claude-sonnet-5-6', client: scriptedModel(['Done']).client });
  const machine = createMachine({
    id: 'release',
    initial: 'planning',
    invoke: { id: 'agent', src: agent },
    states: { planning: { on: { go: 'working' } }, working: { on: { 'agent.result': odd } }, [odd]: {} },
  });
  const host = createActor(machine, { inspect: bench.viewer.inspect }).start();
  const page = await open();
  await expect.poll(() => activeStates(page)).toEqual(['planning']);
  host.send({ type: 'go' });
  await expect.poll(() => activeStates(page)).toEqual(['working']);
  await finish(host.getSnapshot().children.agent);

  await expect.poll(() => texts(page, '.state.active .name')).toEqual([odd]);
  expect(await texts(page, '.chart text.visited')).toEqual(['go', 'agent.result']);
  expect(await page.locator('#made').count()).toBe(0);
});

it('draws the playbook, and lights the state of the picked moment', async () => {
  const agent = supportDesk({ client: scriptedModel(script).client, pay() {} });
  createActor(agent, { inspect: bench.viewer.inspect }).start().send({ type: 'prompt', content: COMPLAINT });
  const page = await open();
  await expect.poll(() => activeStates(page)).toEqual(['open']);
  expect(await texts(page, '.state.active .detail')).toEqual(['refund']);
  await page.keyboard.press('Home');
  await expect.poll(() => activeStates(page)).toEqual(['triage']);
});

it('shows the moment of a line or a lane in the chart, the timeline and the log, and steps by keyboard', async () => {
  const tools = [tool('read', () => 'The file')];
  await finish(tell('s', [[pause(5), toolUse('read', {})], 'All read'], { tools }));
  const page = await open();
  await page.locator('#timeline .request').first().click();
  await expect.poll(() => activeStates(page)).toContain('streaming');
  expect(await texts(page, '#log .future .text')).toContain('All read');
  expect(await page.locator('#timeline .future').count()).toBe(1);

  await page.locator('#timeline .call').click();
  await expect.poll(() => activeStates(page)).toEqual(['active']);
  await page.keyboard.press('Home');
  await expect.poll(() => texts(page, '#log [aria-current=true] .type')).toEqual(['prompt']);
  await page.keyboard.press('ArrowDown');
  await expect.poll(() => texts(page, '#log [aria-current=true] .type')).toEqual(['request']);
  expect(await texts(page, '#landmarks .active')).toEqual(['streaming']);
  await page.keyboard.press('End');
  await expect.poll(() => page.locator('main .future, #details').count()).toBe(0);
});

it('plays the demo a scene at a time, under its title, and shows modelFallback while it is active', async () => {
  const demo = spawn(process.execPath, ['--conditions=agentchart-source', 'docs/examples/demo/main.ts', '--inspect']);
  onTestFinished(() => void demo.kill());
  let printed = '';
  demo.stdout.on('data', (text) => (printed += text));
  await expect.poll(() => printed).toContain('Press Enter');
  const page = await open(/http:\S+/.exec(printed)[0]);

  demo.stdin.write('\n'.repeat(3));
  await page.locator('.state.active', { hasText: 'modelFallback' }).waitFor({ timeout: 50_000 });
  expect(await page.locator('#overview h2').textContent()).toMatch(/^3\. Overload/);
  expect(await page.locator('nav li').count()).toBe(3);
});
