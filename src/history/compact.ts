import type { CompactionInput, CompactionOutput } from '../../machines/agent/contract.ts';
import { describeError } from '../../machines/contract/failure.ts';
import type { Message } from '../../machines/messages/messages.ts';
import { applyEntries } from '../../machines/journal/fold.ts';
import type { Session } from '../../machines/journal/session.ts';
import { isDirection } from '../anthropic/direction.ts';
import { isToolChange } from '../anthropic/tool-mentions.ts';
import { toSpec } from '../anthropic/models.ts';
import { countedPart, editTo, requestOf, scaleOf, sizeOf } from './edit.ts';
import { historyTokens } from './estimate.ts';
import { runHostStep } from './host-step.ts';
import { withoutOlderMedia } from './media.ts';
import type { ContextWorld } from './options.ts';
import { collapse, type Goal, microcompact, snip, truncate } from './steps.ts';
import { planSummary, type SummaryBrief, withSummary } from './summary.ts';
import { withStandingOrders } from './system-messages.ts';

/** The share of its model's window that a summary request may fill. Each overflow of its own halves it. */
const SUMMARY_REQUEST_SHARE = 0.85;
/** One that repeats the last request has been measured by the API, and needs room only for the summary. */
const REPEATED_REQUEST_SHARE = 0.95;

function briefFor({ session, model, compaction }: CompactionInput, world: ContextWorld, size: number): SummaryBrief {
  const { summaryModel = model, instructions } = world.options;
  const writer = toSpec(summaryModel).model;
  const roomIn = (share: number): number =>
    (world.windowOf(writer) * share) / scaleOf(session, world.overhead) - world.overhead;
  const room = roomIn(SUMMARY_REQUEST_SHARE);
  const { uncut, plan, overflows, overBytes } = compaction;
  const mayRepeat = uncut && !plan && overflows === 0 && !overBytes && world.cacheServes(writer);
  return {
    model: writer,
    instructions,
    cached: mayRepeat ? { messages: uncut, room: roomIn(REPEATED_REQUEST_SHARE) } : undefined,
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

function shrunkTo(
  next: readonly Message[],
  { session, step }: CompactionInput,
  overhead: number,
): CompactionOutput & { after: Session } {
  const edit = editTo(session, next, overhead);
  const after = applyEntries(session, [{ type: 'edited', edit }]);
  return {
    edit,
    after,
    shrinkage: { step, tokensBefore: sizeOf(session, overhead), tokensAfter: sizeOf(after, overhead) },
  };
}

/** What weighs most in bytes and least to the model: all that the API's own summary stands for, or else old media. */
function withFewerBytes(session: Session, messages: Message[], request: readonly Message[]): Message[] | undefined {
  if (messages.length < session.messages.length) return messages;
  return withoutOlderMedia(messages, 'the request had too many bytes', request);
}

/** One step of compaction. It gives an edit only if the history gets smaller. */
export async function compactHistory(input: CompactionInput, world: ContextWorld): Promise<CompactionOutput> {
  const { session, step, compaction } = input;
  const { options, overhead } = world;
  const request = requestOf(session);
  const messages = countedPart(session.messages, request);
  const lighter = step === 'snip' && compaction.overBytes ? withFewerBytes(session, messages, request) : undefined;
  if (lighter) {
    const { edit, shrinkage } = shrunkTo(lighter, input, overhead);
    return { edit, shrinkage, savesBytes: true };
  }
  const own = options[step === 'truncate' ? 'autocompact' : step];
  if (own === false) return {};
  const goal = { tokens: compaction.target / scaleOf(session, overhead) - overhead, request };
  if (step === 'autocompact' && !own && !compaction.summary) {
    return { plan: planSummary(messages, goal, briefFor(input, world, historyTokens(messages))) };
  }

  const tokens = sizeOf(session, overhead);
  const failed = (error: string): CompactionOutput => ({
    shrinkage: { step, tokensBefore: tokens, tokensAfter: tokens, error },
  });
  let next: Message[];
  try {
    const shrunk =
      own && step !== 'truncate'
        ? await runHostStep(own, [], messages, goal, world)
        : builtIn(input, messages, goal, world);
    next = withStandingOrders(
      messages,
      shrunk,
      session.direction?.tools ? isDirection : (message) => isDirection(message) && !message.content.some(isToolChange),
    );
  } catch (error) {
    return failed(`The host's step failed: ${describeError(error)}`);
  }
  if (historyTokens(next) >= historyTokens(messages)) {
    return compaction.summary ? failed('The summary is no smaller than what it would replace.') : {};
  }
  const { after, ...output } = shrunkTo(next, input, overhead);
  const hasMore = compaction.summary && compaction.plan?.isPartial && sizeOf(after, overhead) > compaction.target;
  if (!hasMore) return output;
  const rest = { ...input, session: after, compaction: { ...compaction, summary: undefined } };
  return { ...output, plan: (await compactHistory(rest, world)).plan };
}
