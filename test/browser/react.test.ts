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
      'forecast {"city":"Lisbon"} running',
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

  const [kept, mark] = (await items()).slice(-2);
  expect(mark).toBe('Stopped.');
  expect(kept).toContain('It is sunny in Lisbon.');
  expect(kept).not.toContain('whole week');
  expect(await stop.isDisabled()).toBe(true);

  await click('Send');
  await page.getByText('That is the whole week.').waitFor();
  expect(await items()).toContain(kept);
});

it('shows a second prompt as waiting, and drops it on Stop, so that it never runs', async () => {
  const { page, phase, items, click } = await openChat();
  // The scripted model waits on the page's timers, so the first run lasts for as long as they stand still.
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 60_000);
  async function say(text: string) {
    await page.getByLabel('Prompt').fill(text);
    await click('Send');
  }
  await say('First');
  await say('Second');
  await expect.poll(items).toContain('Second waiting');
  await click('Stop');
  await page.clock.resume();
  await expect.poll(phase).toBe('aborted');
  await say('Third');
  await page.getByText('That is the whole week.').waitFor();
  await expect.poll(phase).toBe('idle');
  expect(await page.locator('.prompt').allTextContents()).toEqual(['First', 'Third']);
});

it('keeps new content in sight on a phone, within its width, and the focus in the box', async () => {
  const { page, click } = await openChat();
  await page.setViewportSize({ width: 375, height: 500 });
  await page.getByLabel('Prompt').fill(`https://example.com/${'a'.repeat(1000)}`);
  await click('Send');
  const { y } = await page.getByText('I will look it up.').boundingBox();
  expect(y).toBeLessThan(450);
  const widths = await page.locator('html, [role=log]').evaluateAll((all) => all.map((box) => box.scrollWidth));
  expect(Math.max(...widths)).toBeLessThanOrEqual(375);
  expect(await page.evaluate(() => document.activeElement.ariaLabel)).toBe('Prompt');
});
