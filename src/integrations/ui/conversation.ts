import { hasUnfinishedWork, type Journal, journalOf, type OpenedJournal } from '../../integration.ts';
import { endingOf } from './error-text.ts';
import { type ChatWorld, LiveChat } from './live-chat.ts';
import { openChat } from './open-chat.ts';
import { promptParts } from './prompt-parts.ts';
import type { Answer, AnswerRequest, PromptRequest } from './read-request.ts';
import { Refusal } from './refusal.ts';
import type { Reply } from './reply.ts';
import type { Asked } from './requests.ts';
import type { RunnerCommand, RunnerSession } from './runner.ts';
import type { Exchange } from './transcript.ts';

/** The prompts that a request reads at first. The live events can be a run or two behind the journal. */
const RECENT = 3;

const CONTINUE = { type: 'continue' } as const;
const ABORT = { type: 'abort' } as const;

const asShown = ({ content }: Pick<Exchange, 'content'>): string => JSON.stringify(promptParts(content));

const kindOf = ({ type }: Answer): Asked['kind'] => (type === 'respond' ? 'output' : 'approval');

const isPending = ({ pendingApprovals, pendingRequests }: Journal, { type, toolUseId }: Answer): boolean =>
  (type === 'respond' ? pendingRequests : pendingApprovals).some((request) => request.toolUseId === toolUseId);

const wasWithdrawn = (): Refusal =>
  new Refusal(409, 'This message was withdrawn or has been used. Send it again as a new message.');

const hasAssigned = ({ pendingApprovals, pendingRequests }: Journal): boolean =>
  [...pendingApprovals, ...pendingRequests].some(({ assignee }) => assignee !== undefined);

/** The events can be ahead of the journal, and a reply that has failed shows no requests. */
const awaitsAssignee = ({ transcript, journal }: LiveChat): boolean =>
  transcript.awaitsAssignee || hasAssigned(journal);

const withdrawalsOf = ({ session }: Journal): RunnerCommand[] =>
  session.queue.map(({ uuid }) => ({ type: 'withdraw', uuid }));

/** What ends the run and drops the waiting messages. */
function stopCommands(journal: Journal, isRunning: boolean): RunnerCommand[] {
  const { session } = journal;
  const withdrawals = withdrawalsOf(journal);
  if (isRunning || session.round) return [...withdrawals, ABORT];
  // What a crash left open would go on at the next repeat of its message. Only a run can store it as cancelled.
  return session.work === 'open' && hasUnfinishedWork(session) ? [...withdrawals, CONTINUE, ABORT] : withdrawals;
}

/** Turns one request into commands for a session, and answers with its reply. It keeps nothing for the next. */
export class Conversation {
  readonly #world: ChatWorld;
  readonly #session: RunnerSession;
  /** The latest reading, which an actor can start from. */
  #opened: OpenedJournal | undefined;

  constructor(world: ChatWorld, session: RunnerSession) {
    this.#world = world;
    this.#session = session;
  }

  /** Reads only as far back as it must, for as long as `lacks` what the request is about. */
  read<T>(use: (chat: LiveChat) => T | Promise<T>, lacks?: (chat: LiveChat) => boolean, limit = RECENT): Promise<T> {
    return LiveChat.read(this.#world, this.#session, limit, (chat) => {
      this.#opened = chat.opened;
      return chat.journal.cursor !== undefined && lacks?.(chat) ? this.read(use, lacks, limit * 10) : use(chat);
    });
  }

  /** `ifMaySend` guards a message that came as an edit or a regeneration, and turns out to be new. */
  prompt(request: PromptRequest, ifMaySend: (send: () => Promise<Response>) => Promise<Response>): Promise<Response> {
    const lacksMessage = ({ transcript, journal }: LiveChat): boolean =>
      !transcript.find(request.id) && (request.intent !== 'send' || journal.session.promptIds.includes(request.id));
    return this.read((chat) => {
      const { transcript, journal } = chat;
      const known = transcript.find(request.id);
      if (known) return this.#repeat(chat, known, request);
      const isSend = request.intent === 'send';
      const wasDropped = journal.withdrawn.some(({ uuid, id = uuid }) => id === request.id);
      if ((wasDropped && isSend) || journal.session.promptIds.includes(request.id)) throw wasWithdrawn();
      if (request.wasAnswered && !wasDropped) throw new Refusal(409, 'This message is no longer in the chat.');
      return isSend ? this.#askAnew(chat, request) : ifMaySend(() => this.#askAnew(chat, request));
    }, lacksMessage);
  }

  withReply<T>(messageId: string, use: (chat: LiveChat, reply: Reply | undefined) => T | Promise<T>): Promise<T> {
    return this.read(
      (chat) => use(chat, chat.transcript.replyNamed(messageId)),
      ({ transcript }) => !transcript.replyNamed(messageId),
    );
  }

  /** An answer that is late or repeated changes nothing, and the client learns what became of the call. */
  answer({ messageId, answers, shown }: AnswerRequest): Promise<Response> {
    return this.withReply(messageId, async (chat, reply) => {
      const asked = answers.flatMap((answer) => {
        const request = reply?.translator.requests.find(kindOf(answer), answer.toolUseId);
        return request ? { answer, request } : [];
      });
      if (!reply || asked.length === 0) throw new Refusal(409, 'This chat has no such approval or request. Reload it.');
      const open = reply.hasEnded ? [] : asked.filter(({ request }) => request.state === 'open');
      if (open.some(({ request }) => request.isAssigned)) {
        throw new Refusal(403, 'This request is for someone else to answer.');
      }
      for (const { request } of open) request.state = 'ending';
      if (open.length > 0) await this.#give(open.map(({ answer }) => answer));
      else if (reply.metadata.status === 'interrupted') await this.#resume(chat);
      return chat.respond(reply, shown);
    });
  }

  /** A command of the host's own, which may answer any request. */
  async command(command: RunnerCommand): Promise<void> {
    const journal = await this.#load();
    if (this.#opened?.generation && this.#opened.records.length === 0) throw new Refusal(404, 'The chat was deleted.');
    if (!('toolUseId' in command)) return this.#sendChecked(command);
    if (!isPending(journal, command)) {
      throw new Refusal(409, `The call ${command.toolUseId} does not wait for this answer, or no longer does.`);
    }
    await this.#give([command]);
  }

  /** A request that is assigned is not the visitor's to withdraw, so only the messages behind it go. */
  async stop(): Promise<void> {
    await this.#halt((journal, isRunning) => {
      if (!hasAssigned(journal)) return stopCommands(journal, isRunning);
      if (journal.session.queue.length > 0) return withdrawalsOf(journal);
      throw new Refusal(409, 'A request waits for someone else to answer.');
    });
    for (const chat of this.#world.followed) if (chat.opened.sessionId === this.#session.sessionId) chat.onStop?.();
  }

  /** Also a session that cannot be read, or stopped: the deletion fences its actor. */
  async delete(): Promise<void> {
    await this.#halt(stopCommands).catch((error: unknown) => {
      if (error instanceof Refusal) throw error;
      this.#world.onError(error);
    });
    await this.#world.runner.store.delete(this.#session.sessionId);
  }

  async #halt(commandsFor: typeof stopCommands): Promise<void> {
    const isRunning = await this.#world.runner.isRunning(this.#session.sessionId);
    // A store that is away must not keep the visitor from stopping a run.
    const journal = await this.#load().catch(async (error: unknown) => {
      if (isRunning && !(error instanceof Refusal)) await this.#send([ABORT]);
      throw error;
    });
    await this.#send(commandsFor(journal, isRunning));
  }

  async #load(): Promise<Journal> {
    this.#opened = await openChat(this.#world.runner.store, this.#session);
    return journalOf(this.#opened.records);
  }

  async #send(commands: readonly RunnerCommand[]): Promise<void> {
    if (commands.length > 0) await this.#world.runner.send(this.#session, commands, this.#opened);
  }

  /** An actor answers a command that it refuses with a result under the command's uuid. */
  async #sendChecked(command: RunnerCommand): Promise<void> {
    const withUuid = { uuid: crypto.randomUUID(), ...command };
    let problem: string | undefined;
    const watching = await this.#world.runner.watch(this.#session.sessionId, {
      next(event) {
        if (event.type === 'result' && event.runId === withUuid.uuid) problem = event.error?.message;
      },
      error: this.#world.onError,
      complete() {},
    });
    await this.#send([withUuid]).finally(() => watching.unsubscribe());
    if (problem) throw new Refusal(400, problem);
  }

  async #give(answers: readonly Answer[]): Promise<void> {
    await this.#send(answers);
    if (!answers.some((answer) => 'output' in answer || 'input' in answer)) return;
    const journal = await this.#load();
    if (answers.some((answer) => isPending(journal, answer))) {
      throw new Refusal(422, "The answer does not fit the tool's schema. The request is still open.");
    }
  }

  #resume({ transcript }: LiveChat): Promise<void> {
    transcript.resume();
    return this.#send([CONTINUE]);
  }

  async #repeat(chat: LiveChat, known: Exchange, request: PromptRequest): Promise<Response> {
    const { intent } = request;
    if (asShown(known) !== asShown(request)) {
      if (intent === 'edit') return this.#rewind(chat, known, request);
      throw new Refusal(409, 'Another message has this id. To edit that one, name it as "messageId".');
    }
    const { transcript, journal } = chat;
    const { status } = known.reply.metadata;
    const isLast = known === transcript.all().at(-1);
    const wasCutShort = status === 'failed' || status === 'stopped';
    if (intent === 'retry' && wasCutShort && !isLast) throw new Refusal(409, 'Only the last reply can be retried.');
    const triesAgain = (intent === 'regenerate' || intent === 'retry') && isLast && wasCutShort;
    if (status === 'interrupted' || (triesAgain && hasUnfinishedWork(journal.session))) await this.#resume(chat);
    else if (triesAgain || (intent === 'regenerate' && known.reply.hasEnded)) return this.#rewind(chat, known, request);
    return this.#follow(chat, known);
  }

  #rewind(chat: LiveChat, { uuid }: Exchange, request: PromptRequest): Promise<Response> {
    const { transcript, journal } = chat;
    if (transcript.waiting.has(uuid)) return this.#askAnew(chat, request, [{ type: 'withdraw', uuid }]);
    if (awaitsAssignee(chat)) {
      throw new Refusal(409, 'A request waits for someone else to answer. Until then, nothing can be taken back.');
    }
    if (journal.seed.some((seeded) => seeded.uuid === uuid)) {
      throw new Refusal(409, 'The messages that this chat began with cannot be changed.');
    }
    return this.#ask(chat, request, [{ type: 'rewind', before: uuid }], 'queue');
  }

  #askAnew(chat: LiveChat, request: PromptRequest, first: readonly RunnerCommand[] = []): Promise<Response> {
    const { transcript } = chat;
    // An actor at rest would take the prompt at once, and withdraw the request.
    if (awaitsAssignee(chat)) return this.#ask(chat, request, [...first, CONTINUE], 'queue');
    // Queued, it would wait for ever behind an approval that the visitor has passed over. Held messages keep their place.
    const isBehindHeld = transcript.waiting.values().some(({ reply }) => reply.hasEnded);
    return this.#ask(chat, request, first, isBehindHeld ? 'queue' : 'interrupt');
  }

  async #ask(
    chat: LiveChat,
    { id, content }: PromptRequest,
    first: readonly RunnerCommand[],
    delivery: 'queue' | 'interrupt',
  ): Promise<Response> {
    const replaced = chat.transcript.find(id)?.uuid;
    const prompt = { id, uuid: crypto.randomUUID(), content, delivery };
    const exchange = chat.transcript.enqueue(prompt);
    await this.#send([...first, { type: 'prompt', ...prompt }]);
    if (!chat.transcript.waiting.has(prompt.uuid)) return chat.respond(exchange.reply);
    // It waits, or another request has brought the same message under another uuid. The journal knows which.
    return this.read((later) => {
      const stored = later.transcript.find(id);
      if (!stored) throw wasWithdrawn();
      if (stored.uuid === replaced) throw new Refusal(409, 'The chat could not be taken back to this message.');
      return this.#follow(later, stored);
    });
  }

  /** No event says that a waiting message was dropped, and one that a failure holds has only its sender to start it. */
  #follow(chat: LiveChat, { id, uuid, reply }: Exchange): Response {
    const lookAfter = async (hasFailed: boolean): Promise<void> => {
      const { session } = await this.#load();
      const wasDropped = !session.promptIds.includes(id) && !session.queue.some((prompt) => prompt.uuid === uuid);
      if (wasDropped && reply.isQueued) reply.end(endingOf({}, { reason: 'aborted_streaming' }));
      else if (hasFailed && reply.isQueued && session.queue[0]?.uuid === uuid) await this.#send([CONTINUE]);
    };
    chat.onStop = () => {
      if (reply.isQueued) lookAfter(chat.transcript.latest?.metadata.status !== 'done').catch(this.#world.onError);
    };
    return chat.respond(reply);
  }
}
