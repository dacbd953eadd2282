import type { AgentEvent, Block, Message, QueuedPrompt } from '../../index.ts';
import { asCarrier, hasUnfinishedWork, type Journal, nameOfValue, readsAsNote } from '../../integration.ts';
import { CUT_SHORT, endingOf, INTERRUPTED } from './error-text.ts';
import { promptParts } from './prompt-parts.ts';
import type { ChatMessage } from './protocol.ts';
import { Reply, type ReplyOptions, replyId } from './reply.ts';

export interface Exchange {
  /** The id of the user message. */
  id: string;
  uuid: string;
  content: readonly Block[];
  reply: Reply;
}

type Prompt = Pick<QueuedPrompt, 'id' | 'uuid' | 'content'>;

const DONE = endingOf({}, { reason: 'completed' });
const STOPPED = endingOf({}, { reason: 'aborted_streaming' });

/** The uuid of a block or a prompt. Results are left out: they are stored in another order, and can be taken twice. */
const placeOf = (event: AgentEvent): string | undefined =>
  event.type === 'assistant' || (event.type === 'user' && event.message.content[0]?.type !== 'tool_result')
    ? event.uuid
    : undefined;

/** A session as a chat shows it: each prompt with the one assistant message that answers it. */
export class Transcript {
  readonly exchanges: Exchange[] = [];
  /** Prompts that no run has taken yet, by uuid. */
  readonly waiting = new Map<string, Exchange>();
  readonly #options: ReplyOptions;
  /** What was read from the journal, which may be ahead of the live events. */
  readonly #stored = new Set<string | undefined>();
  /** The calls that had started to write, and have no result. */
  readonly #writing: string[];
  /** The run that live events have begun, and not ended. */
  #runId: string | undefined;

  /** `soFar` has the live events of the run that is under way. From where they begin, they replace the journal. */
  constructor(journal: Journal, soFar: readonly AgentEvent[], options: ReplyOptions) {
    const { seed, session } = journal;
    this.#options = options;
    this.#writing = (session.round?.calls ?? []).flatMap(({ call, started, settled }) =>
      started && !settled ? call.id : [],
    );
    for (const [at, { message, uuid }] of seed.entries()) this.#readSeed(message, uuid, seed[at - 1]?.message);
    if (journal.runs[0]?.prompt) this.latest?.end(DONE);
    const isWhole = this.#readRuns(journal, new Set(soFar.flatMap((event) => placeOf(event) ?? [])));
    const isOpen = !isWhole || (session.work === 'open' && hasUnfinishedWork(session));
    if (!isOpen && !this.latest?.hasEnded) this.latest?.end(DONE);
    for (const prompt of session.queue) this.enqueue(prompt);
    for (const event of soFar) this.take(event);
    // A page of the journal may have no move, and a rewind can keep a state whose move it has taken out.
    if (this.latest && session.playbook) this.latest.playbook = nameOfValue(session.playbook.value);
    this.#noteResolved(journal);
  }

  get latest(): Reply | undefined {
    return this.exchanges.at(-1)?.reply;
  }

  get awaitsAssignee(): boolean {
    return this.latest?.metadata.waiting.some((request) => request.for === 'assignee') ?? false;
  }

  /** It has work that no answer would set going. */
  get needsRun(): boolean {
    const [first] = this.unfinished();
    return first !== undefined && first.metadata.status !== 'waiting';
  }

  /** What a page that has just loaded should follow: the reply that is under way, or else a last one that needs a retry. */
  get replyToShow(): Reply | undefined {
    const last = this.all().at(-1)?.reply;
    const needsRetry = last?.metadata.status === 'failed' || last?.metadata.status === 'interrupted';
    return this.unfinished()[0] ?? (needsRetry ? last : undefined);
  }

  all(): Exchange[] {
    return [...this.exchanges, ...this.waiting.values()];
  }

  unfinished(): Reply[] {
    return this.all().flatMap(({ reply }) => (reply.hasEnded ? [] : reply));
  }

  find(messageId: string): Exchange | undefined {
    return this.all().findLast(({ id }) => id === messageId);
  }

  replyNamed(messageId: string | undefined): Reply | undefined {
    return this.all().findLast(({ reply }) => reply.id === messageId)?.reply;
  }

  /** A reply with no parts is there too, for its metadata. */
  messages(): ChatMessage[] {
    return this.all().flatMap(({ id, content, reply }): ChatMessage[] => {
      const parts = promptParts(content);
      return parts.length > 0 ? [{ id, role: 'user', parts }, reply.message()] : [reply.message()];
    });
  }

  enqueue({ uuid, id = uuid, content }: Prompt): Exchange {
    const exchange = { id, uuid, content, reply: new Reply(replyId(uuid), this.#options) };
    exchange.reply.isQueued = true;
    this.waiting.set(uuid, exchange);
    return exchange;
  }

  /** Nothing runs what is unfinished. */
  interrupt(): void {
    for (const id of this.#writing) this.latest?.translator.presume(id, { errorText: CUT_SHORT });
    for (const reply of this.unfinished()) reply.end(INTERRUPTED);
  }

  /** What a `continue` is about to do. */
  resume(): void {
    for (const id of this.#writing) this.latest?.translator.presume(id, undefined);
    const interrupted = this.all().filter(({ reply }) => reply.metadata.status === 'interrupted');
    for (const { reply } of interrupted.length > 0 ? interrupted : this.exchanges.slice(-1)) reply.reopen();
  }

  /** A live event. */
  take(event: AgentEvent): void {
    if (event.type === 'result') return this.#takeResult(event);
    if (event.runId !== '') this.#runId = event.runId;
    const place = placeOf(event);
    if (place !== undefined && this.#stored.has(place)) this.latest?.translator.endReply();
    else this.#route(event);
  }

  /** A refused command has a result of its own, which ends no run. */
  #takeResult(event: AgentEvent & { type: 'result' }): void {
    const refused = this.waiting.get(event.runId);
    this.waiting.delete(event.runId);
    if (refused) return refused.reply.take(event);
    const isOfRun = this.#runId ? event.runId === this.#runId : this.latest?.metadata.status === 'running';
    if (event.error && (!isOfRun || event.error.kind === 'invalid_answer')) return;
    this.#runId = undefined;
    this.latest?.take(event);
  }

  /** A new run first answers the calls that the last one left open, so events go to a reply by their order. */
  #route(event: AgentEvent): void {
    const owner = event.type === 'late_outcome' ? this.#replyWith(event.toolUseId) : undefined;
    if (owner !== this.latest) owner?.take(event);
    if (event.type === 'user' && event.uuid === event.runId) this.#begin(event.uuid, event.message.content, STOPPED);
    else if (event.type === 'user') this.waiting.delete(event.uuid);
    this.latest?.take(event);
  }

  /** Reads up to the first of `live`, and says whether that was to the end. */
  #readRuns({ runs }: Journal, live: ReadonlySet<string | undefined>): boolean {
    let isWhole = true;
    for (const { prompt, events, result, hasEnded } of runs) {
      if (prompt) this.enqueue(prompt);
      else if (isWhole && events.length > 0) this.latest?.reopen();
      for (const event of events) {
        isWhole &&= !live.has(placeOf(event));
        if (!isWhole || event.type === 'result') continue;
        this.#stored.add(placeOf(event));
        this.#route(event);
      }
      if (isWhole && hasEnded && events.length > 0) this.latest?.take(result);
    }
    return isWhole;
  }

  /** The journal may have the end of a request that the live events still show as open. */
  #noteResolved({ runs, pendingApprovals, pendingRequests }: Journal): void {
    for (const event of runs.flatMap(({ events }) => events)) {
      if (event.type !== 'approval_request' && event.type !== 'tool_request') continue;
      const isApproval = event.type === 'approval_request';
      const pending = isApproval ? pendingApprovals : pendingRequests;
      const request = this.latest?.translator.requests.find(isApproval ? 'approval' : 'output', event.toolUseId);
      const isPending = pending.some(({ toolUseId }) => toolUseId === event.toolUseId);
      if (request?.state === 'open' && !isPending) request.state = 'ending';
    }
  }

  #begin(uuid: string, content: Block[], endingOfLast = DONE): void {
    if (!this.latest?.hasEnded) this.latest?.end(endingOfLast);
    const exchange = this.waiting.get(uuid) ?? this.enqueue({ uuid, content });
    exchange.reply.isQueued = false;
    exchange.reply.playbook = this.latest?.playbook;
    this.exchanges.push(exchange);
    this.waiting.delete(uuid);
  }

  #replyWith(toolUseId: string): Reply | undefined {
    return this.exchanges.findLast(({ reply }) => reply.translator.hasCall(toolUseId))?.reply;
  }

  #readSeed(message: Message, uuid: string, before: Message | undefined): void {
    const { role, content } = message;
    const [first] = content;
    const lateId = before?.content.map(asCarrier).at(-1)?.toolUseId;
    if (lateId && first?.type === 'tool_result')
      return this.#replyWith(lateId)?.translator.addLateResult({ ...first, tool_use_id: lateId });
    if (role === 'user' && readsAsNote(message)) return;
    if (role === 'user' && !content.some(({ type }) => type === 'tool_result')) return this.#begin(uuid, content);
    if (role !== 'assistant') return content.forEach((block) => this.latest?.translator.addResult(block));
    // A seeded history can begin with the assistant.
    if (!this.latest) this.#begin(`${uuid}-0`, []);
    for (const [at, block] of content.entries())
      if (!asCarrier(block)) this.latest?.translator.addBlock(`${uuid}-${at}`, block);
    this.latest?.translator.endReply();
  }
}
