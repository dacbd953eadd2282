import { scriptedModel } from 'agentchart/testing';
import type { Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { serve } from '../../support/loopback.ts';
import { launchChromium } from '../support/chromium.ts';
import { SERVER_OPTIONS } from './agent.ts';

/** The example's server, with `SERVER_OPTIONS`, on `testAgent(backendUrl, store)`. Its sessions outlast a `kill`. */
export interface Deployment {
  url: string;
  /** Ends every server and worker without warning. */
  kill(): Promise<void>;
  /** Brings them back, and resolves once `url` is served. */
  start(): Promise<void>;
  /** Drops the browser's open connections. */
  cut(): void | Promise<void>;
  close(): Promise<void>;
}

export type Deploy = (backendUrl: string) => Promise<Deployment>;

/** What a visitor can do and see in one tab. */
function tabOf(page: Page) {
  const button = (name: string) => page.getByRole('button', { name, exact: true });
  return {
    page,
    button,
    click: (name: string) => button(name).last().click(),
    async say(text: string) {
      await page.getByLabel('Message', { exact: true }).fill(text);
      await button('Send').click();
    },
    /** The text of each message that has any. */
    shows: (...messages) => expect.poll(() => page.locator('.parts:not(:empty)').allTextContents()).toEqual(messages),
    marks: (...marks) => expect.poll(() => page.locator('.mark').allTextContents()).toEqual(marks),
    lists: (...titles) => expect.poll(() => page.locator('nav a').allTextContents()).toEqual(titles),
    alerts: (words) =>
      expect.poll(() => page.locator('main [role=alert]').allTextContents()).toEqual([expect.stringMatching(words)]),
    rests: () => expect.poll(() => page.locator('main').getAttribute('data-status')).toBe('ready'),
  };
}

/** Gives `visit(script)`, which opens the page as a new visitor, with a model that follows `script`. */
export function visiting(deploy: Deploy) {
  let browser, backend, deployment: Deployment, answer;
  beforeAll(async () => {
    backend = await serve({ fetch: (url, init) => answer(url, init) });
    [browser, deployment] = await Promise.all([launchChromium(), deploy(backend.baseURL)]);
  }, 120_000);
  afterAll(async () => {
    await Promise.all([browser?.close(), deployment?.close()]);
    await backend.close();
  });

  return async function visit(
    script,
    { shop = async () => 'Done by the shop.', viewport = { width: 1366, height: 768 } } = {},
  ) {
    const model = scriptedModel(script);
    const effects = [];
    answer = async (url, init) => {
      if (!url.endsWith('/shop')) return model.fetch(url, init);
      effects.push(JSON.parse(init.body));
      return new Response(await shop());
    };
    let isDown = false;
    const [contexts, errors] = [[], []];
    async function newVisitor() {
      const context = await browser.newContext({ viewport, baseURL: deployment.url });
      context.setDefaultTimeout(30_000);
      context.on('weberror', (error) => errors.push(error.error()));
      contexts.push(context);
      return context;
    }
    async function open(context, url: string) {
      const page = await context.newPage();
      await page.goto(url);
      return tabOf(page);
    }
    // No run of this test may reach the next one's model.
    onTestFinished(async () => {
      if (isDown) await deployment.start();
      for (const context of contexts) {
        const list = await context.request.get('/api/chat');
        for (const { id } of list.ok() ? (await list.json()).chats : [])
          await context.request.delete(`/api/chat/${id}`);
        await context.close();
      }
      expect([errors, model.rejected]).toEqual([[], []]);
    });
    const context = await newVisitor();
    const tab = await open(context, '/');
    await tab.rests();
    return {
      ...tab,
      context,
      model,
      effects,
      cut: () => deployment.cut(),
      kill: () => ((isDown = true), deployment.kill()),
      start: () => ((isDown = false), deployment.start()),
      secondTab: () => open(context, tab.page.url()),
      stranger: async () => open(await newVisitor(), tab.page.url()),
      desk: async () => open(await newVisitor(), `/desk/${SERVER_OPTIONS.deskKey}`),
    };
  };
}
