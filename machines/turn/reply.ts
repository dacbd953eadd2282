import { leadLengthOf } from '../journal/answer.ts';
import type { AgentEvent, AssistantEvent } from '../contract/events.ts';
import {
  type Block,
  isBlank,
  isCalledFromCode,
  isThinking,
  isToolUse,
  openServerCalls,
  serverCallId,
  type ToolUseBlock,
  textOf,
} from '../messages/messages.ts';
import { synthesised } from '../messages/results.ts';
import { isPause } from '../journal/session.ts';
import { NO_TOKENS } from '../messages/usage.ts';
import type { ModelEvent, ReplyEnd, TurnContext, TurnStep } from './contract.ts';
import { nextUuid, retractCalls, tombstone } from './ledger.ts';
import { conversationSize, type Metered, spendsOf } from './spend.ts';

type BlockEvent = Extract<ModelEvent, { type: 'model.block' }>;

const blockOf = (event: AssistantEvent): Block => event.message.content[0];

/** Gateways end replies that hold calls with `end_turn`, and the calls before a cut one are whole. */
export const allowsCalls = (stopReason: string): boolean =>
  ['tool_use', 'end_turn', 'stop_sequence', 'max_tokens'].includes(stopReason) || isPause(stopReason);

export function announceBlock(step: TurnStep, { id, model, block }: Omit<BlockEvent, 'type'>): void {
  const { context } = step;
  const message: AssistantEvent['message'] = { id, model, role: 'assistant', content: [block] };
  const event: AssistantEvent = { type: 'assistant', runId: context.runId, uuid: nextUuid(step), message };
  step.events.push(event);
  context.blocks = [...context.blocks, event];
  if (context.draft?.text) context.draft = { ...context.draft, text: '' };
}

export const liveEvents = (
  runId: string,
  { events, ttftMs }: Extract<ModelEvent, { type: 'model.live' }>,
): AgentEvent[] =>
  events.map((event) =>
    event.type === 'message_start' && ttftMs !== undefined
      ? { type: 'stream_event', runId, event, ttftMs }
      : { type: 'stream_event', runId, event },
  );

/** Takes blocks out of the reply. A call among them is tombstoned later, together with its answer. */
function retract(step: TurnStep, why: string, isVoid: (block: Block) => boolean): void {
  const { blocks, calls } = step.context;
  const gone = blocks.filter((event) => isVoid(blockOf(event)));
  step.context.blocks = blocks.filter((event) => !gone.includes(event));
  tombstone(
    step,
    gone.filter((event) => !isToolUse(blockOf(event))),
  );
  retractCalls(
    step,
    calls.filter(({ use }) => use && gone.includes(use)),
    why,
  );
}

function isOpenServerCall(step: TurnStep): (block: Block) => boolean {
  const open = openServerCalls(step.context.blocks.map(blockOf));
  return (block) => open.has(serverCallId(block) ?? '');
}

/** A `fallback` block hands the reply to another model, which disowns the first one's thinking and open calls. */
export function disownEarlierBlocks(step: TurnStep): void {
  const isOpen = isOpenServerCall(step);
  const disowned = ['thinking', 'redacted_thinking', 'connector_text', 'tool_use'];
  retract(step, synthesised.discarded, (block) => disowned.includes(block.type) || isOpen(block));
}

export function chargeUsage(step: TurnStep, reply: Metered): void {
  const { context } = step;
  for (const spend of spendsOf(reply, context.model).map((spend) => context.resources.price(spend))) {
    step.entries.push({ type: 'spent', spend });
    if (context.budgetUsd !== undefined) context.budgetUsd -= spend.costUsd ?? 0;
  }
  context.draft = undefined;
}

/** Under a cap, a whole reply that reports no tokens is recorded without a cost, which stops the run as a missing price does. */
export function chargeReply(step: TurnStep, end: ReplyEnd): void {
  const { context, entries } = step;
  chargeUsage(step, end);
  if (context.budgetUsd === undefined || entries.length > 0) return;
  entries.push({ type: 'spent', spend: { model: context.model, ...NO_TOKENS } });
}

/** The API takes no reply back that ends in thinking, or in a server call that nothing will answer. */
function trimEnd(step: TurnStep, serverCallsGoOn: boolean): void {
  if (!serverCallsGoOn) retract(step, synthesised.cut, isOpenServerCall(step));
  const blocks = step.context.blocks.map(blockOf);
  const end = blocks.slice(blocks.findLastIndex((block) => !isThinking(block) && !isBlank(block)) + 1);
  retract(step, synthesised.cut, (block) => isThinking(block) && end.includes(block));
}

/** Blank text is announced, since it spaces the text around it, but the API rejects it. */
function record(step: TurnStep, end: Pick<ReplyEnd, 'model' | 'stopReason' | 'container'>, tokens?: number): void {
  const { blocks } = step.context;
  const { model, stopReason, container } = end;
  const kept = blocks.filter((event) => !isBlank(blockOf(event)));
  step.entries.push({
    type: 'replied',
    ...(kept[0] && { id: kept[0].message.id }),
    uuids: kept.map(({ uuid }) => uuid),
    content: kept.map(blockOf),
    model,
    stopReason,
    ...(tokens && { tokens }),
    ...(container && { container }),
  });
  const all = blocks.map(blockOf);
  const text = textOf(all);
  const isEmpty = !all.some(isToolUse) && (stopReason === 'tool_use' || (stopReason === 'end_turn' && !text.trim()));
  step.context.reply = { stopReason, text, leadLength: leadLengthOf(all), isEmpty };
}

function callAtEnd({ blocks }: TurnContext): ToolUseBlock | undefined {
  const last = blocks.map(blockOf).findLast((block) => !isBlank(block));
  return last && isToolUse(last) ? last : undefined;
}

/** `max_tokens` cut a call, although its block closed. */
export const lastCallWasCut = (context: TurnContext, { stopReason, droppedLastBlock }: ReplyEnd): boolean =>
  stopReason === 'max_tokens' && !droppedLastBlock && callAtEnd(context) !== undefined;

export function retractCutCall(step: TurnStep): void {
  const cut = callAtEnd(step.context);
  step.context.cutCall = cut?.name;
  retract(step, synthesised.cut, (block) => block === cut);
}

export const retractAllCalls = (step: TurnStep): void => retract(step, synthesised.cut, isToolUse);

export function recordReply(step: TurnStep, end: ReplyEnd): void {
  const { model, stopReason, usage } = end;
  trimEnd(step, isPause(stopReason) || step.context.blocks.map(blockOf).some(isToolUse));
  record(step, end, conversationSize(end));
  step.events.push({ type: 'reply', runId: step.context.runId, model, stopReason, usage });
}

/** Keeps what the user saw of a reply that an abort cut short. */
export function keepPartialReply(step: TurnStep): void {
  const { draft, model } = step.context;
  if (draft?.text.trim())
    announceBlock(step, { id: draft.id, model: draft.model, block: { type: 'text', text: draft.text.toWellFormed() } });
  trimEnd(
    step,
    step.context.calls.some(({ call }) => isCalledFromCode(call)),
  );
  if (step.context.blocks.length > 0) record(step, { model: draft?.model ?? model, stopReason: 'aborted' });
}

export function tombstoneAttempt(step: TurnStep): void {
  const { blocks, calls } = step.context;
  tombstone(step, [...blocks, ...calls.map(({ answer }) => answer)]);
  step.context.blocks = [];
  step.context.calls = [];
}
