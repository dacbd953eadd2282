import { createActor } from 'xstate';
import {
  type Agent,
  type AgentActor,
  type AgentCommand,
  type AgentEvent,
  type AgentOptions,
  type AgentSnapshot,
  type ApprovalRequest,
  type ApprovalRequestEvent,
  createAgent,
  getPhase,
  loadSession,
  memoryStore,
  type Message,
  type PromptContent,
  query,
  type ResultEvent,
  type ToolRequestEvent,
} from '../../index.ts';
import { describeError, getSession, resultText } from '../../integration.ts';
import { brokenEventRules, type EventRuleOptions } from '../event-rules.ts';
import type { ModelRequest } from '../request.ts';
import { pause, type Script, type Step } from '../script.ts';
import { nextStep, scriptedModel } from '../scripted-model.ts';
import { describeInjection, type Injection, type Served, soundReply, spoil } from './injections.ts';
import { ToolWatch } from './tool-watch.ts';
import { callsOf, discardedWrites, type Ending, resultsIn, type Sample } from './world-rules.ts';

/** An agent with a fresh world for its tools to act on. */
export interface SweepSubject<TContext = unknown> {
  /** As for `createAgent`. The sweep puts in its own `client`, `store` and `retryDelayMs`. */
  agent: AgentOptions<TContext, object | undefined>;
  /** The actor's `input.context`. */
  context?: TContext;
  /** What the tools have changed so far, as JSON. */
  observe(): unknown;
  /** Answers each approval request. Default: approves. */
  approve?(request: ApprovalRequest): boolean | Promise<boolean>;
  /** Gives the output for each call of a host's tool. A throw answers it with an error. */
  respond?(request: ToolRequestEvent): unknown;
  /** A rule of your own for the end of a trial. It is broken if this throws. */
  check?(end: { result: ResultEvent; messages: readonly Message[] }): unknown;
  close?(): unknown;
}

export interface TrialPlan {
  prompt: PromptContent;
  script: Script;
  injection: Injection | undefined;
}

type SweptActor = AgentActor & { stop(): unknown };

const SESSION_ID = 'sweep';

function describeEvent(event: AgentEvent): string {
  if (event.type === 'tombstone') return `tombstone of ${describeEvent(event.message)}`;
  if (event.type === 'result') return `result ${event.reason}${event.error ? `: ${event.error.message}` : ''}`;
  if (event.type === 'stream_event') return event.event.type;
  if (event.type !== 'assistant' && event.type !== 'user') return event.type;
  const [block] = event.message.content;
  return `${event.type} ${block?.type}${block && 'name' in block ? ` ${block.name}` : ''}`;
}

/** The waits that no event marks, so that a fault can strike in them too. */
function waitOf(snapshot: AgentSnapshot): string | undefined {
  if (snapshot.matches({ running: { work: 'consulting' } })) return 'beforeTurn starts';
  return snapshot.matches({ running: { work: { reviewing: 'asking' } } }) ? 'reviewAnswer starts' : undefined;
}

/** One prompt with at most one fault, and what it takes to finish the work afterwards. */
export class Trial {
  readonly steps: string[] = [];
  readonly broken: string[] = [];
  readonly served: Served[] = [];
  result: ResultEvent | undefined;
  ending: Ending | undefined;
  readonly #subject: SweepSubject;
  readonly #plan: TrialPlan;
  readonly #store = memoryStore();
  readonly #model = scriptedModel((request) => this.#serve(request), { keepRequests: false });
  readonly #tools = new ToolWatch((step) => this.#note(step));
  readonly #events: AgentEvent[] = [];
  readonly #samples: Sample[] = [];
  readonly #over = new AbortController();
  #actor: SweptActor | undefined;
  #hasStruck = false;
  #isCrashing = false;
  /** The script's next step. A reply uses its step up only once it is whole, so a spoiled one is served again. */
  #cursor = 0;
  #cursorAfterReply = 0;

  constructor(subject: SweepSubject, plan: TrialPlan) {
    this.#subject = subject;
    this.#plan = plan;
  }

  async run(): Promise<void> {
    const { injection, prompt } = this.#plan;
    const { agent: options } = this.#subject;
    const own = { client: this.#model.client, retryDelayMs: 0, tools: this.#tools.wrap(options.tools) };
    const agent = createAgent({ ...options, ...own, store: this.#store });
    // Actors that share a store object hear of each other's late writes, which one in a new process would not.
    const next = injection?.fault === 'crash' ? createAgent({ ...options, ...own, store: { ...this.#store } }) : agent;
    const handedOver = injection?.fault === 'background' || injection?.fault === 'crash';
    let actor = this.#start(agent);
    let result = await this.#follow(actor, prompt, { handedOver });
    if (injection && 'step' in injection) {
      if (handedOver) actor = this.#start(next);
      const hasAnswer = getSession(actor.getSnapshot()).answer.length > 0;
      result = await this.#follow(actor, undefined, { resumed: handedOver || hasAnswer });
    }
    this.result = result;
    await this.#judge(result);
  }

  /** The answers to the calls, if every one was refused before its tool started. */
  get onlyRefusals(): string[] {
    const answers = resultsIn(this.#events);
    return this.#tools.hasRun || answers.some(({ is_error }) => !is_error)
      ? []
      : answers.map(({ content }) => resultText(content));
  }

  /** Also ends a trial that has hung, which then no longer touches its world. */
  end(): void {
    this.#over.abort();
    this.#actor?.stop();
  }

  #start<TOutput>(agent: Agent<unknown, TOutput>): SweptActor {
    this.#actor?.stop();
    const logic: typeof agent = Object.create(agent);
    logic.transition = (snapshot, ...rest) => (this.#isCrashing ? snapshot : agent.transition(snapshot, ...rest));
    const actor = createActor(logic, { input: { sessionId: SESSION_ID, context: this.#subject.context } });
    actor.on('*', (event) => this.#take(event));
    let wait: string | undefined;
    actor.subscribe((snapshot) => {
      const before = wait;
      wait = waitOf(snapshot);
      if (wait && wait !== before) this.#note(wait);
    });
    this.#actor = actor;
    return actor.start();
  }

  async #follow(actor: SweptActor, prompt: PromptContent | undefined, options: EventRuleOptions): Promise<ResultEvent> {
    const events: AgentEvent[] = [];
    for await (const event of query(actor, prompt)) {
      events.push(event);
      if (event.type !== 'approval_request' && event.type !== 'tool_request') continue;
      const answer = await this.#answerTo(event);
      if (actor.getSnapshot().status === 'active') actor.send(answer);
    }
    await this.#sample();
    this.broken.push(...brokenEventRules(events, options));
    const result = events.findLast((event) => event.type === 'result');
    if (!result) throw new Error('The run ended without a result.');
    return result;
  }

  async #answerTo(request: ApprovalRequestEvent | ToolRequestEvent): Promise<AgentCommand> {
    const { toolUseId, name } = request;
    if (request.type === 'approval_request')
      return { type: ((await this.#subject.approve?.(request)) ?? true) ? 'approve' : 'deny', toolUseId };
    if (!this.#subject.respond) throw new TypeError(`setup must return respond, to answer the host's tool "${name}".`);
    try {
      return { type: 'respond', toolUseId, output: await this.#subject.respond(request) };
    } catch (error) {
      return { type: 'respond', toolUseId, error: describeError(error) };
    }
  }

  async #judge(result: ResultEvent): Promise<void> {
    const { open, rejected } = this.#model;
    const { transcript = [], state = this.#subject.agent.state ?? null } =
      (await loadSession(this.#store, SESSION_ID)) ?? {};
    const messages = transcript.map(({ message }) => message);
    this.ending = { calls: callsOf(transcript), world: await this.#sample(), state: JSON.stringify(state) };
    this.broken.push(...rejected.map((rule) => `Request: ${rule}`), ...discardedWrites(this.#samples, this.#events));
    if (open > 0) this.broken.push(`Leak: ${open} responses are still open`);
    if (messages[0]?.role !== 'user') this.broken.push('Storage: the prompt was lost');
    try {
      await this.#subject.check?.({ result, messages });
    } catch (error) {
      this.broken.push(`Check: ${describeError(error)}`);
    }
  }

  async #sample(): Promise<string> {
    await this.#tools.idle(this.#actor);
    this.#over.signal.throwIfAborted();
    const events = this.#events.length;
    const world = JSON.stringify(await this.#subject.observe(), (_, value: unknown) =>
      value instanceof Map || value instanceof Set ? [...value] : value,
    );
    if (world === undefined)
      throw new TypeError('observe() gave nothing. Return what the tools have changed, or null.');
    this.#samples.push({ events, world });
    return world;
  }

  async #serve(request: ModelRequest): Promise<Step> {
    const { script, injection } = this.#plan;
    const actor = this.#actor;
    const eventsBefore = this.#events.length;
    const isSummary = actor && getPhase(actor.getSnapshot()) === 'compacting';
    const cursor = this.#cursor;
    await this.#sample();
    const step = await nextStep(script, request, cursor);
    this.served.push({ request, step });
    const strikes = injection && 'request' in injection && injection.request === this.served.length;
    this.#model.client.streamIdleTimeout = strikes && injection.fault === 'stall' ? 1 : null;
    // The request may have been aborted meanwhile, and then nobody reads this step.
    const hasMovedOn = this.#events.slice(eventsBefore).some(({ type }) => type !== 'progress');
    if (hasMovedOn || this.#actor !== actor) return step;
    // A reply that only lacks its `message_stop` is whole, but one that is cut short has to be written again.
    this.#cursorAfterReply = strikes && injection.fault === 'maxTokens' ? cursor : cursor + 1;
    if (strikes) {
      this.steps.push(`>>> ${describeInjection(injection)}`);
      return spoil(
        step,
        injection,
        pause(() => this.#tools.idle(this.#actor)),
      );
    }
    // No `reply` event follows a summary, or a fault that the script holds itself.
    if (isSummary || !soundReply(step)) this.#cursor = cursor + 1;
    return step;
  }

  #take(event: AgentEvent): void {
    this.#events.push(event);
    if (event.type === 'reply') this.#cursor = this.#cursorAfterReply;
    // The request stays open, and `respond` would only say the same again.
    if (event.type === 'result' && event.error?.kind === 'invalid_answer') {
      this.broken.push(`Host: ${event.error.message}`);
      this.#actor?.send({ type: 'abort' });
    }
    const step = describeEvent(event);
    if (!(step === 'content_block_delta' && step === this.steps.at(-1))) this.#note(step);
  }

  #note(step: string): void {
    const { injection } = this.#plan;
    this.steps.push(step);
    if (this.#hasStruck || !injection || !('step' in injection) || this.steps.length < injection.step) return;
    this.#hasStruck = true;
    this.steps.push(`>>> ${describeInjection(injection)}`);
    if (injection.fault !== 'crash') this.#actor?.send({ type: 'abort', reason: injection.fault });
    else this.#crash();
  }

  /** The actor takes no more events, but is stopped only after the step under way, or XState would warn of each. */
  #crash(): void {
    this.#isCrashing = true;
    queueMicrotask(() => {
      this.#isCrashing = false;
      this.#actor?.stop();
    });
  }
}
