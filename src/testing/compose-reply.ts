import { fingerprint } from './fingerprint.ts';
import type { InputUsage } from './prompt-cache.ts';
import { isServerCall, type ModelRequest, parseJson, type WireBlock } from './request.ts';
import { isWireBlock, type Pause, type Reply, type StagedBlock, staged } from './script.ts';
import { placeAfter, sign, type ThinkingPlace, walkThinking } from './signatures.ts';
import { tokensOf } from './tokens.ts';

export type ReplyPart = StagedBlock | Pause | { kind: 'ping' };

/** A scripted reply as the answer to one request: with its ids, signatures and usage. */
export interface ComposedReply {
  parts: ReplyPart[];
  message: Record<string, unknown> & { content: WireBlock[]; usage: Record<string, unknown> };
}

function finishBlocks(parts: ReplyPart[], request: ModelRequest, tag: string): ReplyPart[] {
  let first: ThinkingPlace | undefined;
  let place: ThinkingPlace | undefined;
  return parts.map((part, n) => {
    if (part.kind !== 'block') return part;
    const block = { ...part.block };
    if (block.type === 'tool_use') block.id ??= `toolu_${tag}_${n}`;
    if (isServerCall(block)) block.id ??= `srvtoolu_${tag}_${n}`;
    if (part.rawInput !== undefined) block.input = parseJson(part.rawInput) ?? {};
    // The client drops the thinking before a handover, so the chain of signatures must not run through it.
    if (block.type === 'fallback') place = first;
    if (block.type === 'thinking') {
      place ??= first ??= walkThinking(request);
      block.signature ??= sign(block.thinking, place);
      if (!part.close) place = placeAfter(place, block.signature);
    }
    return { ...part, block };
  });
}

export function composeReply(step: Reply, request: ModelRequest, index: number, input: InputUsage): ComposedReply {
  // Ids repeat from run to run, yet differ from those that another model gave earlier in the same session.
  const tag = `${fingerprint([request.messages.length, request.messages.at(-1)]).toString(36)}_${index}`;
  const scripted = step.blocks.map((part) => (typeof part === 'string' || isWireBlock(part) ? staged(part) : part));
  const parts = finishBlocks(scripted, request, tag);
  const blocks = parts.filter((part) => part.kind === 'block');
  const content = blocks.filter(({ close }) => close !== 'incomplete').map(({ block }) => block);
  const dropped = blocks.filter(({ close }) => close === 'incomplete').map(({ block }) => block);
  const decisive = content.findLast(({ type }) => type === 'tool_use' || type === 'fallback');
  const message = {
    id: `msg_${tag}`,
    type: 'message',
    role: 'assistant',
    model: request.model,
    container: null,
    stop_reason: step.stopReason ?? (decisive?.type === 'tool_use' ? 'tool_use' : 'end_turn'),
    stop_sequence: null,
    stop_details: step.stopDetails ?? null,
    ...(dropped.length > 0 && { incomplete_content: dropped }),
    ...step.message,
    content,
    usage: { ...input, output_tokens: Math.max(1, tokensOf(content)), ...step.usage },
  };
  return { parts, message };
}
