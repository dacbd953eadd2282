import { type Attributes, type Context, type Span, SpanStatusCode, type Tracer, trace } from '@opentelemetry/api';
import type { AnyActorRef } from 'xstate';
import {
  type AgentCommand,
  type AgentEvent,
  type AgentSnapshot,
  getQueue,
  getSessionId,
  type ResultEvent,
  type ToolRequestEvent,
} from '../../index.ts';
import { describeError, getCall, getModel, getRun, getTurn, resultText } from '../../integration.ts';
import { eventAttributes, hookAttributes, markFailed, playbookAttributes, resultAttributes } from './attributes.ts';
import { activeContext, harmless } from './harmless.ts';

export interface TraceSettings {
  tracer: Tracer | undefined;
  name: string | undefined;
  recordContent: boolean;
}

interface Open {
  /** Absent if the tracer threw. */
  span: Span | undefined;
  /** The context in which the span is the active one. */
  within: Context;
}

export type Hook = 'before_turn' | 'review_answer';

const waitKey = (toolUseId: string): string => `await_host ${toolUseId}`;

const STARTS_A_RUN: AgentCommand['type'][] = ['continue', 'compact', 'approve', 'deny', 'respond', 'abort'];

/**
 * The spans of one agent actor. Each is given its parent outright: what is active while an actor works is whatever woke
 * it last, such as a tool that has just ended.
 */
export class SessionTrace {
  readonly #agent: AnyActorRef;
  readonly #settings: TraceSettings;
  /** A run's span is under its id, a wait for the host under its `waitKey`, and any other under its actor. */
  readonly #open = new Map<string | AnyActorRef, Open>();
  /** The run of each open wait, by its key. */
  readonly #waits = new Map<string, string>();
  /** Where waiting prompts were sent from, by uuid. */
  readonly #senders = new Map<string, Context>();
  /** A restored actor goes on with no command, in the context in which it was made. */
  #lastSender = activeContext();
  #turn: AnyActorRef | undefined;

  constructor(agent: AnyActorRef, settings: TraceSettings) {
    this.#agent = agent;
    this.#settings = settings;
    agent.on('*', (event: AgentEvent) => this.#onEvent(event));
  }

  /** A prompt's uuid is the id of the run that it starts, so one that has none gets one here. */
  noteCommand(command: AgentCommand, sender: Context): AgentCommand {
    if (STARTS_A_RUN.includes(command.type)) this.#lastSender = sender;
    if (command.type !== 'prompt') return command;
    const { uuid = crypto.randomUUID() } = command;
    this.#senders.set(uuid, sender);
    this.#lastSender = sender;
    return { ...command, uuid };
  }

  inRun(): Context {
    return this.#run(getRun(this.#snapshot()).id).within;
  }

  inTurn(turn: AnyActorRef): Context {
    const open = this.#open.get(turn);
    if (open) return open.within;
    const { model, purpose } = getTurn(turn.getSnapshot()) ?? {};
    this.#turn = turn;
    const attributes = {
      'gen_ai.request.model': model,
      'agentchart.turn.purpose': purpose,
      'agentchart.turn.number': getRun(this.#snapshot()).turnCount,
      ...playbookAttributes(this.#snapshot()),
    };
    return this.#followActor(turn, 'turn', attributes, this.inRun(), (span) => {
      const { failure, reply, model: lastModel } = getTurn(turn.getSnapshot()) ?? {};
      if (reply)
        span.setAttributes({
          'gen_ai.response.model': lastModel,
          'gen_ai.response.finish_reasons': [reply.stopReason],
        });
      if (failure) markFailed(span, failure, this.#settings.recordContent);
    });
  }

  inHook(effect: AnyActorRef, hook: Hook): Context {
    const { recordContent } = this.#settings;
    return this.#followActor(effect, hook, {}, this.inRun(), (span) => {
      const { status, output, error } = effect.getSnapshot();
      if (status === 'error') markFailed(span, { kind: 'hook', message: describeError(error) }, recordContent);
      else
        span.setAttributes(
          status === 'done' ? hookAttributes(hook, output, recordContent) : { 'agentchart.hook.outcome': 'cancelled' },
        );
    });
  }

  /** A call in the background has no turn. */
  inTool(runner: AnyActorRef, call: AnyActorRef, turn: AnyActorRef | undefined): Context {
    const parent = turn ? this.inTurn(turn) : this.inRun();
    const atStart = getCall(call.getSnapshot());
    if (!atStart) return parent;
    const { call: use, traits, approval } = atStart;
    const { recordContent } = this.#settings;
    const attributes = {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': use.name,
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.call.id': use.id,
      'gen_ai.tool.call.arguments': recordContent ? JSON.stringify(approval?.input ?? use.input) : undefined,
      'agentchart.tool.effect': traits.effect,
      'agentchart.tool.background': turn ? undefined : true,
    };
    return this.#followActor(runner, `execute_tool ${use.name}`, attributes, parent, (span) => {
      const { outcome, cause } = getCall(call.getSnapshot()) ?? atStart;
      const { result } = outcome;
      if (result && recordContent) span.setAttribute('gen_ai.tool.call.result', resultText(result.content));
      if (result && !result.is_error) return;
      if (result && (cause === undefined || cause === 'timeout')) {
        span.setAttribute('error.type', cause ?? 'tool_error').setStatus({ code: SpanStatusCode.ERROR });
      } else span.setAttribute('agentchart.tool.cancelled', cause ?? 'stopped');
    });
  }

  /** The actor has ended, and will send no result for what is still open. */
  endAll(crashed: boolean): void {
    for (const key of [...this.#open.keys()].reverse()) {
      this.#end(key, (span) => {
        span.setAttribute('agentchart.stopped', true);
        if (crashed) span.setAttribute('error.type', 'internal').setStatus({ code: SpanStatusCode.ERROR });
      });
    }
  }

  #snapshot(): AgentSnapshot {
    return this.#agent.getSnapshot();
  }

  #start(key: string | AnyActorRef, name: string, attributes: Attributes, parent: Context): Open {
    const all = { ...attributes, 'gen_ai.conversation.id': getSessionId(this.#snapshot()) };
    const span = harmless(() => this.#settings.tracer?.startSpan(name, { attributes: all }, parent));
    const open = { span, within: harmless(() => span && trace.setSpan(parent, span)) ?? parent };
    this.#open.set(key, open);
    return open;
  }

  #end(key: string | AnyActorRef, describe: (span: Span) => void): void {
    const span = this.#open.get(key)?.span;
    this.#open.delete(key);
    if (!span) return;
    harmless(() => describe(span));
    harmless(() => span.end());
  }

  #followActor(
    actor: AnyActorRef,
    name: string,
    attributes: Attributes,
    parent: Context,
    describe: (span: Span) => void,
  ): Context {
    const end = (): void => {
      if (this.#turn === actor) this.#turn = undefined;
      this.#end(actor, describe);
    };
    actor.subscribe({ complete: end, error: end });
    return this.#start(actor, name, attributes, parent).within;
  }

  #run(runId: string): Open {
    const open = this.#open.get(runId);
    if (open) return open;
    const { name } = this.#settings;
    const attributes = {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': name,
      'gen_ai.request.model': getModel(this.#snapshot()),
      'agentchart.run.id': runId,
    };
    const parent = this.#senders.get(runId) ?? this.#lastSender;
    return this.#start(runId, name ? `invoke_agent ${name}` : 'invoke_agent', attributes, parent);
  }

  #innermost(runId: string): Open {
    return (this.#turn && this.#open.get(this.#turn)) ?? this.#run(runId);
  }

  #beginWait({ runId, toolUseId, name, input }: ToolRequestEvent): void {
    const attributes = {
      'gen_ai.tool.name': name,
      'gen_ai.tool.call.id': toolUseId,
      'gen_ai.tool.call.arguments': this.#settings.recordContent ? JSON.stringify(input) : undefined,
    };
    this.#waits.set(waitKey(toolUseId), runId);
    this.#start(waitKey(toolUseId), `await_host ${name}`, attributes, this.#innermost(runId).within);
  }

  #endWait(key: string, outcome: string): void {
    this.#waits.delete(key);
    this.#end(key, (span) => span.setAttribute('agentchart.request.outcome', outcome));
  }

  #onEvent(event: AgentEvent): void {
    if (event.type === 'result') return this.#endRun(event);
    if (event.type === 'tool_request') return this.#beginWait(event);
    if (event.type === 'tool_request_resolved') return this.#endWait(waitKey(event.toolUseId), event.outcome);
    const attributes = eventAttributes(event, this.#settings.recordContent);
    // What happens between runs has no span to go on.
    if (!attributes || !event.runId) return;
    const { span } = this.#innermost(event.runId);
    if (event.type === 'playbook_move') harmless(() => span?.setAttributes(attributes));
    const given = Object.entries(attributes).filter(([, value]) => value !== undefined);
    harmless(() => span?.addEvent(event.type === 'user' ? 'note' : event.type, Object.fromEntries(given)));
  }

  #endRun(result: ResultEvent): void {
    for (const [key, runId] of this.#waits) if (runId === result.runId) this.#endWait(key, 'left_open');
    this.#run(result.runId);
    this.#end(result.runId, (span) => {
      span.setAttributes({
        ...resultAttributes(result, this.#settings.recordContent),
        ...playbookAttributes(this.#snapshot()),
      });
      if (result.error) markFailed(span, result.error, this.#settings.recordContent);
    });
    const snapshot = this.#snapshot();
    const waiting = new Set([getRun(snapshot).id, ...getQueue(snapshot).map(({ uuid }) => uuid)]);
    for (const uuid of this.#senders.keys()) if (!waiting.has(uuid)) this.#senders.delete(uuid);
  }
}
