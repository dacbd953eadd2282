import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { launchChromium } from './support/chromium.ts';
import { openPage } from './support/open-page.ts';

let browser: Browser;
let server: ChildProcess;
let url: string;

beforeAll(async () => {
  browser = await launchChromium();
  const started = spawn(process.execPath, ['docs/examples/react/serve.ts'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  server = started;
  [url] = await once(createInterface(started.stdout), 'line');
});

afterAll(async () => {
  server.kill();
  await browser.close();
});

/** Notes every text that the page shows, since some last less long than a poll. */
async function openChat() {
  const page = await openPage(browser, url);
  await page.getByRole('button', { name: 'Send' }).waitFor();
  const seen = await page.evaluateHandle(() => {
    const texts = new Set<string | null>();
    const note = () => document.querySelectorAll('output, li').forEach(({ textContent }) => texts.add(textContent));
    new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
    return texts;
  });
  return {
    page,
    seen: () => seen.evaluate((texts) => [...texts]),
    phase: () => page.getByLabel('Phase').textContent(),
    items: () => page.getByRole('listitem').allTextContents(),
    click: (name: string) => page.getByRole('button', { name }).click(),
  };
}

it('runs the agent in the page under StrictMode, and removes the text of a broken stream', async () => {
  const { page, seen, phase, items, click } = await openChat();
  await click('Send');
  await page.getByText('That is the whole week.').waitFor();
  await expect.poll(phase).toBe('idle');

  expect(await seen()).toEqual(
    expect.arrayContaining([
      'streaming',
      'It is probably raining in Lisbon.',
      'streamingFallback',
      'toolExecuting',
      'modelFallback',
    ]),
  );
  expect(await items()).toEqual([
    'How is the weather in Lisbon?',
    'I will look it up.',
    'forecast {"city":"Lisbon"} done',
    expect.stringMatching(/^It is sunny in Lisbon\..*whole week\.$/),
  ]);
});

it('stops on the stop button, keeps the text so far, and takes another prompt', async () => {
  const { page, phase, items, click } = await openChat();
  const stop = page.getByRole('button', { name: 'Stop' });
  expect(await stop.isDisabled()).toBe(true);
  // From inside the page, since on a busy machine the reply can end before a click from here arrives.
  await stop.evaluate((button: HTMLButtonElement) => {
    new MutationObserver((_, observer) => {
      if (!document.body.textContent.includes('It is sunny in Lisbon.')) return;
      observer.disconnect();
      button.click();
    }).observe(document.body, { subtree: true, childList: true, characterData: true });
  });
  await click('Send');
  await expect.poll(phase).toBe('aborted');

  const kept = (await items()).at(-1);
  expect(kept).toContain('It is sunny in Lisbon.');
  expect(kept).not.toContain('whole week');
  expect(await stop.isDisabled()).toBe(true);

  await click('Send');
  await page.getByText('That is the whole week.').waitFor();
  expect(await items()).toContain(kept);
});
