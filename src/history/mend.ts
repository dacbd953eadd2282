import type { Mend, MendInput } from '../../machines/agent/contract.ts';
import { MOST_TRIALS, PROBE_TEXT } from '../../machines/agent/diagnosis.ts';
import type { Failure } from '../../machines/contract/failure.ts';
import type { HistoryEdit } from '../../machines/journal/entries.ts';
import { applyEntries } from '../../machines/journal/fold.ts';
import { isPrompt, messagesToSend, type Session } from '../../machines/journal/session.ts';
import { blocksOf, isSignedThinking, isToolResult, type Message, userText } from '../../machines/messages/messages.ts';
import { indexOf } from '../anthropic/history-index.ts';
import { type Toolset, toolFor } from '../tools/toolset.ts';
import { editTo, requestOf, scaleOf } from './edit.ts';
import { historyTokens } from './estimate.ts';
import { emptiedResult, noteFor } from './removal.ts';
import { mapBlocks, startOfUnsent, withoutSignedThinking } from './rounds.ts';
import {
  Bisection,
  type Candidate,
  type Finding,
  type Means,
  probeWith,
  type Search,
  SMALL_TOKENS,
  search,
} from './search.ts';

const PROMPT_REMOVED = 'Removed the prompt that was refused from what the model is sent.';

function failWithout(session: Session, next: readonly Message[], overhead: number, change: string): Mend {
  const request = requestOf(session).filter((message) => next.includes(message));
  return { next: 'fail', edit: editTo(session, next, overhead, request), repairs: [change] };
}

/**
 * Refusals go on for as long as the refused turn is sent. A prompt that has had replies stays as a note, with their
 * calls, so that the model knows what has run.
 */
function withoutRefusedTurn({ messages, request }: Session): Message[] {
  const unsentFrom = startOfUnsent(messages);
  const from = Math.min(unsentFrom, ...request);
  return messages.flatMap((message, at) => {
    if (at >= unsentFrom && isPrompt(message)) return [];
    if (request.includes(at)) return mapBlocks(message, ({ type }) => noteFor(type));
    return at < from ? message : mapBlocks(message, (block) => (isToolResult(block) ? emptiedResult(block) : block));
  });
}

function afterRefusal(session: Session, overhead: number): Mend {
  const hadResults = blocksOf(session.messages.slice(session.request[0])).some(isToolResult);
  const change = PROMPT_REMOVED + (hadResults ? ' The results of its calls went with it.' : '');
  return failWithout(session, withoutRefusedTurn(session), overhead, change);
}

/** After two refusals in a row, older content is searched if the model also declines a harmless prompt that follows it. */
function* searchAfterRefusal(session: Session, means: Means): Search<Finding> {
  const rest = withoutRefusedTurn(session);
  const mayBeOlder = session.lastReason === 'refusal' && rest.length > 0;
  if (!mayBeOlder || !(yield probeWith([...rest, userText(PROBE_TEXT)]))) return { cause: 'unknown' };
  return yield* new Bisection(session, means, { isNamed: () => false, changes: [], mayBeSize: false }).run();
}

/** A tool stays withdrawn when the message that withdrew it has to go. */
function keepingRemovals(session: Session, edit: HistoryEdit): HistoryEdit {
  const before = new Set(indexOf(session.messages).removedTools);
  const after = indexOf(applyEntries(session, [{ type: 'edited', edit }]).messages).removedTools;
  const removedTools = [...before.difference(after)];
  return removedTools.length > 0 ? { ...edit, removedTools } : edit;
}

function toTrial(session: Session, { by, messages, request, changes }: Candidate, overhead: number): Mend {
  if (by === 'retry' && changes.length === 0) return { next: by, messages: messagesToSend(session) };
  const edit = keepingRemovals(session, editTo(session, messages, overhead, request));
  const edited = applyEntries(session, [{ type: 'edited', edit }]);
  return {
    next: by,
    edit,
    repairs: [...new Set(changes)],
    // The trivial history stands alone.
    messages: request.length === 0 && by === 'probe' ? edited.messages : messagesToSend(edited),
  };
}

/** A gateway or a platform may take no system message, or no change of tools, for a model that does. */
function withoutDirections(session: Session, overhead: number): Mend {
  const { message: _, ...direction } = session.direction ?? {};
  const edit = editTo(session, withoutSignedThinking(session.messages), overhead);
  const { messages } = applyEntries(session, [{ type: 'edited', edit }]);
  const repairs = [
    'The API took no system message, so changes of tools and instructions now go in the request, at the price of the cache.',
  ];
  return { next: 'retry', edit, messages, repairs, direction: { ...direction, via: 'refused' } };
}

/** An error that says this is about the directions. One that merely mentions a system prompt or a beta may be. */
const NAMES_DIRECTIONS =
  /role\b.{0,60}\bsystem|\bsystem\W{1,3}(role|message)|tool_(addition|removal|definition)|mid-conversation|inline-tools/i;
const HINTS_AT_DIRECTIONS = /system|beta|role/i;

/**
 * The retries that come before the search, where the directions may be at fault. Giving them up is for good, so unless the
 * error names them, the same request goes first, then one that lacks only the thinking, which would go with them.
 */
function directionTrials(session: Session, { kind, message: error }: Failure, overhead: number): Mend[] {
  const { direction, messages } = session;
  if (direction?.via !== 'history' || kind !== 'rejected') return [];
  if (NAMES_DIRECTIONS.test(error)) return [withoutDirections(session, overhead)];
  if (!direction.message && !HINTS_AT_DIRECTIONS.test(error)) return [];
  const retry = (next: readonly Message[], changes: string[]): Mend =>
    toTrial(session, { by: 'retry', messages: next, request: requestOf(session), changes }, overhead);
  const hasThinking = blocksOf(messages).some(isSignedThinking);
  return [
    retry(messages, []),
    ...(hasThinking
      ? [retry(withoutSignedThinking(messages), ['Removed earlier thinking, which the API refused.'])]
      : []),
    withoutDirections(session, overhead),
  ];
}

/** The size that fits is remembered as the window, unless it is too small to be one. */
function toCompaction(session: Session, share: number, overhead: number): Mend {
  const scale = scaleOf(session, overhead);
  // A gateway that reports far less than it was sent is not counting.
  const window = Math.floor((overhead + historyTokens(session.messages) * share) * (scale < 0.5 ? 1 : scale));
  return window > SMALL_TOKENS ? { next: 'compact', window } : { next: 'compact' };
}

/** What to do next about a refused request. The search is played again with the verdicts so far, so it needs no state. */
export function mendHistory({ session, failure, verdicts }: MendInput, overhead: number, toolset: Toolset): Mend {
  if (!failure) return { next: 'fail' };
  const isRefusal = failure.kind === 'refusal';
  const first = directionTrials(session, failure, overhead);
  const next = first[verdicts.length];
  if (next) return next;
  const isOffered: Means['isOffered'] = (call) => toolFor(toolset, call) !== undefined;
  const budget: Means = { left: MOST_TRIALS - Math.min(1, first.length), isOffered };
  const steps = isRefusal ? searchAfterRefusal(session, budget) : search(session, failure, budget);
  let step = steps.next();
  for (const verdict of verdicts.slice(first.length)) {
    budget.left -= 1;
    // A model that declines to answer was still sent a history that the API takes.
    step = steps.next(verdict?.kind === 'refusal' && !isRefusal ? undefined : verdict);
  }
  if (!step.done) return toTrial(session, step.value, overhead);
  const finding = step.value;
  if (isRefusal) return afterRefusal(session, overhead);
  if (finding.cause === 'size') return toCompaction(session, finding.share, overhead);
  if (finding.cause !== 'prompt') return { next: 'fail' };
  const rest = session.messages.filter((_, at) => !finding.at.includes(at));
  return failWithout(session, rest, overhead, PROMPT_REMOVED);
}
