// The mock API, in a process of its own. The path names the workload and its size; each event is one write.
import { equal } from 'node:assert';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { RESULT, workloads } from './workloads.mjs';

let serial = 0;
const frame = (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;

function* blockFrames({ text, deltas, tool, input, deltaSize, paceMs }, index) {
  const delta = (value) => frame({ type: 'content_block_delta', index, delta: value });
  const block = tool
    ? { type: 'tool_use', id: `toolu_${++serial}`, name: tool, input: {} }
    : { type: 'text', text: '' };
  yield [frame({ type: 'content_block_start', index, content_block: block })];
  if (tool) {
    const whole = JSON.stringify(input);
    for (let at = 0; at < whole.length; at += deltaSize)
      yield [delta({ type: 'input_json_delta', partial_json: whole.slice(at, at + deltaSize) }), paceMs];
  } else {
    const same = delta({ type: 'text_delta', text });
    for (let n = 0; n < deltas; n++) yield [same, paceMs];
  }
  yield [frame({ type: 'content_block_stop', index })];
}

function* replyFrames(blocks, model, input_tokens) {
  const message = {
    id: `msg_${++serial}`,
    type: 'message',
    role: 'assistant',
    model,
    content: [],
    stop_reason: null,
    usage: { input_tokens, output_tokens: 1 },
  };
  const stop_reason = blocks.some(({ tool }) => tool) ? 'tool_use' : 'end_turn';
  yield [frame({ type: 'message_start', message })];
  for (const [index, block] of blocks.entries()) yield* blockFrames(block, index);
  yield [frame({ type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage: { output_tokens: 50 } })];
  yield [frame({ type: 'message_stop' })];
}

/** A contestant that dropped or shortened results would have less to send. */
function checkResults(messages) {
  const blocks = messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const calls = blocks.filter(({ type }) => type === 'tool_use');
  equal(blocks.filter(({ content }) => content === RESULT).length, calls.length);
}

async function answer(request, response) {
  const [, name, size] = request.url.split('/');
  const { messages, model } = await json(request);
  checkResults(messages);
  const round = messages.filter(({ role }) => role === 'assistant').length;
  const tokens = Math.ceil(request.headers['content-length'] / 4);
  let due = performance.now();
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const [text, paceMs] of replyFrames(workloads[name].reply(Number(size), round), model, tokens)) {
    if (paceMs) await sleep(Math.max(0, (due += paceMs) - performance.now()));
    if (response.destroyed) return;
    if (!response.write(text)) await once(response, 'drain');
  }
  response.end();
}

const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) =>
  answer(request, response).catch((error) =>
    response.headersSent ? response.destroy() : response.writeHead(400).end(error.message),
  ),
);
server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }, () =>
  process.send(`http://127.0.0.1:${server.address().port}`),
);
process.on('disconnect', () => process.exit());
