import type { ComposedReply } from './compose-reply.ts';
import { isServerCall, type WireBlock } from './request.ts';
import { isWireBlock, type Pause, pause, type Reply, type StagedBlock } from './script.ts';

/** Never splits a surrogate pair: the API's deltas are each well-formed. */
function* slices(text: string, size: number): Generator<string> {
  for (let start = 0; start < text.length; ) {
    let end = start + size;
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    yield text.slice(start, end);
    start = end;
  }
}

const hasInput = (block: WireBlock): boolean => block.type === 'tool_use' || isServerCall(block);

/** An on-demand summary is signed and comes whole; only a threshold summary has a delta. */
const streamsSummary = (block: WireBlock): boolean => block.type === 'compaction' && block.signature == null;

function opening(block: WireBlock): WireBlock {
  if (block.type === 'text') return { ...block, text: '', ...(Array.isArray(block.citations) && { citations: [] }) };
  if (block.type === 'thinking') return { ...block, thinking: '', signature: '' };
  if (hasInput(block)) return { ...block, input: {} };
  if (streamsSummary(block))
    return { ...block, content: null, ...('encrypted_content' in block && { encrypted_content: null }) };
  return block;
}

function* deltas({ block, rawInput, close }: StagedBlock, size: number): Generator<WireBlock> {
  if (block.type === 'text') {
    if (Array.isArray(block.citations))
      for (const citation of block.citations) yield { type: 'citations_delta', citation };
    for (const text of slices(String(block.text), size)) yield { type: 'text_delta', text };
  } else if (block.type === 'thinking') {
    for (const thinking of slices(String(block.thinking), size)) yield { type: 'thinking_delta', thinking };
    if (!close) yield { type: 'signature_delta', signature: block.signature };
  } else if (hasInput(block)) {
    for (const partial_json of slices(rawInput ?? JSON.stringify(block.input ?? {}), size))
      yield { type: 'input_json_delta', partial_json };
  } else if (streamsSummary(block)) {
    yield { type: 'compaction_delta', content: block.content, encrypted_content: block.encrypted_content };
  }
}

function* wholeStream({ parts, message }: ComposedReply, step: Reply): Generator<WireBlock | Pause> {
  const { stop_reason, stop_sequence, stop_details, container, usage, incomplete_content: _, ...head } = message;
  const unfinished = { content: [], stop_reason: null, stop_sequence: null, stop_details: null, container: null };
  yield { type: 'message_start', message: { ...head, ...unfinished, usage: { ...usage, output_tokens: 1 } } };
  let index = 0;
  for (const part of parts) {
    if (part.kind !== 'block') {
      yield part.kind === 'ping' ? { type: 'ping' } : part;
      continue;
    }
    yield { type: 'content_block_start', index, content_block: opening(part.block) };
    for (const delta of deltas(part, step.deltaSize ?? 16)) {
      if (step.paceMs) yield pause(step.paceMs);
      yield { type: 'content_block_delta', index, delta };
    }
    if (part.close === 'incomplete') yield { type: 'content_block_stop', index, incomplete: true };
    else if (part.close === 'never') index++;
    else yield { type: 'content_block_stop', index: index++ };
  }
  yield { type: 'message_delta', delta: { stop_reason, stop_sequence, stop_details, container }, usage };
  yield { type: 'message_stop' };
}

/** The events and pauses of a streamed reply, up to the point where its fault strikes. */
export function* replyEvents(composed: ComposedReply, step: Reply): Generator<WireBlock | Pause> {
  const { fault } = step;
  let sent = 0;
  for (const item of wholeStream(composed, step)) {
    if (isWireBlock(item)) {
      if (fault && (fault.afterEvents === undefined ? item.type === 'message_delta' : sent >= fault.afterEvents)) break;
      sent++;
    }
    yield item;
  }
  if (typeof fault?.how === 'object') yield { type: 'error', error: fault.how };
}
