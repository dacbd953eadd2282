import type { CompactionInput, CompactionOutput } from '../../machines/agent/contract.ts';
import { describeError } from '../../machines/protocol/failure.ts';
import type { Message } from '../../machines/protocol/messages.ts';
import { applyEntries } from '../../machines/protocol/session.ts';
import { toSpec } from '../anthropic/models.ts';
import { countedPart, editTo, requestOf, scaleOf, sizeOf } from './edit.ts';
import { historyTokens } from './estimate.ts';
import { runHostStep } from './host-step.ts';
import type { ContextWorld } from './options.ts';
import { collapse, type Goal, microcompact, snip, truncate } from './steps.ts';
import { planSummary, type SummaryBrief, withSummary } from './summary.ts';

/** The share of its model's window that a summary request may fill. Each overflow of its own halves it. */
const SUMMARY_REQUEST_SHARE = 0.85;

function briefFor({ session, model, compaction }: CompactionInput, world: ContextWorld, size: number): SummaryBrief {
  const { summaryModel = model, instructions } = world.options;
  const writer = toSpec(summaryModel).model;
  const room = (world.windowOf(writer) * SUMMARY_REQUEST_SHARE) / scaleOf(session, world.overhead) - world.overhead;
  return {
    model: writer,
    instructions,
    room: compaction.overflows > 0 ? Math.min(room, size) / 2 ** compaction.overflows : room,
  };
}

function builtIn(
  { step, compaction }: CompactionInput,
  messages: Message[],
  goal: Goal,
  world: ContextWorld,
): Message[] {
  const { options, context } = world;
  const { plan, summary } = compaction;
  switch (step) {
    case 'snip':
      return snip(messages, goal, {
        isRead: ({ name }) => world.isRead(name),
        isObsolete: (round) => options.isObsolete?.(round, context) === true,
      });
    case 'microcompact':
      return microcompact(messages, goal);
    case 'collapse':
      return collapse(messages, goal);
    case 'autocompact':
      return plan && summary ? withSummary(messages, goal, plan.keepFrom, summary) : messages;
    case 'truncate':
      return truncate(messages, goal);
  }
}

/** One step of compaction. It gives an edit only if the history gets smaller. */
export async function compactHistory(input: CompactionInput, world: ContextWorld): Promise<CompactionOutput> {
  const { session, step, compaction } = input;
  const { options, overhead } = world;
  const own = options[step === 'truncate' ? 'autocompact' : step];
  if (own === false) return {};
  const request = requestOf(session);
  const messages = countedPart(session.messages, request);
  const goal = { tokens: compaction.target / scaleOf(session, overhead) - overhead, request };
  if (step === 'autocompact' && !own && !compaction.summary) {
    return { plan: planSummary(messages, goal, briefFor(input, world, historyTokens(messages))) };
  }

  const tokensBefore = sizeOf(session, overhead);
  const failed = (error: string): CompactionOutput => ({
    shrinkage: { step, tokensBefore, tokensAfter: tokensBefore, error },
  });
  let next: Message[];
  try {
    next =
      own && step !== 'truncate'
        ? await runHostStep(own, [], messages, goal, world)
        : builtIn(input, messages, goal, world);
  } catch (error) {
    return failed(`The host's step failed: ${describeError(error)}`);
  }
  if (historyTokens(next) >= historyTokens(messages)) {
    return compaction.summary ? failed('The summary is no smaller than what it would replace.') : {};
  }
  const edit = editTo(session, next, overhead);
  const tokensAfter = sizeOf(applyEntries(session, [{ type: 'edited', edit }]), overhead);
  return { edit, shrinkage: { step, tokensBefore, tokensAfter } };
}
