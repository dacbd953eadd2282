import type { Block, ResultContent, ToolResultBlock, ToolUseBlock } from './messages.ts';

/** Why a call is stopped. Only `background` can leave it open; `paused` is the same stop for a call that must be answered. */
export type CancelCause = 'user-cancel' | 'interrupt' | 'background' | 'paused' | 'failure' | 'sibling' | 'timeout';

const BECAUSE: Record<CancelCause, string> = {
  'user-cancel': 'the user cancelled the run',
  interrupt: 'the user interrupted with a new message',
  background: 'the session was paused',
  paused: 'the session was paused',
  failure: 'the run failed',
  sibling: 'another call of the same reply failed',
  timeout: 'it timed out',
};

const CHECK_FIRST = 'Check what it changed before you repeat it.';

/** What the loop tells the model about a call that has no result of its own. Each text says only what is known. */
export const synthesised = {
  neverStarted: (cause: CancelCause): string => `Never started: this call did not run because ${BECAUSE[cause]}.`,
  interrupted: (cause: CancelCause, mayHaveWritten: boolean): string =>
    `Interrupted while running because ${BECAUSE[cause]}.${mayHaveWritten ? ` It may have partly taken effect. ${CHECK_FIRST}` : ''}`,
  outlived: (cause: CancelCause): string =>
    `Outcome unknown: this call was interrupted because ${BECAUSE[cause]}, but did not stop and may still take effect. ${CHECK_FIRST}`,
  denied: (message: string | undefined): string =>
    `Permission denied: this call did not run.${message ? ` ${message.toWellFormed()}` : ''}`,
  barred: (name: string, why: string, offer: string): string =>
    `Not allowed: "${name}" did not run, because ${why}. ${offer}`,
  blocked: 'Never started: an earlier write that could not be stopped is still running. Try again later.',
  overtaken:
    'Never started: an earlier write that could not be stopped has ended since. Its outcome follows. Call again only if that is still needed.',
  inBackground:
    'Started, and running in the background. Its outcome will follow in a later result. Do not call it again for that: go on, or end your turn to wait.',
  unanswered: (cause: CancelCause): string =>
    `Not answered: the request was withdrawn because ${BECAUSE[cause]}. Whoever was asked may have acted on it. ${CHECK_FIRST}`,
  unknownAfterCrash: `Outcome unknown: the session stopped after this call had started and before its result was stored. ${CHECK_FIRST}`,
  ranBefore: 'It had been started once before the session stopped, and that run may have taken effect.',
  notApproved: 'Never started: this call was not approved.',
  superseded: 'Not completed: the session stopped before this call had a result. It changed nothing.',
  discarded: 'Discarded: the reply that made this call was abandoned for a retry or a fallback. It changed nothing.',
  cut: 'Discarded: the reply ended before this call was complete. It changed nothing.',
};

export function resultFor(call: ToolUseBlock, content: ResultContent, isError: boolean): ToolResultBlock {
  const result: ToolResultBlock = { type: 'tool_result', tool_use_id: call.id, content };
  if (isError) result.is_error = true;
  if (call.toolset_name) result.toolset_name = call.toolset_name;
  return result;
}

export const errorResult = (call: ToolUseBlock, text: string): ToolResultBlock => resultFor(call, text, true);

export const resultText = (content: ToolResultBlock['content']): string =>
  typeof content === 'string'
    ? content
    : (content ?? []).map((block) => (block.type === 'text' ? block.text : `[${block.type}]`)).join('\n');

/** A block for a person to read. Of a call it gives the input, and of media only the type. */
export function blockText(block: Block): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'thinking') return block.thinking;
  if (block.type === 'tool_result') return resultText(block.content);
  return 'input' in block ? JSON.stringify(block.input) : `[${block.type}]`;
}

export type CallEnding = 'done' | 'failed' | 'denied' | 'cancelled' | 'timed out' | 'unknown';

export interface CallFate {
  ending: CallEnding;
  /** Where the loop wrote the result, what it knows of the call's effect. */
  effect?: 'mayHaveActed' | 'neverRan' | 'stopped' | undefined;
}

/** By how each of the `synthesised` texts begins. The first that fits counts. */
const FATES: [RegExp, CallEnding, CallFate['effect']][] = [
  [/^Outcome unknown: (this|the session)/, 'unknown', 'mayHaveActed'],
  [/^Interrupted while running because it timed out\./, 'timed out', 'stopped'],
  [/^(Permission denied: this call did not run|Never started: this call was not approved)\./, 'denied', 'neverRan'],
  [/^Not allowed: "[\w-]+" did not run, /, 'denied', 'neverRan'],
  [/^Never started: /, 'cancelled', 'neverRan'],
  [/^(Interrupted while running because |Not answered: |Not completed: |Discarded: )/, 'cancelled', 'stopped'],
];

const INTERRUPTED_WRITE = /^Interrupted while running .* may have partly taken effect\./;

/** What became of a call, which its result tells the model and so need not be stored twice. */
export function fateOf(content: ToolResultBlock['content'], isError: boolean | undefined): CallFate {
  if (!isError) return { ending: 'done' };
  const text = typeof content === 'string' ? content : '';
  const [, ending = 'failed', effect] = FATES.find(([start]) => start.test(text)) ?? [];
  const mayHaveActed = INTERRUPTED_WRITE.test(text) || text.endsWith(synthesised.ranBefore);
  return { ending, effect: mayHaveActed ? 'mayHaveActed' : effect };
}

/** It names nobody, since the user, a manager or a program may have approved. */
export const editNote = (input: unknown): string =>
  `The approval changed this call's input to ${JSON.stringify(input)}`;

/** Journals of format 1 have "user". */
const EDIT_NOTE = /^The (approval|user) changed this call's input to [^\n]*(?:\n\n|$)/;

/** For a reader that shows the edited input in its own place. */
export function withoutEditNote(block: Block): Block {
  if (block.type !== 'tool_result') return block;
  const { content = '' } = block;
  if (typeof content === 'string') return { ...block, content: content.replace(EDIT_NOTE, '') };
  const [first, ...rest] = content;
  return first?.type === 'text' && EDIT_NOTE.test(first.text) ? { ...block, content: rest } : block;
}
