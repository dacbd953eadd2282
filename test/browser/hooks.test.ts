import { build } from 'esbuild';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { serve } from '../support/loopback.ts';
import { launchChromium } from './support/chromium.ts';

let browser, server, page;
const errors = [];

beforeAll(async () => {
  const { outputFiles } = await build({
    entryPoints: ['test/browser/support/hooks-page.tsx'],
    bundle: true,
    write: false,
    format: 'esm',
    jsx: 'automatic',
    conditions: ['agentchart-source'],
  });
  const fetch = async (url) =>
    url.endsWith('.js')
      ? new Response(outputFiles[0].text, { headers: { 'content-type': 'text/javascript' } })
      : new Response('<body><script type="module" src="page.js"></script>', {
          headers: { 'content-type': 'text/html' },
        });
  [browser, server] = await Promise.all([launchChromium(), serve({ fetch })]);
  page = await browser.newPage();
  page.on('pageerror', (error) => errors.push(error));
  await page.goto(server.baseURL);
});

afterAll(async () => {
  await browser.close();
  await server.close();
  expect(errors).toEqual([]);
});

const shown = (id) =>
  page.evaluate(
    (id) => window[id]?.messages.map(({ parts }) => parts.map((part) => part.text ?? part.output).join('')),
    id,
  );

it('calls onToolCall once for a call that waited before the page loaded, and once for a new one', async () => {
  await expect.poll(() => shown('waiting')).toEqual(['Where', 'LisbonOk']);
  expect(await page.evaluate(() => window.waiting.sendMessage({ text: 'Where now' }))).toBe(true);
  await expect.poll(() => shown('waiting')).toEqual(['Where', 'LisbonOk', 'Where now', 'LisbonOk']);
  expect(await page.evaluate(() => window.toolCalls)).toMatchObject(
    Array(2).fill({ toolName: 'locate', input: { exact: true } }),
  );
});

it("keeps the host's words for a stop of its own", async () => {
  await page.evaluate(() => window.waiting.sendMessage({ text: 'Spend' }));
  await expect.poll(() => page.evaluate(() => window.waiting.messages.at(-1).metadata?.errorText)).toBe('No credit');
});

it('loads earlier messages on request, keeps them over later ones, and sends quick messages in order', async () => {
  await expect.poll(() => shown('long')).toHaveLength(40);
  await page.evaluate(() => window.long.loadEarlier());
  await page.evaluate(() => Promise.all(['A', 'B', 'C'].map((text) => window.long.sendMessage({ text }))));
  const prompts = [...Array.from({ length: 22 }, (_, turn) => `Turn ${turn}`), 'A', 'B', 'C'];
  await expect.poll(async () => (await shown('long')).filter((_, at) => at % 2 === 0)).toEqual(prompts);
  await expect.poll(() => page.evaluate(() => [window.long.status, window.long.hasEarlier])).toEqual(['ready', false]);
});

it('shows the history that an actor in the page restores', async () => {
  await expect.poll(() => page.evaluate(() => window.view.messages.length)).toBe(44);
});
