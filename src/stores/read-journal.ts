import type { AgentEvent, AssistantEvent, ResultEvent, UserEvent } from '../../machines/contract/events.ts';
import type { Entry, ApprovalRequest, JournalEntry, QueuedPrompt } from '../../machines/journal/entries.ts';
import { type Mail, messagesOf } from '../../machines/journal/mail.ts';
import { moveEvent } from '../../machines/journal/moves.ts';
import { editIn, openRequests } from '../../machines/journal/round.ts';
import { applyEntries } from '../../machines/journal/fold.ts';
import { EMPTY_SESSION, hasUnfinishedWork, type Session } from '../../machines/journal/session.ts';
import { type Block, blocksOf, type Message, textOf } from '../../machines/messages/messages.ts';
import { addSpend } from '../../machines/messages/usage.ts';
import type { JournalRecord } from './store.ts';
import { entriesIn } from './stretches.ts';
import { emptyResult } from '../../machines/contract/empty-result.ts';

/** A run as the journal has it, however many actors took part. */
export interface StoredRun {
  /** The prompt that began it. A run that `continue` began has none, and gets a random id. */
  prompt?: QueuedPrompt | undefined;
  /** Its messages, replies, requests and late outcomes in the order in which they were stored, and a `result` for each actor's end. */
  events: AgentEvent[];
  /** The uuids of the blocks that a review retracted. They have left `events`. */
  retracted: string[];
  /** The totals so far. Its `output` is the answer's JSON, before any transform of the schema. */
  result: ResultEvent;
  hasEnded: boolean;
}

export interface Journal {
  session: Session;
  /** The history that the session began with. It was never announced, so a message's place names it. */
  seed: { uuid: string; message: Message }[];
  runs: StoredRun[];
  pendingApprovals: ApprovalRequest[];
  /** The calls of the host's own tools that wait for `respond`. */
  pendingRequests: ApprovalRequest[];
  /** The prompts that were taken back while they waited. */
  withdrawn: QueuedPrompt[];
  /** The messages that rewinds have taken out of `runs`. */
  rewound: (AssistantEvent | UserEvent)[];
}

/** What has been stored for a later entry to deliver, by uuid. */
interface Waiting {
  prompts: Map<string, QueuedPrompt>;
  mail: Map<string, Mail>;
}

function noteWaiting({ prompts, mail }: Waiting, entry: JournalEntry): void {
  if (entry.type === 'queued') prompts.set(entry.prompt.uuid, entry.prompt);
  if (entry.type === 'posted') mail.set(entry.mail.uuid, entry.mail);
  if (entry.type !== 'checkpoint') return;
  for (const prompt of entry.session.queue ?? []) prompts.set(prompt.uuid, prompt);
  for (const item of entry.session.mail ?? []) mail.set(item.uuid, item);
}

function eventsOf(entry: JournalEntry, result: ResultEvent, waiting: Waiting): AgentEvent[] {
  const { runId } = result;
  const user = (uuid: string, content: Block[]) =>
    ({ type: 'user', runId, uuid, message: { role: 'user', content } }) as const;
  switch (entry.type) {
    case 'delivered':
      return [user(entry.uuid, waiting.prompts.get(entry.uuid)?.content ?? [])];
    case 'noted':
      return [{ ...user(entry.uuid, [{ type: 'text', text: entry.text }]), synthetic: true }];
    case 'relayed': {
      const mail = waiting.mail.get(entry.uuid);
      if (!mail) return [];
      if ('outcome' in mail) return [{ type: 'late_outcome', runId, uuid: mail.uuid, ...mail.outcome }];
      return [{ ...user(mail.uuid, blocksOf(messagesOf(mail))), synthetic: true }];
    }
    case 'settled':
      return [user(entry.uuid, [entry.result])];
    case 'replied': {
      const { content, uuids, model, stopReason, id = uuids[0] ?? '' } = entry;
      const head = { id, model, role: 'assistant' } as const;
      const blocks = content.map((block, at): AgentEvent => {
        return { type: 'assistant', runId, uuid: uuids[at] ?? '', message: { ...head, content: [block] } };
      });
      return [...blocks, { type: 'reply', runId, model, stopReason, usage: {} }];
    }
    case 'asked': {
      const { kind, ...request } = entry.request;
      return [{ ...request, type: kind ? 'tool_request' : 'approval_request', runId }];
    }
    case 'answered': {
      const { toolUseId, kind, answer } = entry;
      if (kind) return [{ type: 'tool_request_resolved', runId, toolUseId, outcome: 'answered' }];
      const outcome = answer.approved ? 'approved' : 'denied';
      return [{ type: 'approval_resolved', runId, toolUseId, outcome, ...editIn(answer) }];
    }
    case 'ended': {
      const { work, reason = work === 'done' ? 'completed' : 'aborted_streaming', error, output } = entry;
      return [{ ...result, reason, ...(error && { error }), ...(output !== undefined && { output }) }];
    }
    default:
      return [];
  }
}

/** An answer may have been given in an earlier run than the review that retracts it. */
function retract(runs: readonly StoredRun[], uuids: readonly string[]): void {
  for (const uuid of uuids) {
    const isBlock = (event: AgentEvent): boolean => event.type === 'assistant' && event.uuid === uuid;
    const run = runs.findLast(({ events }) => events.some(isBlock));
    run?.events.splice(run.events.findLastIndex(isBlock), 1);
    run?.retracted.push(uuid);
  }
}

const messagesIn = (events: readonly AgentEvent[]): (AssistantEvent | UserEvent)[] =>
  events.filter((event) => event.type === 'assistant' || event.type === 'user');

/** Takes a prompt, and all that followed it, out of the runs. It gives their messages, or nothing if there is no such prompt. */
export function cutAt(runs: StoredRun[], uuid: string): (AssistantEvent | UserEvent)[] | undefined {
  const isPrompt = (event: AgentEvent): boolean => event.type === 'user' && event.uuid === uuid;
  const at = runs.findLastIndex(({ events }) => events.some(isPrompt));
  const run = runs[at];
  if (!run) return undefined;
  const own = run.events.splice(run.events.findLastIndex(isPrompt));
  const later = runs.splice(at + 1).flatMap(({ events }) => events);
  // A prompt that steered leaves the beginning of its run.
  if (run.prompt?.uuid === uuid) runs.pop();
  else Object.assign(run, { hasEnded: true, result: { ...run.result, reason: 'aborted_streaming', text: '' } });
  return messagesIn([...own, ...later]);
}

/** A move can come between runs, and begins none. */
function addMove(run: StoredRun | undefined, entry: Entry<'moved'>): void {
  run?.events.push(moveEvent(entry, run.hasEnded ? '' : run.result.runId));
}

const RUN_ENTRIES: JournalEntry['type'][] = [
  'delivered',
  'noted',
  'relayed',
  'replied',
  'asked',
  'answered',
  'settled',
  'spent',
  'returned',
  'ended',
];

function runsOf(entries: readonly JournalEntry[]): Pick<Journal, 'runs' | 'rewound'> {
  const runs: StoredRun[] = [];
  const rewound: Journal['rewound'][] = [];
  const waiting: Waiting = { prompts: new Map(), mail: new Map() };
  let startsTurn = true;
  for (const entry of entries) {
    noteWaiting(waiting, entry);
    if (entry.type === 'moved') addMove(runs.at(-1), entry);
    // Where only the end of a journal is read, the prompt may lie before all of it.
    if (entry.type === 'rewound')
      rewound.push(cutAt(runs, entry.before) ?? messagesIn(runs.splice(0).flatMap(({ events }) => events)));
    if (!RUN_ENTRIES.includes(entry.type)) continue;
    const promptedId = entry.type === 'delivered' && !entry.steered ? entry.uuid : undefined;
    let run = runs.at(-1);
    if (!run || run.hasEnded || promptedId !== undefined) {
      if (run) run.hasEnded = true;
      run = { events: [], retracted: [], result: emptyResult(promptedId ?? crypto.randomUUID()), hasEnded: false };
      if (promptedId !== undefined) run.prompt = waiting.prompts.get(promptedId);
      runs.push(run);
    }
    const { result } = run;
    const events = eventsOf(entry, result, waiting);
    run.events.push(...events);
    if (entry.type === 'spent') result.usage = addSpend(result.usage, entry.spend);
    if (entry.type === 'ended' && entry.work !== 'open') Object.assign(run, { hasEnded: true, result: events[0] });
    if (entry.type === 'returned' && entry.retracted.length > 0) {
      retract(runs, entry.retracted);
      result.text = '';
    }
    if (entry.type === 'replied') {
      result.text = textOf(entry.content);
      // Only results that go back to the model begin a new turn.
      if (result.turnCount === 0 || startsTurn) result.turnCount += 1;
    }
    if (entry.type === 'replied' || entry.type === 'settled') startsTurn = entry.type === 'settled';
  }
  return { runs, rewound: rewound.flat() };
}

/** The history that an entry begins a session with. */
export function seedIn(entry: JournalEntry): Message[] {
  if (entry.type === 'seeded') return entry.messages;
  return entry.type === 'checkpoint' && entry.previous === undefined ? (entry.session.messages ?? []) : [];
}

export function readJournal(entries: readonly JournalEntry[]): Journal {
  const session = applyEntries(EMPTY_SESSION, entries);
  const { runs, rewound } = runsOf(entries);
  const last = runs.at(-1);
  // The actor died between its last reply and the entry that ends the run.
  if (last && session.work === 'open' && !hasUnfinishedWork(session)) {
    last.hasEnded = true;
    last.result = { ...last.result, reason: 'completed' };
  }
  const seed = entries.flatMap(seedIn).map((message, at) => ({ uuid: `seed-${at}`, message }));
  const takenBack = new Set(entries.flatMap((entry) => (entry.type === 'withdrawn' ? entry.uuid : [])));
  const withdrawn = entries.flatMap((entry) =>
    entry.type === 'queued' && takenBack.has(entry.prompt.uuid) ? entry.prompt : [],
  );
  const requests = openRequests(session.round);
  const pendingApprovals = requests.filter(({ kind }) => !kind);
  return {
    session,
    seed,
    runs,
    pendingApprovals,
    pendingRequests: requests.filter(({ kind }) => kind),
    withdrawn,
    rewound,
  };
}

/** Of records that begin at a checkpoint, the first run may lack its beginning, and then has no `prompt`. */
export const journalOf = (records: readonly JournalRecord[]): Journal => readJournal(entriesIn(records));
