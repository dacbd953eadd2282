import { answerBlocksOf, withoutAnswer } from './answer.ts';
import { messagesOf } from './mail.ts';
import type { Entry, HistoryEdit, JournalEntry, QueuedPrompt } from './entries.ts';
import { isPausedReply, isSignedThinking, isToolUse, type Message, userText } from '../messages/messages.ts';
import { applyToRound, type RoundEntry } from './round.ts';
import { addSpend } from '../messages/usage.ts';
import { EMPTY_SESSION, isPrompt, NOTHING_USED, REWOUND_FIELDS, type Session } from './session.ts';

/** Beside the prompt that began a run, this many of the prompts that steered it are kept word for word. */
const STEERS_KEPT = 4;
const ENDINGS_KEPT = 100;

const editedHistory = (messages: readonly Message[], edit: Pick<HistoryEdit, 'parts'>): Message[] =>
  edit.parts.flatMap((part) => (Array.isArray(part) ? messages.slice(part[0], part[1]) : [part]));

/** The lists that grow with a session are copied once for each fold, however many entries it takes in. */
class Draft {
  readonly session: Session;
  readonly #base: Session;

  constructor(base: Session) {
    this.#base = base;
    this.session = { ...base };
  }

  addMessage(message: Message): number {
    if (this.session.messages === this.#base.messages) this.session.messages = [...this.#base.messages];
    return this.session.messages.push(message) - 1;
  }

  addPromptId(id: string): void {
    if (this.session.promptIds === this.#base.promptIds) this.session.promptIds = [...this.#base.promptIds];
    this.session.promptIds.push(id);
  }
}

function enqueue(draft: Draft, { prompt }: Entry<'queued'>): void {
  const { queue } = draft.session;
  const firstOrdinary = prompt.delivery === 'interrupt' ? queue.findIndex((p) => p.delivery !== 'interrupt') : -1;
  draft.session.queue = queue.toSpliced(firstOrdinary < 0 ? queue.length : firstOrdinary, 0, prompt);
  if (prompt.id !== undefined) draft.addPromptId(prompt.id);
}

function dequeue(session: Session, uuid: string): QueuedPrompt | undefined {
  const prompt = session.queue.find((queued) => queued.uuid === uuid);
  session.queue = session.queue.filter((queued) => queued !== prompt);
  return prompt;
}

/** The model never saw the prompt, so its id is free to be sent again. */
function withdraw(session: Session, { uuid }: Entry<'withdrawn'>): void {
  const id = dequeue(session, uuid)?.id;
  if (id !== undefined) session.promptIds = session.promptIds.filter((seen) => seen !== id);
}

function end(session: Session, { work, reason = 'completed', error, output }: Entry<'ended'>): void {
  const ids = session.latestPromptIds;
  session.work = work;
  session.lastReason = reason;
  session.lastError = error;
  session.lastOutput = output;
  if (work === 'done') session.proposal = undefined;
  if (work !== 'open') session.used = NOTHING_USED;
  if (ids.length === 0) return;
  const others = session.endings.filter(({ id }) => !ids.includes(id));
  const ending = { reason, ...(output !== undefined && { output }) };
  session.endings =
    reason === 'completed' && output === undefined
      ? others
      : [...others, ...ids.map((id) => ({ id, ...ending }))].slice(-ENDINGS_KEPT);
}

function addUserMessage(draft: Draft, message: Message): number {
  draft.session.stopReason = undefined;
  draft.session.work = 'open';
  draft.session.proposal = undefined;
  return draft.addMessage(message);
}

function deliver(draft: Draft, { uuid, steered }: Entry<'delivered'>): void {
  const { session } = draft;
  const prompt = dequeue(session, uuid);
  if (!prompt) return;
  const at = addUserMessage(draft, { role: 'user', content: prompt.content });
  if (!steered) session.used = NOTHING_USED;
  session.answer = [];
  const request = steered ? [...session.request, at] : [at];
  session.request = request.length > STEERS_KEPT + 1 ? request.toSpliced(1, 1) : request;
  session.latestPromptIds = (steered ? session.latestPromptIds : []).concat(prompt.id ?? []);
}

function post(session: Session, { mail, state }: Entry<'posted'>): void {
  session.mail = [...session.mail, mail];
  if (state !== undefined) session.state = state;
  if ('outcome' in mail)
    session.background = session.background.filter(({ toolUseId }) => toolUseId !== mail.outcome.toolUseId);
}

function relay(draft: Draft, { uuid }: Entry<'relayed'>): void {
  const { session } = draft;
  const mail = session.mail.find((item) => item.uuid === uuid);
  if (!mail) return;
  session.mail = session.mail.filter((item) => item !== mail);
  for (const message of messagesOf(mail)) addUserMessage(draft, message);
  if ('outcome' in mail) session.answer = [];
}

function sendBack(session: Session, { retracted }: Entry<'returned'>): void {
  if (retracted.length > 0) {
    session.messages = withoutAnswer(session.messages, retracted.length);
    session.size &&= { ...session.size, messages: Math.min(session.size.messages, session.messages.length) };
  }
  Object.assign(session, {
    answer: [],
    proposal: undefined,
    used: { ...session.used, reviews: session.used.reviews + 1 },
  });
}

function noteResult(session: Session, { result, state, background }: Entry<'settled'>): void {
  const name = background && session.round?.calls.find(({ call }) => call.id === result.tool_use_id)?.call.name;
  if (name) session.background = [...session.background, { toolUseId: result.tool_use_id, name }];
  if (state !== undefined) session.state = state;
}

function addReply(draft: Draft, entry: Entry<'replied'>): void {
  const { session } = draft;
  const { content, stopReason, tokens, container } = entry;
  if (content.length > 0 && session.direction?.message) {
    const { message, ...direction } = session.direction;
    draft.addMessage(message);
    session.direction = direction;
  }
  if (content.length > 0) draft.addMessage({ role: 'assistant', content });
  const calls = content.filter(isToolUse).map((call) => ({ call }));
  session.round = calls.length > 0 ? { calls, approvals: [] } : undefined;
  session.answer = calls.length > 0 ? [] : [...session.answer, ...answerBlocksOf(entry)];
  session.stopReason = stopReason;
  session.lastReason = 'completed';
  session.work = 'open';
  // Some gateways report one figure whatever they are sent. The estimate is better than that.
  if (tokens)
    session.size = tokens === session.reportedTokens ? undefined : { tokens, messages: session.messages.length };
  session.reportedTokens = tokens ?? 0;
  if (container) session.container = container;
}

function changeRound(draft: Draft, entry: RoundEntry): void {
  const { session } = draft;
  if (!session.round) return;
  if (entry.type === 'settled') noteResult(session, entry);
  session.round = applyToRound(session.round, entry);
  if (!session.round.calls.every(({ settled }) => settled)) return;
  draft.addMessage({ role: 'user', content: session.round.calls.flatMap(({ settled }) => settled?.result ?? []) });
  session.round = undefined;
  session.used = { ...session.used, turns: session.used.turns + 1 };
}

/** Whether an open call has run elsewhere is unknown, so only one that is safe to repeat will run here. */
function seed(session: Session, { messages }: Entry<'seeded'>): void {
  const open = messages.at(-1)?.content.filter(isToolUse) ?? [];
  session.messages = [...messages];
  session.request = [messages.findLastIndex(isPrompt)].filter((at) => at >= 0);
  session.work = 'open';
  if (open.length > 0) session.round = { calls: open.map((call) => ({ call, started: 'idempotent' })), approvals: [] };
  else if (isPausedReply(messages.findLast(({ role }) => role !== 'system'))) session.stopReason = 'pause_turn';
}

function edit(session: Session, { edit }: Entry<'edited'>): void {
  session.messages = editedHistory(session.messages, edit);
  session.request = edit.request;
  if (edit.removedTools) session.removedTools = [...(session.removedTools ?? []), ...edit.removedTools];
  session.staleThinking &&= session.messages.some(({ content }) => content.some(isSignedThinking));
  if (edit.tokens !== undefined) session.size = { tokens: edit.tokens, messages: session.messages.length };
}

function rewind(session: Session, entry: Entry<'rewound'>): void {
  const freed = new Set(entry.freedIds);
  Object.assign(session, Object.fromEntries(REWOUND_FIELDS.map((field) => [field, entry.session[field]])), {
    messages: editedHistory(session.messages, entry),
    promptIds: session.promptIds.filter((id) => !freed.has(id)),
    endings: session.endings.filter(({ id }) => !freed.has(id)),
    mail: session.mail.filter(({ byRewind }) => !byRewind),
    proposal: undefined,
    used: NOTHING_USED,
  });
}

function apply(draft: Draft, entry: JournalEntry): void {
  const { session } = draft;
  switch (entry.type) {
    case 'claimed':
    case 'traced':
    case 'labelled':
      return;
    case 'seeded':
      return seed(session, entry);
    case 'configured':
      session.config = { ...session.config, ...entry.config };
      session.staleThinking ||=
        entry.config.system !== undefined || (entry.config.tools !== undefined && !entry.keepsPrefix);
      return;
    case 'checkpoint':
      return void Object.assign(session, EMPTY_SESSION, structuredClone(entry.session));
    case 'directed':
      session.direction = entry.direction;
      return;
    case 'posted':
      return post(session, entry);
    case 'relayed':
      return relay(draft, entry);
    case 'proposed':
      session.proposal = { text: entry.text, answerFrom: entry.answerFrom };
      return;
    case 'returned':
      return sendBack(session, entry);
    case 'queued':
      return enqueue(draft, entry);
    case 'withdrawn':
      return withdraw(session, entry);
    case 'delivered':
      return deliver(draft, entry);
    case 'noted':
      addUserMessage(draft, userText(entry.text));
      return;
    case 'replied':
      return addReply(draft, entry);
    case 'spent':
      session.usage = addSpend(session.usage, entry.spend);
      session.used = { ...session.used, costUsd: session.used.costUsd + (entry.spend.costUsd ?? 0) };
      return;
    case 'admitted':
      session.admitted = [...session.admitted, entry.call];
      return;
    case 'concluded':
      session.admitted = session.admitted.filter(({ toolUseId }) => toolUseId !== entry.toolUseId);
      return;
    case 'moved':
      return void Object.assign(session, { playbook: entry.state, movedBy: entry.toolUseId });
    case 'rewound':
      return rewind(session, entry);
    case 'edited':
      return edit(session, entry);
    case 'overflowed':
      if (entry.window) session.windows = { ...session.windows, [entry.model]: entry.window };
      if (entry.tokens) session.size = { tokens: entry.tokens, messages: session.messages.length };
      return;
    case 'ended':
      return end(session, entry);
    default:
      return changeRound(draft, entry);
  }
}

export function applyEntries(session: Session, entries: Iterable<JournalEntry>): Session {
  const draft = new Draft(session);
  for (const entry of entries) apply(draft, entry);
  return draft.session;
}
