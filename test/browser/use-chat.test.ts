import { memoryStore } from 'agentchart';
import { faults, pause, scriptedModel, toolUse, unclosed } from 'agentchart/testing';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { startServer } from '../../docs/examples/use-chat/server.ts';
import { gate } from '../unit/ui/support.ts';
import { launchChromium } from './support/chromium.ts';

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

async function open(script) {
  const model = scriptedModel(script);
  const options = { client: model.client, store: memoryStore() };
  let server = await startServer({ ...options, port: 0 });
  const page = await browser.newPage();
  const errors = [];
  page.on('pageerror', (error) => errors.push(error));
  onTestFinished(async () => {
    await page.close();
    await server.close();
    expect([errors, model.rejected]).toEqual([[], []]);
  });
  await page.goto(server.url);
  const click = (name) => page.getByRole('button', { name }).click();
  return {
    page,
    model,
    click,
    shows: (...messages) => expect.poll(() => page.locator('article').allTextContents()).toEqual(messages),
    becomes: (status) => expect.poll(() => page.locator('main').getAttribute('data-status')).toBe(status),
    say: async (text) => {
      await page.getByLabel('Message').fill(text);
      await click('Send');
    },
    restartServer: async () => {
      await server.close();
      server = await startServer({ ...options, port: Number(new URL(server.url).port) });
    },
  };
}

it('shows a reply as text, and once after a reload', async () => {
  const { page, say, shows, becomes } = await open(['Use <b>bold</b>.']);
  await say('Hi');
  await shows('Hi', 'Use <b>bold</b>.');
  await becomes('ready');
  await page.reload();
  await shows('Hi', 'Use <b>bold</b>.');
});

it('loses retracted text', async () => {
  const hold = gate();
  const { say, shows } = await open([faults.cut(['Wrong. ', unclosed('And mo'), pause(hold.opened)]), 'Right.']);
  await say('Hi');
  await shows('Hi', 'Wrong. And mo');
  hold.open();
  await shows('Hi', 'Right.');
});

it('answers an approval, also after the server has restarted', async () => {
  const note = (text) => [toolUse('save_note', { text })];
  const { page, say, shows, click, becomes, restartServer } = await open([note('milk'), note('eggs'), 'Saved one.']);
  await say('Note these');
  await click('Approve');
  await page.getByText('Saved 4 characters.').waitFor();
  await page.getByRole('button', { name: 'Deny' }).waitFor();
  await becomes('ready');
  await restartServer();
  await click('Deny');
  await shows(
    'Note these',
    'save_note {"text":"milk"}Saved 4 characters.save_note {"text":"eggs"}Not approved.Saved one.',
  );
});

it('survives a reload in mid-reply', async () => {
  const hold = gate();
  const { page, model, say, shows, becomes } = await open([['Before. ', pause(hold.opened), 'After.']]);
  await say('Hi');
  await shows('Hi', 'Before. ');
  await page.reload();
  await becomes('streaming');
  await shows('Hi', 'Before. ');
  hold.open();
  await becomes('ready');
  await shows('Hi', 'Before. After.');
  expect(model.requests).toHaveLength(1);
});

it('stops the run with the button, and keeps what was shown', async () => {
  const { page, model, say, shows, click, becomes } = await open([faults.stall([unclosed('Half a sen')])]);
  await say('Hi');
  await shows('Hi', 'Half a sen');
  await click('Stop');
  await becomes('ready');
  expect(model.open).toBe(0);
  await page.reload();
  await shows('Hi', 'Half a sen');
});
