import type { AssistantEvent } from '../contract/events.ts';
import {
  type Block,
  isBlank,
  isCalledFromCode,
  isThinking,
  isToolUse,
  openServerCalls,
  serverCallId,
  serverResultId,
  textOf,
} from '../messages/messages.ts';
import { synthesised } from '../messages/results.ts';
import { isPause } from '../journal/session.ts';
import { NO_TOKENS } from '../messages/usage.ts';
import type { ModelEvent, ReplyEnd } from './contract.ts';
import { admitCall, retractCalls, tombstone } from './ledger.ts';
import { conversationSize, spendsOf } from './spend.ts';
import type { Step } from './step.ts';

type BlockEvent = Extract<ModelEvent, { type: 'model.block' }>;

const blockOf = (event: AssistantEvent): Block => event.message.content[0];

/** Gateways end replies that hold calls with `end_turn`, and the calls before a cut one are whole. */
export const allowsCalls = (stopReason: string): boolean =>
  ['tool_use', 'end_turn', 'stop_sequence', 'max_tokens'].includes(stopReason) || isPause(stopReason);

function announce(step: Step, { id, model, block }: Omit<BlockEvent, 'type'>): AssistantEvent {
  const message: AssistantEvent['message'] = { id, model, role: 'assistant', content: [block] };
  const event: AssistantEvent = { type: 'assistant', runId: step.runId, uuid: step.nextUuid(), message };
  step.events.push(event);
  step.context.blocks = [...step.context.blocks, event];
  return event;
}

/** Takes blocks out of the reply. A call among them is tombstoned later, together with its answer. */
function retract(step: Step, why: string, isVoid: (block: Block) => boolean): void {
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

function isOpenServerCall(step: Step): (block: Block) => boolean {
  const open = openServerCalls(step.context.blocks.map(blockOf));
  return (block) => open.has(serverCallId(block) ?? '');
}

/** A `fallback` block hands the reply to another model, which disowns the first one's thinking and open calls. */
function disown(step: Step): void {
  const isOpen = isOpenServerCall(step);
  const disowned = ['thinking', 'redacted_thinking', 'connector_text', 'tool_use'];
  retract(step, synthesised.discarded, (block) => disowned.includes(block.type) || isOpen(block));
}

export function takeBlock(step: Step, event: BlockEvent): void {
  const { context } = step;
  const { block } = event;
  const { draft } = context;
  if (draft?.text) context.draft = { id: draft.id, model: draft.model, usage: draft.usage, text: '' };
  if (block.type === 'fallback') disown(step);
  const announced = announce(step, event);
  if (isToolUse(block) && context.purpose === 'reply') admitCall(step, announced, block, event.malformed);
}

export function chargeUsage(step: Step, usage: ReplyEnd['usage']): void {
  const { context } = step;
  for (const spend of spendsOf(usage, context.model).map((spend) => context.scope.port.price(spend))) {
    step.entries.push({ type: 'spent', spend });
    if (context.budgetUsd !== undefined) context.budgetUsd -= spend.costUsd ?? 0;
  }
  context.draft = undefined;
}

/** Under a cap, a whole reply that reports no tokens is recorded without a cost, which stops the run as a missing price does. */
export function noteMissingUsage({ context, entries }: Step): void {
  const isMissing = context.budgetUsd !== undefined && !entries.some(({ type }) => type === 'spent');
  if (isMissing) entries.push({ type: 'spent', spend: { model: context.model, ...NO_TOKENS } });
}

/** The API takes no reply back that ends in thinking, or in a server call that nothing will answer. */
function trimEnd(step: Step, serverCallsGoOn: boolean): void {
  if (!serverCallsGoOn) retract(step, synthesised.cut, isOpenServerCall(step));
  const blocks = step.context.blocks.map(blockOf);
  const end = blocks.slice(blocks.findLastIndex((block) => !isThinking(block) && !isBlank(block)) + 1);
  retract(step, synthesised.cut, (block) => isThinking(block) && end.includes(block));
}

/** Blank text is announced, since it spaces the text around it, but the API rejects it. */
function record(
  step: Step,
  end: Pick<ReplyEnd, 'model' | 'stopReason' | 'container'>,
  tokens?: number,
  cutCall?: string,
): void {
  const { blocks } = step.context;
  const { model, stopReason, container } = end;
  const kept = blocks.filter((event) => !isBlank(blockOf(event)));
  step.entries.push({
    type: 'replied',
    uuids: kept.map(({ uuid }) => uuid),
    content: kept.map(blockOf),
    model,
    stopReason,
    ...(tokens && { tokens }),
    ...(container && { container }),
  });
  const all = blocks.map(blockOf);
  const lastWork = all.findLastIndex((block) => isToolUse(block) || serverCallId(block) || serverResultId(block));
  const leadLength = lastWork < 0 ? undefined : textOf(all.slice(0, lastWork)).length;
  step.context.reply = { stopReason, text: textOf(all), leadLength, cutCall };
}

export function acceptReply(step: Step, end: ReplyEnd): void {
  const { model, stopReason, usage } = end;
  const last = step.context.blocks.map(blockOf).findLast((block) => !isBlank(block));
  const isCut = stopReason === 'max_tokens' && last && isToolUse(last) && !end.droppedLastBlock;
  retract(
    step,
    synthesised.cut,
    (block) => isToolUse(block) && (!allowsCalls(stopReason) || (block === last && !!isCut)),
  );
  trimEnd(step, isPause(stopReason) || step.context.blocks.map(blockOf).some(isToolUse));
  record(step, end, conversationSize(usage), isCut ? last.name : undefined);
  step.events.push({ type: 'reply', runId: step.runId, model, stopReason, usage });
}

/** Keeps what the user saw of a reply that an abort cut short. */
export function keepPartialReply(step: Step): void {
  const { draft, model } = step.context;
  if (draft?.text.trim())
    announce(step, { id: draft.id, model: draft.model, block: { type: 'text', text: draft.text.toWellFormed() } });
  trimEnd(
    step,
    step.context.calls.some(({ call }) => isCalledFromCode(call)),
  );
  if (step.context.blocks.length > 0) record(step, { model: draft?.model ?? model, stopReason: 'aborted' });
}

export function tombstoneAttempt(step: Step): void {
  const { blocks, calls } = step.context;
  tombstone(step, [...blocks, ...calls.map(({ answer }) => answer)]);
  step.context.blocks = [];
  step.context.calls = [];
}
