import { createAgent, defineTool } from 'agentchart';
import { scriptedModel, toolUse } from 'agentchart/testing';
import { startViewer, type Viewer } from 'agentchart/viewer';
import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished } from 'vitest';
import { createActor } from 'xstate';
import { ANSWER, FIVE_STATES, finish, RETRACTED, story } from '../unit/inspect/story.ts';
import { launchChromium } from './support/chromium.ts';
import { openPage } from './support/open-page.ts';

let browser: Browser;
let viewer: Viewer;

beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());
beforeEach(async () => {
  viewer = await startViewer();
  onTestFinished(viewer.close);
});

const names = (page: Page, selector: string) => page.locator(`${selector} .name`).allTextContents();
const lit = (page: Page) => names(page, '#chart-turn .state.active');

const struck = (page: Page) =>
  page
    .locator('#log .text')
    .evaluateAll((texts) =>
      texts
        .filter((text) => getComputedStyle(text).textDecorationLine === 'line-through')
        .map((text) => text.textContent),
    );

function tell(sessionId: string, script: Parameters<typeof scriptedModel>[0], tools = []) {
  const agent = createAgent({ model: 'claude-sonnet-5-6', client: scriptedModel(script).client, tools });
  return createActor(agent, { inspect: viewer.inspect, input: { sessionId } }).start();
}

it('lights each of the five named states as the run reaches it', async () => {
  const page = await openPage(browser, viewer.url);
  const box = (name: string, chart = 'turn') =>
    page.locator(`#chart-${chart} :is(.state, .group)[data-keys$=".${name}"]`).first();
  const look = (name: string) =>
    box(name)
      .locator('rect')
      .first()
      .evaluate((rect) => ({ fill: getComputedStyle(rect).fill, stroke: getComputedStyle(rect).stroke }));
  const unlit = Object.fromEntries(await Promise.all(FIVE_STATES.map(async (name) => [name, await look(name)])));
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
    if ((await look(moment))[part] !== unlit[moment][part]) shown[moment] = await lit(page);
  });
  const actor = createActor(agent, { inspect: viewer.inspect }).start();
  expect(await finish(actor)).toMatchObject({ reason: 'aborted_streaming' });

  expect(shown).toEqual({
    streaming: ['streaming', 'idle'],
    streamingFallback: ['streamingFallback', 'idle'],
    toolExecuting: expect.arrayContaining(['inOrder']),
  });
  await expect.poll(() => names(page, '#chart-agent .state.active')).toEqual(['aborted †‡']);
  expect(await glowed.evaluate(([first]) => first)).toSatisfy(
    (color) => color !== undefined && color !== unlit.modelFallback.fill,
  );
  expect(await page.locator('#landmarks .visited').allTextContents()).toEqual(FIVE_STATES);
  expect(await lit(page)).toEqual([]);
  const outcome = page.locator('#timeline .outcome', { hasText: 'aborted_streaming' });
  expect(await outcome.evaluate((cell) => cell.scrollWidth - cell.clientWidth)).toBe(0);
  await expect.poll(() => page.locator('.recent').count()).toBe(0);

  await page.getByRole('tab', { name: /^agent/ }).click();
  expect(await box('aborted', 'agent').isVisible()).toBe(true);
});

it('shows a page that opens late the timeline, and the log with what was taken back struck through', async () => {
  await finish(createActor(story(), { inspect: viewer.inspect }).start());
  const page = await openPage(browser, viewer.url);
  await page.getByText(ANSWER).waitFor();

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
  await finish(tell(markup, [[toolUse('echo', {})], markup], [echo]), markup);
  const page = await openPage(browser, viewer.url);

  await expect.poll(() => page.locator('#log').getByText(markup, { exact: true }).count()).toBe(3);
  expect(await page.getByLabel('Session').textContent()).toContain(markup);
  expect(await page.locator('#made').count()).toBe(0);
});

it('follows the newest session until the reader picks another, and keeps its view after the viewer closes', async () => {
  const page = await openPage(browser, viewer.url);
  const log = () => page.locator('#log').textContent();
  await finish(tell('one', ['First answer']));
  await finish(tell('two', ['Second answer']));
  await expect.poll(log).toContain('Second answer');
  expect(await log()).not.toContain('First answer');

  await page.getByLabel('Session').selectOption({ label: 'session one' });
  await finish(tell('three', ['Third answer']));
  await viewer.close();
  await page.getByText('disconnected').waitFor();
  expect(await page.getByLabel('Session').textContent()).toContain('session three');
  expect(await log()).toContain('First answer');
});
