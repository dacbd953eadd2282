import { once } from 'node:events';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { createAgent } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { startViewer } from 'agentchart/viewer';
import { onTestFinished, vi } from 'vitest';
import { createActor } from 'xstate';

export const model = 'claude-sonnet-5-6';

export const ofKind = (rows, kind) => rows.filter((row) => row.kind === kind);

/** A viewer, and what a page would get from it. */
export async function open(options = {}) {
  const viewer = await startViewer(options);
  onTestFinished(viewer.close);
  const { origin, hash, port } = new URL(viewer.url);
  const feed = `/events?key=${hash.slice(1)}`;
  const ask = async (path, options = {}) => (await once(request(origin + path, options).end(), 'response'))[0];

  /** It keeps itself up to date. */
  async function page(query = {}) {
    const byId = new Map();
    const seen = {
      listing: undefined,
      opened: undefined,
      firstKept: 0,
      get rows() {
        return [...byId.values()].sort((a, b) => a.at - b.at);
      },
    };
    const lines = createInterface(await ask(`${feed}&${new URLSearchParams(query)}`));
    lines.on('error', () => {});
    lines.on('line', (line) => {
      if (!line) return;
      const { listing = seen.listing, opens, rows, firstKept, isPartial } = JSON.parse(line.slice('data: '.length));
      if (opens !== undefined) byId.clear();
      for (const row of rows) byId.set(row.id, row);
      Object.assign(seen, { listing, firstKept, isPartial, opened: opens ?? seen.opened });
    });
    await until(() => seen.listing);
    return seen;
  }

  async function rows(session?) {
    const seen = await page(session === undefined ? {} : { session });
    await until(() => seen.opened !== undefined && !seen.isPartial);
    return seen.rows;
  }

  const start = (script, options = {}, input = {}) =>
    createActor(createAgent({ model, client: scriptedModel(script).client, ...options }), {
      inspect: viewer.inspect,
      input,
    }).start();
  return { viewer, port, feed, ask, page, rows, start };
}

export const until = (check) => vi.waitUntil(check, { timeout: 15_000, interval: 5 });
