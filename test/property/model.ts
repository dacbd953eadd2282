import { openServerCalls } from '../../machines/messages/messages.ts';
import { faults, incomplete, ping, reply, text, thinking, toolUse } from '../../src/testing/index.ts';

const FLAWS = {
  sameId: { id: 'toolu_same' },
  badId: { id: 'call:1 2' },
  notJson: { rawInput: '{"serial": ' },
  notObject: { rawInput: '[1]' },
};

const FAILURES = {
  overloaded: faults.overloaded(),
  rateLimited: faults.rateLimited({ retryAfterMs: 1 }),
  longWait: faults.rateLimited({ retryAfterMs: 3_600_000 }),
  unreachable: faults.unreachable(),
  forbidden: faults.status(403, 'permission_error', 'No'),
  tooLarge: faults.status(413, 'request_too_large', 'Too large'),
  html: faults.raw({ body: '<html>Gateway</html>' }),
};

const search = (id) => ({ type: 'server_tool_use', id, name: 'web_search', input: { query: 'x' } });
const found = (id) => ({ type: 'web_search_tool_result', tool_use_id: id, content: [] });

function blocksFor({ kind, words, name, outcome, policy, flaw }, serial) {
  const said = words === 'long' ? 'word '.repeat(3000) : words;
  const id = `srvtoolu_${serial}`;
  const citations = [{ type: 'web_search_result_location', cited_text: 'a' }];
  return {
    text: [text(said)],
    thinking: [thinking(said?.toWellFormed())],
    call: [toolUse(name, { serial: flaw === 'invalid' ? 'x' : serial, outcome, policy }, FLAWS[flaw])],
    redacted: [{ type: 'redacted_thinking', data: 'opaque' }],
    cited: [search(id), found(id), { ...text('Cited'), citations }],
    search: [search(id), found(id)],
    openSearch: [search(id)],
    novel: [{ type: 'novel_block', value: serial }],
    fallback: [{ type: 'fallback', from: { model: 'a' }, to: { model: 'b' } }],
    incomplete: [incomplete('Dropped')],
    ping: [ping()],
  }[kind];
}

/** Turns a scenario's replies into steps. Each call that is served has its own `serial`, whatever its id. */
export function stepMaker() {
  let serial = 0;
  return (request, { blocks, stopReason, fault } = { blocks: [{ kind: 'text', words: 'Done' }] }) => {
    if (FAILURES[fault?.how]) return FAILURES[fault.how];
    // The API runs a server call that the last reply left open, and begins with its result.
    const owed = [...openServerCalls(request.messages.flatMap(({ content }) => content))].map(found);
    const content = [...owed, ...blocks.flatMap((block) => blocksFor(block, ++serial))];
    const usage = stopReason === 'model_context_window_exceeded' ? { input_tokens: 20_000 } : undefined;
    const options = { stopReason, usage, deltaSize: blocks.some(({ words }) => words === 'long') ? 5000 : 24 };
    if (!fault) return reply(content, options);
    const how = fault.how === 'stall' && !request.stream ? 'cut' : fault.how;
    return faults[how](content, { ...options, afterEvents: fault.afterEvents });
  };
}

export function* inChunks(bytes, size) {
  const step = Math.max(size, Math.ceil(bytes.length / 200));
  for (let at = 0; at < bytes.length; at += step) yield bytes.subarray(at, at + step);
}
