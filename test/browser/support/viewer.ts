import { createAgent } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { startViewer } from 'agentchart/viewer';
import type { Page } from 'playwright-core';
import { afterAll, beforeAll, beforeEach, onTestFinished } from 'vitest';
import { createActor } from 'xstate';
import { launchChromium } from './chromium.ts';
import { openPage } from './open-page.ts';

/** One browser for the file, and a viewer for each test. */
export function useViewer() {
  const bench = {
    browser: undefined,
    viewer: undefined,
    open: (url = bench.viewer.url) => openPage(bench.browser, url),
    tell(sessionId, script, options = {}) {
      const agent = createAgent({ model: 'claude-sonnet-5-6', client: scriptedModel(script).client, ...options });
      return createActor(agent, { inspect: bench.viewer.inspect, input: { sessionId } }).start();
    },
  };
  beforeAll(async () => {
    bench.browser = await launchChromium();
  });
  afterAll(() => bench.browser.close());
  beforeEach(async () => {
    bench.viewer = await startViewer();
    onTestFinished(bench.viewer.close);
  });
  return bench;
}

export const texts = (page: Page, selector: string) => page.locator(selector).allTextContents();

export const logOf = (page: Page) => texts(page, '#log .text');

/** Without the signs of footnotes. */
export const activeStates = async (page: Page) =>
  (await texts(page, '.state.active .name')).map((name) => name.replace(/ [*†‡§]+$/, ''));

export const struck = (page: Page) =>
  page
    .locator('#log .text')
    .evaluateAll((all) =>
      all
        .filter((text) => getComputedStyle(text).textDecorationLine === 'line-through')
        .map((text) => text.textContent),
    );

/** Whether a reader can see these words: they are drawn, and nothing clips or covers them. */
export const isInSight = (page: Page, selector: string, words: string) =>
  page.locator(selector).evaluate((within, wanted) => {
    const walker = document.createTreeWalker(within, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      const at = node.textContent.indexOf(wanted);
      if (at < 0) continue;
      const range = new Range();
      range.setStart(node, at);
      range.setEnd(node, at + wanted.length);
      const { x, y, width, height } = range.getBoundingClientRect();
      if (document.elementFromPoint(x + width / 2, y + height / 2) === node.parentElement) return true;
    }
    return false;
  }, words);
