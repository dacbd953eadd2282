import { MOST_TRIALS, PROBE_TEXT } from '../../machines/agent/diagnosis.ts';
import type { Failure } from '../../machines/contract/failure.ts';
import type { Session } from '../../machines/journal/session.ts';
import { blocksOf, isToolUse, type Message, userText } from '../../machines/messages/messages.ts';
import { requestOf } from './edit.ts';
import { historyTokens } from './estimate.ts';
import { note, startOfUnsent } from './rounds.ts';
import { namedBy, shortcut } from './shortcuts.ts';
import { describeRemoval, type IsNamed, ODDS, type Suspect, suspectsIn, takesToolAway, without } from './suspects.ts';

/** A history to try: with a `probe`, whose reply is thrown away, or with a `retry`, which goes on if it is accepted. */
export interface Candidate {
  by: 'probe' | 'retry';
  messages: readonly Message[];
  /** The latest request, as it stands in `messages`. */
  request: readonly Message[];
  changes: string[];
}

export type Finding = { cause: 'settings' | 'size' | 'unknown' } | { cause: 'prompt'; at: number[] };

/** It is given the failure of each candidate that was refused, and is not resumed after a retry that was accepted. */
type Search<T> = Generator<Candidate, T, Failure | undefined>;

const MOST_SHORTCUTS = 3;
/** No model's window is smaller. */
const SMALL_TOKENS = 1_500;

/** The cut between `from` and `to` that best halves the odds. */
function middle(weights: readonly number[], from: number, to: number): number {
  let half = weights.slice(from, to).reduce((sum, weight) => sum + weight) / 2;
  let at = from;
  do half -= weights[at++] ?? 0;
  while (at < to - 1 && half >= (weights[at] ?? 0) / 2);
  return at;
}

/** If the probes cannot tell all suspects apart, half of the weight goes by the odds of their kind. */
function weigh(suspects: readonly Suspect[], probes: number): number[] {
  const byKind = Map.groupBy(suspects, ({ kind }) => kind);
  const odds = byKind.keys().reduce((sum, kind) => sum + ODDS[kind], 0);
  const share = suspects.length > 2 ** probes ? suspects.length / odds : 0;
  return suspects.map(({ kind }) => 1 + (share * ODDS[kind]) / (byKind.get(kind)?.length ?? 1));
}

const sharesBlock = (a: Suspect, b: Suspect): boolean => a.place[0] === b.place[0] && a.place[1] === b.place[1];

/** The last resort. The model is still told what has run for this request, so that it does not run it again. */
function afresh(session: Session): Candidate {
  const request = requestOf(session);
  const calls = blocksOf(session.messages.slice(session.request[0])).filter(isToolUse);
  const names = [...new Set(calls.map(({ name }) => name.slice(0, 64)))].join(', ');
  const ran =
    names && ` Calls to ${names} were made for the request below. Check what they changed before you repeat one.`;
  const messages = [note(`The API refused the conversation so far, so it was removed.${ran}`), ...request];
  const removals = blocksOf(session.messages).filter(takesToolAway);
  if (removals.length > 0) messages.push({ role: 'system', content: removals });
  return {
    by: 'retry',
    messages,
    request,
    changes: ['Removed all but the latest request, as the API accepted no less.'],
  };
}

/** Halves the suspects for the shortest run of them without which the history is accepted. Its end is at fault. */
function* bisect(session: Session, isNamed: IsNamed, changes: string[], budget: { left: number }): Search<Finding> {
  const all = suspectsIn(session, isNamed);
  const mayBeSize = historyTokens(session.messages) > SMALL_TOKENS;
  const weights = weigh(all, budget.left - (mayBeSize ? 3 : 2));
  const candidate = (by: Candidate['by'], removed: readonly Suspect[]): Candidate => {
    const gone = removed.filter(({ isPrompt }) => by === 'probe' || !isPrompt);
    const messages = without(session.messages, gone);
    const request = session.request.flatMap((at) => messages[at] ?? []);
    return { by, messages, request, changes: [...changes, ...gone.map(describeRemoval)] };
  };

  const named = all.filter(({ kind }) => kind === 'named').length;
  const culprits: Suspect[] = [];
  let accepted = all.length;
  let hasAccepted = false;
  do {
    // The history is refused without the first `refused` suspects, and accepted without the first `accepted`.
    let refused = 0;
    while (accepted - refused > 1 && budget.left > 2) {
      const cut = refused < named && named < accepted ? named : middle(weights, refused, accepted);
      if (yield candidate('probe', [...culprits, ...all.slice(0, cut)])) refused = cut;
      else [accepted, hasAccepted] = [cut, true];
    }
    const isFirst = culprits.length === 0;
    const found = all.slice(budget.left > 1 ? refused : 0, accepted);
    // So far the error has come only once, and may have had nothing to do with the request.
    if (isFirst && refused === 0) yield candidate('retry', []);
    // If what was found is accepted without the rest, only the size can be at fault. Thinking cannot stay without the rest.
    const mayStay = found.every(({ kind }) => kind !== 'thinking' && kind !== 'named');
    if (isFirst && hasAccepted && mayBeSize && mayStay && budget.left > (refused > 0 ? 2 : 1)) {
      const rest = all.filter((suspect) => !found.some((culprit) => sharesBlock(culprit, suspect)));
      if (!(yield candidate('probe', rest))) return { cause: 'size' };
    }
    if (found.length > 0 && found.every(({ isPrompt }) => isPrompt)) {
      return { cause: 'prompt', at: found.map(({ place: [at = 0] }) => at) };
    }
    culprits.push(...found);
    accepted -= found.length;
    yield candidate('retry', culprits);
  } while (accepted > 0 && budget.left > (hasAccepted ? 0 : 2));

  if (budget.left > 0 && session.messages.length > session.request.length) yield afresh(session);
  const at = session.request.filter((index) => index >= startOfUnsent(session.messages));
  return at.length > 0 ? { cause: 'prompt', at } : { cause: 'unknown' };
}

/** Looks for the lightest edit with which the API takes a history that it has refused. The caller counts `budget` down. */
export function* search(session: Session, first: Failure, budget: { left: number }): Search<Finding> {
  let failure = first;
  let isMisleading = false;
  const changes: string[] = [];
  while (budget.left > MOST_TRIALS - MOST_SHORTCUTS) {
    const short = shortcut(session.messages, failure);
    if (!short) break;
    const { messages } = short;
    // Only the removal of thinking moves messages, and it changes no prompt.
    const isShifted = messages.length < session.messages.length;
    const request = isShifted ? requestOf(session) : session.request.flatMap((at) => messages[at] ?? []);
    const next = yield { by: 'retry', messages, request, changes: [...changes, short.change] };
    const isSameError = !next || (next.kind === failure.kind && String(next.paths) === String(failure.paths));
    // An edit that changed nothing about the error was not needed, unless the error is about a number of media.
    isMisleading = isSameError && !short.mayTakeMore;
    if (isMisleading) break;
    session = { ...session, messages, request: request.map((message) => messages.indexOf(message)) };
    failure = next ?? failure;
    changes.push(short.change);
  }
  if (yield { by: 'probe', messages: [userText(PROBE_TEXT)], request: [], changes: [] }) return { cause: 'settings' };
  return yield* bisect(session, isMisleading ? () => false : namedBy(failure), changes, budget);
}
