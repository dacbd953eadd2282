import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyEntries } from '../../machines/journal/fold.ts';
import { EMPTY_SESSION } from '../../machines/journal/session.ts';
import { indexOf } from '../../src/anthropic/history-index.ts';
import { editTo } from '../../src/history/edit.ts';
import { withStandingOrders } from '../../src/history/system-messages.ts';
import { brokenRequestRule } from '../../src/testing/index.ts';
import { runs, timeout } from './runs.ts';

const text = (words) => ({ type: 'text', text: words });
const message = (role, ...content) => ({ role, content });
const tools = [{ name: 'read', input_schema: { type: 'object' } }];
const kinds = fc.constantFrom('plain', 'call', 'code', 'cites', 'tool_removal', 'tool_addition');

/** A prompt, and all up to its answer. */
function exchange(kind, n) {
  const document = { type: 'document', source: { type: 'text', media_type: 'text/plain', data: `Source ${n}` } };
  const code = { type: 'server_tool_use', id: `srvtoolu_${n}`, name: 'code_execution', input: {} };
  const call = { type: 'tool_use', id: `toolu_${n}`, name: 'read', input: {} };
  const result = message('user', { type: 'tool_result', tool_use_id: call.id, content: 'ok' });
  const prompt = message('user', document, text(`Question ${n}`));
  const answer = (...before) => message('assistant', ...before, text(`Answer ${n}`));
  if (kind === 'call') return [prompt, message('assistant', call), result, answer()];
  if (kind === 'code') {
    const fromCode = { ...call, caller: { type: 'code_execution_20260120', tool_id: code.id } };
    const ended = { type: 'code_execution_tool_result', tool_use_id: code.id, content: {} };
    return [prompt, message('assistant', code, fromCode), result, answer(ended)];
  }
  const citations = [0, n].map((at) => ({ type: 'char_location', document_index: at, cited_text: `Source ${at}` }));
  if (kind === 'cites') return [prompt, answer({ ...text('So'), citations })];
  const change = { type: kind, tool: { type: 'tool_reference', name: 'read' } };
  return kind === 'plain' ? [prompt, answer()] : [prompt, message('system', change), answer()];
}

test('whichever messages go, the request is valid, citations are true and the same tools are removed', {
  timeout,
}, async () => {
  const dropped = fc.array(fc.boolean(), { minLength: 24, maxLength: 24 });
  const property = fc.property(fc.array(kinds, { maxLength: 6 }), dropped, (chosen, goes) => {
    const [old, request] = [chosen.flatMap(exchange), message('user', text('Go'))];
    const session = applyEntries(EMPTY_SESSION, [{ type: 'seeded', messages: [...old, request] }]);
    const removed = [...indexOf(session.messages).removedTools];
    const next = withStandingOrders(session.messages, [...old.filter((_, at) => !goes[at]), request]);
    const after = applyEntries(session, [{ type: 'edited', edit: editTo(session, next, 0) }]);
    const { messages } = after;
    const blocks = messages.flatMap(({ content }) => content);
    const documents = blocks.filter(({ type }) => type === 'document');
    const citations = blocks.flatMap((block) => block.citations ?? []);
    expect(brokenRequestRule({ model: 'm', max_tokens: 1, tools, messages })).toBeUndefined();
    expect(citations.filter((one) => documents[one.document_index]?.source.data !== one.cited_text)).toEqual([]);
    expect([[...indexOf(messages).removedTools], messages[after.request[0]]]).toEqual([removed, request]);
  });
  await fc.assert(property, runs(300));
});
