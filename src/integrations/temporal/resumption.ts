import type { AgentCommand, JournalEntry, JournalRecord, ResultReason, SessionStore } from '../../index.ts';
import { hasData, hasUnfinishedWork, type Session } from '../../integration.ts';
import type { Letter, Mail } from '../postgres/inbox.ts';
import { isTracked } from './repeats.ts';

const goesAlone = (letter: Letter): boolean => letter.command.type === 'continue' || isTracked(letter);

/**
 * The letters that are delivered together. A dead worker's last group is delivered again, so it must mean the same a
 * second time. `abort` means something else to a later run, so nothing follows it. `withdraw` frees a prompt's id, so
 * the two are kept apart. A `continue` cannot be repeated safely, and goes alone. So does a tracked command, which
 * the actor may hold back. An answer with data takes effect only once it has been checked, so nothing follows it either.
 */
export function nextGroup(letters: readonly Letter[]): Letter[] {
  const seen = new Set<AgentCommand['type']>();
  const end = letters.findIndex((letter, at) => {
    const before = letters[at - 1];
    const endsGroup = before && (before.command.type === 'abort' || goesAlone(before) || hasData(before.command));
    if (endsGroup || (before && goesAlone(letter))) return true;
    seen.add(letter.command.type);
    return seen.has('prompt') && seen.has('withdraw');
  });
  return letters.slice(0, end < 0 ? letters.length : end);
}

export const endsWith = (group: readonly Letter[], type: 'abort' | 'continue'): boolean =>
  group.at(-1)?.command.type === type;

const CONTINUE: AgentCommand = { type: 'continue' };
const FAILURES: ResultReason[] = ['error', 'refusal', 'prompt_too_long', 'max_output_tokens'];

const endsRun = (entry: JournalEntry): boolean => entry.type === 'ended' && entry.work !== 'open';

const isEdgeOfRun = (entry: JournalEntry): boolean => endsRun(entry) || (entry.type === 'delivered' && !entry.steered);

/** The end of a journal, from position `from`. */
export interface Tail {
  from: number;
  records: readonly JournalRecord[];
}

const FIRST_READ = 16;

/** Reads back to `busyFrom`, and to where the last run began or ended. */
export async function readTail(store: SessionStore, sessionId: string, { length, busyFrom }: Mail): Promise<Tail> {
  for (let count = FIRST_READ; ; count *= 4) {
    const from = Math.max(0, Math.min(length - count, busyFrom ?? length));
    const records = await store.load(sessionId, from);
    if (from === 0 || records.some(({ entries }) => entries.some(isEdgeOfRun))) return { from, records };
  }
}

/** An interrupt that was already waiting when the run began was meant for the run before. */
function wasInterrupted(entries: readonly JournalEntry[]): boolean {
  const edge = entries.findLastIndex(isEdgeOfRun);
  return entries.slice(edge + 1).some((entry) => entry.type === 'queued' && entry.prompt.delivery === 'interrupt');
}

/**
 * The commands that put a restored actor where the last one was, before it gets `group`. `busyFrom` is a position in
 * the journal, and `null` if the last worker left the session at rest.
 */
export function resumption(
  session: Session,
  group: readonly Letter[],
  { from, records }: Tail,
  busyFrom: number | null,
): AgentCommand[] {
  const { queue, work } = session;
  const entries = records.flatMap((record) => record.entries);
  if (work === 'open' && hasUnfinishedWork(session)) {
    return wasInterrupted(entries) ? [CONTINUE, { type: 'abort', reason: 'interrupt' }] : [CONTINUE];
  }
  // A cancelled or failed run that the host continued is stored as such until its next reply.
  const hasEnded = busyFrom === null || records.slice(busyFrom - from).some((record) => record.entries.some(endsRun));
  if (queue.length === 0) return hasEnded ? [] : [CONTINUE];
  // The prompts behind a run that failed, or that the abort was meant for, are held until a new one comes.
  const last = entries.findLast(({ type }) => type === 'ended' || type === 'queued' || type === 'delivered');
  const isBehindFailure = hasEnded && last?.type === 'ended' && FAILURES.includes(last.reason ?? 'completed');
  if (isBehindFailure || endsWith(group, 'abort')) return [];
  const isQueued = ({ command }: Letter): boolean =>
    command.type === 'prompt' && queue.some(({ uuid }) => uuid === command.uuid);
  return busyFrom !== null || group.some(isQueued) ? [CONTINUE] : [];
}
