import type { AgentEvent, ResultEvent } from '../../machines/contract/events.ts';
import type { ApprovalRequest, JournalEntry, QueuedPrompt } from '../../machines/journal/entries.ts';
import { openRequests } from '../../machines/journal/round.ts';
import { applyEntries, EMPTY_SESSION, hasUnfinishedWork, type Session } from '../../machines/journal/session.ts';
import { type Block, type Message, textOf } from '../../machines/messages/messages.ts';
import { addSpend, NO_USAGE } from '../../machines/messages/usage.ts';
import type { SessionStore } from './store.ts';

/** A run as the journal has it, however many actors took part. */
export interface StoredRun {
  /** The prompt that began it. A run that `continue` began has none, and gets a random id. */
  prompt?: QueuedPrompt | undefined;
  /** Its messages, replies and approvals in the order in which they were stored, and a `result` for each actor's end. */
  events: AgentEvent[];
  /** The totals so far. The journal does not keep `output`. */
  result: ResultEvent;
  hasEnded: boolean;
}

export interface Journal {
  session: Session;
  /** The history that the session began with. It was never announced, so a message's place names it. */
  seed: { uuid: string; message: Message }[];
  runs: StoredRun[];
  pendingApprovals: ApprovalRequest[];
  /** The prompts that were taken back while they waited. */
  withdrawn: QueuedPrompt[];
}

/** The result of a run that was cut off before it had done anything. */
export const emptyResult = (runId: string): ResultEvent => ({
  type: 'result',
  runId,
  reason: 'aborted_streaming',
  text: '',
  usage: NO_USAGE,
  turnCount: 0,
});

function eventsOf(entry: JournalEntry, result: ResultEvent, prompt: QueuedPrompt | undefined): AgentEvent[] {
  const { runId } = result;
  const user = (uuid: string, content: Block[]) =>
    ({ type: 'user', runId, uuid, message: { role: 'user', content } }) as const;
  switch (entry.type) {
    case 'delivered':
      return [user(entry.uuid, prompt?.content ?? [])];
    case 'noted':
      return [{ ...user(entry.uuid, [{ type: 'text', text: entry.text }]), synthetic: true }];
    case 'settled':
      return [user(entry.uuid, [entry.result])];
    case 'replied': {
      const { content, uuids, model, stopReason } = entry;
      const head = { id: uuids[0] ?? '', model, role: 'assistant' } as const;
      const blocks = content.map((block, at): AgentEvent => {
        return { type: 'assistant', runId, uuid: uuids[at] ?? '', message: { ...head, content: [block] } };
      });
      return [...blocks, { type: 'reply', runId, model, stopReason, usage: {} }];
    }
    case 'asked':
      return [{ ...entry.request, type: 'approval_request', runId }];
    case 'answered': {
      const outcome = entry.answer.approved ? 'approved' : 'denied';
      return [{ type: 'approval_resolved', runId, toolUseId: entry.toolUseId, outcome }];
    }
    case 'ended': {
      const { work, reason = work === 'done' ? 'completed' : 'aborted_streaming', error } = entry;
      return [{ ...result, reason, ...(error && { error }) }];
    }
    default:
      return [];
  }
}

const RUN_ENTRIES = ['delivered', 'noted', 'replied', 'asked', 'answered', 'settled', 'spent', 'ended'];

function runsOf(entries: readonly JournalEntry[]): StoredRun[] {
  const runs: StoredRun[] = [];
  const prompts = new Map<string, QueuedPrompt>();
  let startsTurn = true;
  for (const entry of entries) {
    if (entry.type === 'queued') prompts.set(entry.prompt.uuid, entry.prompt);
    if (!RUN_ENTRIES.includes(entry.type)) continue;
    const prompt = entry.type === 'delivered' ? prompts.get(entry.uuid) : undefined;
    const promptedId = entry.type === 'delivered' && !entry.steered ? entry.uuid : undefined;
    let run = runs.at(-1);
    if (!run || run.hasEnded || promptedId !== undefined) {
      if (run) run.hasEnded = true;
      run = { events: [], result: emptyResult(promptedId ?? crypto.randomUUID()), hasEnded: false };
      if (promptedId !== undefined) run.prompt = prompt;
      runs.push(run);
    }
    const { result } = run;
    const events = eventsOf(entry, result, prompt);
    run.events.push(...events);
    if (entry.type === 'spent') result.usage = addSpend(result.usage, entry.spend);
    if (entry.type === 'ended' && entry.work !== 'open') Object.assign(run, { hasEnded: true, result: events[0] });
    if (entry.type === 'replied') {
      result.text = textOf(entry.content);
      // Only results that go back to the model begin a new turn.
      if (result.turnCount === 0 || startsTurn) result.turnCount += 1;
    }
    if (entry.type === 'replied' || entry.type === 'settled') startsTurn = entry.type === 'settled';
  }
  return runs;
}

export function readJournal(entries: readonly JournalEntry[]): Journal {
  const session = applyEntries(EMPTY_SESSION, entries);
  const runs = runsOf(entries);
  const last = runs.at(-1);
  // The actor died between its last reply and the entry that ends the run.
  if (last && session.work === 'open' && !hasUnfinishedWork(session)) {
    last.hasEnded = true;
    last.result = { ...last.result, reason: 'completed' };
  }
  const seeded = entries.flatMap((entry) => (entry.type === 'seeded' ? entry.messages : []));
  const seed = seeded.map((message, at) => ({ uuid: `seed-${at}`, message }));
  const takenBack = new Set(entries.flatMap((entry) => (entry.type === 'withdrawn' ? entry.uuid : [])));
  const withdrawn = entries.flatMap((entry) =>
    entry.type === 'queued' && takenBack.has(entry.prompt.uuid) ? entry.prompt : [],
  );
  return { session, seed, runs, pendingApprovals: openRequests(session.round), withdrawn };
}

export const entriesOf = async (store: Pick<SessionStore, 'load'>, sessionId: string): Promise<JournalEntry[]> =>
  (await store.load(sessionId)).flatMap(({ entries }) => entries);

/** Reads a session, without claiming it, as the events that its actors announced. An unknown session is empty. */
export const loadJournal = async (store: SessionStore, sessionId: string): Promise<Journal> =>
  readJournal(await entriesOf(store, sessionId));
