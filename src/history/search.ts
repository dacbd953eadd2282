import { MOST_TRIALS, PROBE_TEXT } from '../../machines/agent/diagnosis.ts';
import type { Failure } from '../../machines/contract/failure.ts';
import type { Session } from '../../machines/journal/session.ts';
import { isPausedReply, type Message, saysSomething, userText } from '../../machines/messages/messages.ts';
import { requestOf } from './edit.ts';
import { historyTokens } from './estimate.ts';
import { filler, padded } from './filler.ts';
import { afresh, type IsOffered, without } from './removal.ts';
import { note } from './rounds.ts';
import { namedBy, shortcut } from './shortcuts.ts';
import { describeRemoval, type IsNamed, ODDS, type Suspect, suspectsIn } from './suspects.ts';

/** A history to try: with a `probe`, whose reply is thrown away, or with a `retry`, which goes on if it is accepted. */
export interface Candidate {
  by: 'probe' | 'retry';
  messages: readonly Message[];
  /** The latest request, as it stands in `messages`. */
  request: readonly Message[];
  changes: string[];
}

export type Finding =
  | { cause: 'settings' | 'unknown' }
  /** `share` of the history's size fits. */
  | { cause: 'size'; share: number }
  | { cause: 'prompt'; at: number[] };

/** It is given the failure of each candidate that was refused, and is not resumed after a retry that was accepted. */
export type Search<T> = Generator<Candidate, T, Failure | undefined>;

export interface Means {
  /** The requests that may still be made. The caller counts them down. */
  left: number;
  isOffered: IsOffered;
}

const MOST_SHORTCUTS = 3;
/** No model's window is smaller. */
export const SMALL_TOKENS = 1_500;
/** Nor is any limit on the number of messages. */
const FEW_MESSAGES = 40;
/** A history has mostly just outgrown the window. If not, each size that is tried is this much of the one before. */
const FIRST_SHARE = 0.85;
const NEXT_SHARE = 0.45;
/** An error that has come less often may have had nothing to do with the request. */
const CONVINCING_REFUSALS = 3;
/** How many suspects before a culprit are taken to be likely to repeat it. */
const NEIGHBOURS = 2;
const MANY_SUSPECTS = 12;

const GO_ON = note('Your last reply was cut short. Go on from where it ends.');

export const probeWith = (messages: readonly Message[]): Candidate => ({
  by: 'probe',
  messages,
  request: [],
  changes: [],
});

const TRIVIAL = probeWith([userText(PROBE_TEXT)]);

/** The cut between `from` and `to` that has this share of the odds before it. */
function cutAt(share: number, weights: readonly number[], from: number, to: number): number {
  let odds = weights.slice(from, to).reduce((sum, weight) => sum + weight) * share;
  let at = from;
  do odds -= weights[at++] ?? 0;
  while (at < to - 1 && odds >= (weights[at] ?? 0) / 2);
  return at;
}

/** The retries to keep requests for: without what is found, without more if that fails, and unchanged if in doubt. */
const reserveAfter = (refusals: number): number => (refusals < CONVINCING_REFUSALS ? 3 : 2);

/** How many suspects the requests that are left can tell apart. */
function reach(left: number, refusals: number, mayBeSize: boolean): number {
  if (mayBeSize && refusals >= CONVINCING_REFUSALS) return reach(left - 1, refusals, false);
  if (left <= reserveAfter(refusals)) return 1;
  return reach(left - 1, refusals, false) + reach(left - 1, refusals + 1, mayBeSize);
}

/** If the probes cannot tell all suspects apart, half of the weight goes by the odds of their kind. */
function weigh(suspects: readonly Suspect[], room: number): number[] {
  const byKind = Map.groupBy(suspects, ({ kind }) => kind);
  const odds = byKind.keys().reduce((sum, kind) => sum + ODDS[kind], 0) || 1;
  const share = suspects.length > room ? suspects.length / odds : 0;
  return suspects.map(
    ({ kind, halves }) => (halves?.length ?? 1) + (share * ODDS[kind]) / (byKind.get(kind)?.length ?? 1),
  );
}

const isPrompt = ({ kind }: Suspect): boolean => kind === 'prompt';
const isStanding = ({ kind }: Suspect): boolean => kind === 'standing';

/** The search among the parts of a history, once the settings are known to be accepted. */
export class Bisection {
  readonly #session: Session;
  readonly #means: Means;
  readonly #changes: readonly string[];
  /** What has been found, and was not enough. */
  readonly #culprits: Suspect[] = [];
  /** The other suspects. The history is refused without the first `#cleared` of them. */
  #pool: Suspect[];
  #cleared = 0;
  /** The API has accepted the history without the culprits and the whole pool. */
  #isProven = false;
  #refusals = 1;
  /** While this holds, probes are padded to the size of the history, so that one that is accepted rules the size out. */
  #mayBeSize: boolean;

  constructor(session: Session, means: Means, known: { isNamed: IsNamed; changes: string[]; mayBeSize: boolean }) {
    this.#session = session;
    this.#means = means;
    this.#changes = known.changes;
    this.#pool = suspectsIn(session, known.isNamed);
    this.#mayBeSize = known.mayBeSize;
  }

  *run(): Search<Finding> {
    const means = this.#means;
    do {
      const size = yield* this.#narrow();
      if (size) return size;
      if (this.#refusals < CONVINCING_REFUSALS && means.left > 1) yield* this.#retry([]);
      const found = this.#found();
      const prompt = found.every(isPrompt) && (yield* this.#blame(found));
      if (prompt) return prompt;
      yield* this.#retryWithout(found);
      this.#culprits.push(...found);
      // What is left is searched from the culprit outwards.
      this.#pool = this.#pool.filter((suspect) => !found.includes(suspect) && !isStanding(suspect)).reverse();
      this.#cleared = 0;
    } while (this.#pool.length > 0 && means.left > (this.#isProven ? 0 : 1));

    const prompt = this.#isProven && (yield* this.#blame(this.#culprits.filter(isPrompt)));
    if (prompt) return prompt;
    if (means.left > 0 && this.#session.messages.length > this.#session.request.length) {
      const changes = ['Removed all but the latest request and the system messages, as the API accepted no less.'];
      yield { by: 'retry', messages: afresh(this.#session), request: requestOf(this.#session), changes };
    }
    return { cause: 'unknown' };
  }

  /** The last request takes all that is known to be enough. If that is a lot, the one before it takes a neighbour along. */
  #found(): Suspect[] {
    const { left } = this.#means;
    const takesNeighbour = left === 2 && this.#cleared > MANY_SUSPECTS;
    return this.#pool.slice(left > 1 ? this.#cleared - (takesNeighbour ? 1 : 0) : 0);
  }

  /** Halves the pool for the shortest run of it without which the history is accepted. Its end is at fault. */
  *#narrow(): Search<Finding | undefined> {
    const all = this.#pool;
    const weights = weigh(all, reach(this.#means.left, this.#refusals, this.#mayBeSize));
    let [start, from, to] = [0, 0, all.length];
    while (to - from > 1 && this.#means.left > reserveAfter(this.#refusals) - (this.#isSure ? 1 : 0)) {
      const cut = this.#cut(all, weights, from, to);
      // The last probes put back all but the neighbours, so that less is lost if there is a second culprit among those.
      const first = this.#isProven && this.#means.left <= 5 ? Math.max(start, from - NEIGHBOURS) : start;
      if (yield* this.#probe(all.slice(first, cut))) from = cut;
      else [start, to, this.#isProven] = [first, cut, true];
      this.#pool = all.slice(start, to);
      this.#cleared = from - start;
      if (this.#mayBeSize && this.#refusals >= CONVINCING_REFUSALS) {
        const size = yield* this.#testSize();
        if (size) return size;
      }
    }
    return this.#mayBeSize ? yield* this.#testSize() : undefined;
  }

  /** The API has accepted the history without just what is still suspected, so one retry is enough. */
  get #isSure(): boolean {
    return this.#isProven && this.#cleared === 0;
  }

  #cut(all: readonly Suspect[], weights: readonly number[], from: number, to: number): number {
    const isInside = (at: number): boolean => from < at && at < to;
    const likeliest = this.#culprits.length > 0 ? NEIGHBOURS : all.filter(({ kind }) => kind === 'named').length;
    if (isInside(likeliest)) return likeliest;
    const left = this.#means.left - 1;
    const ifAccepted = reach(left, this.#refusals, false);
    const cut = cutAt(ifAccepted / (ifAccepted + reach(left, this.#refusals + 1, this.#mayBeSize)), weights, from, to);
    const standing = all.findIndex(isStanding);
    return isInside(standing) && (cut > standing || this.#means.left <= 3) ? standing : cut;
  }

  /** Whether the history is still refused without these. */
  *#probe(removed: readonly Suspect[]): Search<boolean> {
    const { messages } = this.#candidate('probe', [...this.#culprits, ...removed]);
    const wasPadded = this.#mayBeSize;
    const failure = yield probeWith(wasPadded ? padded(messages, this.#session.messages) : messages);
    // A server that says so when a prompt is too long had another reason.
    if (!failure || failure.kind === 'prompt_too_long') this.#mayBeSize = false;
    if (wasPadded && failure?.kind === 'prompt_too_long') return yield* this.#probe(removed);
    if (failure) this.#refusals += 1;
    return failure !== undefined;
  }

  /** The size is at fault if harmless words of that size are refused, and fewer of them are then accepted. */
  *#testSize(): Search<Finding | undefined> {
    const { messages } = this.#session;
    this.#mayBeSize = false;
    if (this.#means.left < 3) return undefined;
    const failure = yield probeWith(filler(messages, 1));
    if (!failure || failure.kind === 'prompt_too_long') return undefined;
    let [fits, tooLarge] = [0, 1];
    while (this.#means.left > 1 && tooLarge - fits > 0.2 * tooLarge) {
      const share = fits > 0 ? (fits + tooLarge) / 2 : tooLarge === 1 ? FIRST_SHARE : tooLarge * NEXT_SHARE;
      if (yield probeWith(filler(messages, share))) tooLarge = share;
      else fits = share;
    }
    if (fits === 0 && (yield TRIVIAL)) return { cause: 'settings' };
    return { cause: 'size', share: fits || tooLarge * NEXT_SHARE };
  }

  /** Prompts are at fault only if the API accepts the history that lacks nothing else. */
  *#blame(prompts: readonly Suspect[]): Search<Finding | undefined> {
    if (prompts.length === 0) return undefined;
    const isKnown = this.#isProven && this.#culprits.length === 0 && this.#pool.length === prompts.length;
    if (!isKnown && (this.#means.left === 0 || (yield this.#candidate('probe', prompts)))) return undefined;
    return { cause: 'prompt', at: prompts.flatMap(({ places }) => places.map(([at = 0]) => at)) };
  }

  /** With requests to spare, a call or its result is tried before both. */
  *#retryWithout(found: readonly Suspect[]): Search<void> {
    const needed = this.#isSure ? 1 : 2;
    for (const half of (found.length === 1 && found[0]?.halves) || []) {
      if (this.#means.left > needed) yield* this.#retry([half]);
    }
    const isOnlyStanding = this.#pool.slice(this.#cleared).every(isStanding);
    const gone = found.filter((suspect) => !isPrompt(suspect) && (isOnlyStanding || !isStanding(suspect)));
    if (gone.length > 0 && this.#means.left > 0) yield* this.#retry(gone);
  }

  *#retry(removed: readonly Suspect[]): Search<void> {
    yield this.#candidate('retry', [...this.#culprits.filter((suspect) => !isPrompt(suspect)), ...removed]);
    this.#refusals = CONVINCING_REFUSALS;
  }

  #candidate(by: Candidate['by'], removed: readonly Suspect[]): Candidate {
    const before = this.#session;
    const messages = without(before.messages, removed, this.#means.isOffered);
    const request = before.request.flatMap((at) => messages[at] ?? []);
    // A reply can be the last message only while it is paused.
    const last = messages.findLast((message) => message.role !== 'system' && saysSomething(message));
    if (last?.role === 'assistant' && !isPausedReply(last)) messages.push(GO_ON);
    return { by, messages, request, changes: [...this.#changes, ...removed.map(describeRemoval)] };
  }
}

/** Looks for the lightest edit with which the API takes a history that it has refused. */
export function* search(session: Session, first: Failure, means: Means): Search<Finding> {
  let failure = first;
  let isMisleading = false;
  const changes: string[] = [];
  while (means.left > MOST_TRIALS - MOST_SHORTCUTS) {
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
  if (yield TRIVIAL) return { cause: 'settings' };
  const isNamed = isMisleading ? () => false : namedBy(failure);
  const isLarge = historyTokens(session.messages) > SMALL_TOKENS || session.messages.length > FEW_MESSAGES;
  const mayBeSize = isLarge && failure.kind === 'rejected' && !failure.paths;
  return yield* new Bisection(session, means, { isNamed, changes, mayBeSize }).run();
}
