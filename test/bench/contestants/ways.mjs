// The same agent, through each of the other ways in.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInspector } from '@statelyai/inspect';
import { createActor } from 'xstate';
import { emptyView, observe, query, reduceView } from '../../../dist/src/index.js';
import { inspectWith } from '../../../dist/src/inspect/index.js';
import { toUIResponse } from '../../../dist/src/integrations/ui/index.js';
import { fileStore } from '../../../dist/src/node.js';
import { agentFor, checkResult, textOf, throughQuery } from './agent.mjs';

const scratch = mkdtempSync(join(tmpdir(), 'agentchart-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));

async function listening(actor, listen, onEvent) {
  const result = new Promise((resolve) =>
    listen((event) => (event.type === 'result' ? resolve(event) : onEvent(event))),
  );
  actor.send({ type: 'prompt', content: 'Go' });
  checkResult(await result);
  actor.stop();
}

const start = (agent, options) => createActor(agent, options).start();

const WAYS = {
  query: (agent, onText) => throughQuery(start(agent), onText),
  store: (agent, onText) => throughQuery(start(agent), onText),
  on(agent, onText) {
    const actor = start(agent);
    return listening(
      actor,
      (listener) => actor.on('*', listener),
      (event) => onText(textOf(event)),
    );
  },
  observe(agent, onText) {
    const actor = start(agent);
    return listening(
      actor,
      (listener) => observe(actor).subscribe(listener),
      (event) => onText(textOf(event)),
    );
  },
  async view(agent, onText) {
    let view = emptyView;
    for await (const event of query(start(agent), 'Go')) view = reduceView(view, event);
    checkResult(view.result);
    for (const { text = '' } of view.messages) onText(text);
  },
  async web(agent, onText) {
    const body = await toUIResponse(query(start(agent), 'Go')).text();
    for (const line of body.split('\n'))
      if (line.includes('"text-delta"')) onText(JSON.parse(line.slice('data: '.length)).delta);
  },
  inspector(agent, onText) {
    const inspect = inspectWith(createInspector({ send: (message) => JSON.stringify(message) }));
    return throughQuery(start(agent, { inspect }), onText);
  },
};

export function prepare(baseURL, job, way) {
  const agent = agentFor(baseURL, job, {
    maxTurns: 10_000,
    contextWindow: 10_000_000,
    ...(way === 'store' && { store: fileStore(scratch) }),
  });
  return () => WAYS[way](agent, job.onText);
}
