import type { AgentEvent, AssistantEvent, ResultEvent, UserEvent } from '../index.ts';
import { isBackgroundResult, isRecord } from '../integration.ts';

export interface EventRuleOptions {
  /** An earlier run or actor left work open, so this run may answer calls, or retract an answer, that it did not announce. */
  resumed?: boolean | undefined;
  /** The run ended by `background`, `close` or a stopped actor, so calls and requests may stay open. */
  handedOver?: boolean | undefined;
}

type Announced = AssistantEvent | UserEvent;
type LateOutcome = Extract<AgentEvent, { type: 'late_outcome' }>;

interface Call {
  use?: AssistantEvent;
  answer?: UserEvent;
  /** An earlier call that was still open when this one was answered. */
  overtook?: string | undefined;
}

/** The path of the first value that would not survive `JSON.stringify` and `JSON.parse`. */
function notJsonAt(value: unknown, parents: readonly unknown[] = []): string | undefined {
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) return;
  const isPlain = isRecord(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));
  if (parents.includes(value) || !(isPlain || Array.isArray(value))) return '';
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    const path = notJsonAt(item, [...parents, value]);
    if (path !== undefined) return `.${key}${path}`;
  }
  return undefined;
}

const nameOf = ({ message, uuid }: Announced): string => `${message.content[0]?.type} ${uuid}`;

/** A call can need an approval and then its output, so the kind is part of what names a request. */
const requestName = ({ type, toolUseId }: { type: string; toolUseId: string }): string =>
  `${type.startsWith('approval') ? 'Approval' : 'Host'}: ${toolUseId}`;

const refusesAnswer = (event: AgentEvent): boolean => event.type === 'result' && event.error?.kind === 'invalid_answer';

class RunAudit {
  readonly broken: string[] = [];
  readonly #options: EventRuleOptions;
  readonly #uuids = new Set<string>();
  readonly #live = new Map<string, Announced>();
  readonly #calls = new Map<string, Call>();
  readonly #asked = new Set<string>();
  /** The calls that run in the background, and those that have had their outcome. */
  readonly #background = new Map<string, 'running' | 'ended'>();
  /** What the request under way has announced. Unset between requests. */
  #attempt: Announced[] | undefined;
  #hasRequested = false;

  constructor(options: EventRuleOptions) {
    this.#options = options;
  }

  take(event: AgentEvent): void {
    switch (event.type) {
      case 'stream_request_start':
        this.#endAttempt();
        this.#needAnswers('before the next request');
        this.#attempt = [];
        this.#hasRequested = true;
        return;
      case 'retry':
      case 'fallback':
        return this.#endAttempt();
      case 'stream_event':
        return this.#needAttempt(event.type);
      case 'reply':
        this.#needAttempt(event.type);
        this.#attempt = undefined;
        return;
      case 'assistant':
        return this.#takeBlock(event);
      case 'user':
        return this.#takeUser(event);
      case 'tombstone':
        return this.#takeTombstone(event.message);
      case 'progress':
        if (this.#background.get(event.toolUseId) === 'running') return;
        return this.#needOpenCall(event.toolUseId, event.type);
      case 'late_outcome':
        return this.#takeLateOutcome(event);
      case 'approval_request':
      case 'tool_request':
        this.#needOpenCall(event.parentToolUseId ?? event.toolUseId, event.type);
        this.#need(!this.#asked.has(requestName(event)), `${requestName(event)} was asked twice`);
        this.#asked.add(requestName(event));
        return;
      case 'approval_resolved':
      case 'tool_request_resolved':
        // A snapshot shows a request before it is stored and announced, so it can be resolved unannounced.
        if (!this.#asked.delete(requestName(event))) this.#needOpenCall(event.toolUseId, event.type);
        return;
      case 'compaction':
        // The ids of calls that have left the history are free again.
        this.#needAnswers('before a compaction');
        return this.#endCalls();
      case 'result':
        return this.#takeResult(event);
    }
  }

  get #isResuming(): boolean {
    return this.#options.resumed === true && !this.#hasRequested;
  }

  #need(holds: boolean, otherwise: string): void {
    if (!holds) this.broken.push(otherwise);
  }

  #isLive(event: Announced | undefined): boolean {
    return event !== undefined && this.#live.has(event.uuid);
  }

  #openCalls(): string[] {
    return [...this.#calls].filter(([, { answer }]) => !answer).map(([id]) => id);
  }

  #needAnswers(when: string): void {
    for (const id of this.#openCalls()) {
      this.broken.push(`Pairing: call ${id} got no result ${when}`);
      this.#calls.delete(id);
    }
  }

  #needAttempt(what: string): void {
    this.#need(this.#attempt !== undefined, `Retraction: ${what} came while no request was under way`);
  }

  #needOpenCall(id: string, what: string): void {
    const call = this.#calls.get(id);
    const isOpen = call ? !call.answer : this.#isResuming;
    this.#need(isOpen, `Pairing: ${what} came for ${id}, which is not an open call`);
  }

  #endAttempt(): void {
    for (const event of this.#attempt ?? [])
      this.#need(!this.#isLive(event), `Retraction: ${nameOf(event)} of a discarded attempt has no tombstone`);
    this.#attempt = undefined;
  }

  #useUuid(uuid: string): void {
    this.#need(!this.#uuids.has(uuid), `Identity: uuid ${uuid} was announced twice`);
    this.#uuids.add(uuid);
  }

  #announce(event: Announced): void {
    this.#useUuid(event.uuid);
    this.#live.set(event.uuid, event);
    this.#attempt?.push(event);
  }

  #takeBlock(event: AssistantEvent): void {
    this.#needAttempt(nameOf(event));
    const first = this.#attempt?.find((earlier) => earlier.type === 'assistant') ?? event;
    this.#need(first.message.id === event.message.id, `Retraction: ${nameOf(event)} belongs to another generation`);
    this.#announce(event);
    const [block] = event.message.content;
    if (block.type !== 'tool_use') return;
    this.#need(!this.#isLive(this.#calls.get(block.id)?.use), `Identity: call ${block.id} was announced twice`);
    // The id of a tombstoned call is free again, and the new call takes its own place in the order.
    this.#calls.delete(block.id);
    this.#background.delete(block.id);
    this.#calls.set(block.id, { use: event });
  }

  #takeUser(event: UserEvent): void {
    const id = event.message.content.find((block) => block.type === 'tool_result')?.tool_use_id;
    if (id === undefined) this.#endAttempt();
    this.#announce(event);
    if (id === undefined) return this.#needAnswers('before the next user message');
    this.#needOpenCall(id, 'a result');
    const call = this.#calls.get(id) ?? {};
    const [first] = this.#openCalls();
    const overtook = call.use && !call.answer && first !== id ? first : undefined;
    this.#calls.set(id, { ...call, answer: event, overtook });
    if (event.message.content.some(isBackgroundResult)) this.#background.set(id, 'running');
  }

  /** Its call may be one of an earlier run. A write that was given up on has had an error for its outcome before. */
  #takeLateOutcome({ uuid, toolUseId: id, wasGivenUp }: LateOutcome): void {
    this.#endAttempt();
    this.#needAnswers('before a late outcome');
    this.#useUuid(uuid);
    if (wasGivenUp) return;
    const state = this.#background.get(id);
    const isAwaited = state ? state === 'running' : !this.#calls.has(id);
    this.#need(isAwaited, `Pairing: a late outcome came for ${id}, which does not run in the background`);
    this.#background.set(id, 'ended');
  }

  #takeTombstone(message: Announced): void {
    const live = this.#live.get(message.uuid);
    const isAnswer = message.type === 'assistant' && message.message.content[0].type !== 'tool_use';
    // A review can take back an answer that an earlier run announced.
    if (this.#options.resumed && isAnswer && !this.#uuids.has(message.uuid)) return this.#useUuid(message.uuid);
    if (!live) return this.#need(false, `Retraction: a tombstone names ${nameOf(message)}, which is not live`);
    const isSame = JSON.stringify(live) === JSON.stringify(message);
    this.#need(isSame, `Retraction: the tombstone of ${nameOf(message)} differs from what was announced`);
    this.#live.delete(message.uuid);
    for (const { id } of message.message.content.filter((block) => block.type === 'tool_use')) {
      const isAnswered = this.#calls.get(id)?.answer !== undefined;
      this.#need(isAnswered, `Retraction: call ${id} was tombstoned before it had a result`);
    }
  }

  #endCalls(): void {
    for (const [id, { use, answer, overtook }] of this.#calls) {
      const isKept = this.#isLive(answer);
      const areTogether = !use || !answer || this.#isLive(use) === isKept;
      this.#need(areTogether, `Retraction: only one of call ${id} and its result was tombstoned`);
      // No later actor knows of a tombstoned call, so its answer cannot wait for a call that is handed over.
      const mayOvertake = this.#options.handedOver === true && !isKept;
      this.#need(!overtook || mayOvertake, `Pairing: the result of ${id} came before that of ${overtook}`);
    }
    this.#calls.clear();
  }

  #takeResult({ reason, error }: ResultEvent): void {
    const keepsPartialReply = reason === 'aborted_streaming' || reason === 'aborted_tools' || error?.kind === 'store';
    if (!keepsPartialReply) this.#endAttempt();
    if (!this.#options.handedOver) {
      this.#needAnswers('before the run ended');
      for (const name of this.#asked) this.broken.push(`${name} was never resolved`);
    }
    for (const [id, state] of reason === 'completed' ? this.#background : [])
      this.#need(state === 'ended', `Pairing: the run completed while ${id} ran in the background`);
    this.#endCalls();
  }
}

/** Checks all events of one run, in order, and describes each rule that they break. */
export function brokenEventRules(all: readonly AgentEvent[], options: EventRuleOptions = {}): string[] {
  const notJson = all.flatMap((event, at) => {
    const path = notJsonAt(event);
    return path === undefined ? [] : [`JSON: event ${at} is not plain JSON at ${event.type}${path}`];
  });
  // A refused answer has a result of its own, which can come in the middle of the run that asked.
  const events = all.length > 1 ? all.filter((event) => !refusesAnswer(event)) : all;
  const audit = new RunAudit(options);
  for (const event of events) audit.take(event);
  const results = events.filter(({ type }) => type === 'result').length;
  const last = events.at(-1)?.type;
  const runs = new Set(events.map(({ runId }) => runId)).size;
  return [
    ...notJson,
    ...audit.broken,
    ...(results === 1 ? [] : [`Result: the run has ${results} results`]),
    ...(results === 0 || last === 'result' ? [] : [`Result: ${last} came after the result`]),
    ...(runs <= 1 ? [] : [`Identity: the events carry ${runs} run ids`]),
  ];
}
