import type { Approval, CallFields, ChatPart, Chunk, Outcome, ToolState, WholePart } from './protocol.ts';

interface OfBlock {
  /** The `assistant` event that it came from. A block that the model is still writing has none. */
  uuid?: string;
}

export interface Prose extends OfBlock {
  kind: 'text' | 'reasoning';
  id: string;
  text: string;
}

export interface Call extends OfBlock {
  kind: 'call';
  name: string;
  fields: CallFields;
  /** The input's JSON so far, until the block is whole. */
  text: string;
  input?: unknown;
  approval?: Approval;
  approved?: boolean | undefined;
  outcome?: Outcome | undefined;
  /** A client may show another outcome: the result before a late one, or an output that it gave itself. */
  mayDiffer?: true;
  /** An approval changed the input. */
  wasEdited?: true;
}

/** One part of an assistant message, in a form that gives both the part and the chunks that build it. */
export type Item = Prose | Call | (OfBlock & { kind: 'whole'; part: WholePart });

export const isSettled = ({ approved, outcome }: Call): boolean =>
  approved === false || (outcome !== undefined && !('preliminary' in outcome));

export const deltaChunk = (item: Prose | Call, text: string): Chunk =>
  item.kind === 'call'
    ? { type: 'tool-input-delta', toolCallId: item.fields.toolCallId, inputTextDelta: text }
    : { type: `${item.kind}-delta`, id: item.id, delta: text };

export const closingChunk = (item: Prose | Call): Chunk =>
  item.kind === 'call'
    ? { type: 'tool-input-available', toolName: item.name, input: item.input, ...item.fields }
    : { type: `${item.kind}-end`, id: item.id };

export const requestChunks = ({ approval, fields: { toolCallId } }: Call): Chunk[] =>
  approval
    ? [{ type: 'tool-approval-request', approvalId: toolCallId, toolCallId, reason: approval.requestReason }]
    : [];

export const answerChunks = ({ approved, fields }: Call): Chunk[] =>
  approved === undefined ? [] : [{ type: 'tool-approval-response', approvalId: fields.toolCallId, approved }];

export function outcomeChunks({ approved, outcome, fields: { toolCallId } }: Call): Chunk[] {
  if (approved === false) return [{ type: 'tool-output-denied', toolCallId }];
  if (!outcome) return [];
  return 'errorText' in outcome
    ? [{ type: 'tool-output-error', toolCallId, ...outcome }]
    : [{ type: 'tool-output-available', toolCallId, ...outcome }];
}

/** What builds the item, as it is now, in a client that has none of it. */
export function chunksOf(item: Item): Chunk[] {
  if (item.kind === 'whole') return [{ ...item.part }];
  if (item.kind === 'call' && item.uuid !== undefined) {
    return [closingChunk(item), ...requestChunks(item), ...answerChunks(item), ...outcomeChunks(item)];
  }
  return [
    item.kind === 'call'
      ? { type: 'tool-input-start', toolName: item.name, ...item.fields }
      : { type: `${item.kind}-start`, id: item.id },
    ...(item.text ? [deltaChunk(item, item.text)] : []),
    ...(item.uuid === undefined ? [] : [closingChunk(item)]),
  ];
}

function stateOf({ uuid, approval, approved, outcome }: Call): ToolState {
  if (approval && approved === undefined) return { state: 'approval-requested', approval };
  if (approval && !approved) return { state: 'output-denied', approval: { ...approval, approved: false } };
  const granted = approval && { approval: { ...approval, approved: true as const } };
  if (outcome && 'errorText' in outcome) return { state: 'output-error', ...outcome, ...granted };
  if (outcome) return { state: 'output-available', ...outcome, ...granted };
  if (granted) return { state: 'approval-responded', ...granted };
  return { state: uuid === undefined ? 'input-streaming' : 'input-available' };
}

export function partOf(item: Item): ChatPart {
  if (item.kind === 'whole') return item.part;
  if (item.kind === 'call') return { type: `tool-${item.name}`, input: item.input, ...item.fields, ...stateOf(item) };
  return { type: item.kind, text: item.text, state: item.uuid === undefined ? 'streaming' : 'done' };
}
