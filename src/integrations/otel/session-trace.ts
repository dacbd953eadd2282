import {
  type Attributes,
  type Context,
  ROOT_CONTEXT,
  type Span,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import type { AnyActorRef } from 'xstate';
import {
  type AgentCommand,
  type AgentEvent,
  type AgentSnapshot,
  getQueue,
  getSessionId,
  type ResultEvent,
} from '../../index.ts';
import { getCall, getModel, getRun, getTurn, resultText } from '../../integration.ts';
import { eventAttributes, markFailed, resultAttributes } from './attributes.ts';
import { harmless } from './harmless.ts';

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

const STARTS_A_RUN: AgentCommand['type'][] = ['continue', 'compact', 'approve', 'deny', 'abort'];

/**
 * The spans of one agent actor. Each is given its parent outright: what is active while an actor works is whatever woke
 * it last, such as a tool that has just ended.
 */
export class SessionTrace {
  readonly #agent: AnyActorRef;
  readonly #settings: TraceSettings;
  /** A run's span is under its id, and a turn's or a tool's is under its actor. */
  readonly #open = new Map<string | AnyActorRef, Open>();
  /** Where waiting prompts were sent from, by uuid. */
  readonly #senders = new Map<string, Context>();
  #lastSender = ROOT_CONTEXT;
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

  inTool(runner: AnyActorRef, call: AnyActorRef, turn: AnyActorRef): Context {
    const atStart = getCall(call.getSnapshot());
    if (!atStart) return this.inTurn(turn);
    const { call: use, traits, approval } = atStart;
    const { recordContent } = this.#settings;
    const attributes = {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': use.name,
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.call.id': use.id,
      'gen_ai.tool.call.arguments': recordContent ? JSON.stringify(approval?.input ?? use.input) : undefined,
      'agentchart.tool.effect': traits.effect,
    };
    return this.#followActor(runner, `execute_tool ${use.name}`, attributes, this.inTurn(turn), (span) => {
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

  #onEvent(event: AgentEvent): void {
    if (event.type === 'result') return this.#endRun(event);
    const attributes = eventAttributes(event, this.#settings.recordContent);
    if (!attributes) return;
    const { span } = (this.#turn && this.#open.get(this.#turn)) ?? this.#run(event.runId);
    const given = Object.entries(attributes).filter(([, value]) => value !== undefined);
    harmless(() => span?.addEvent(event.type, Object.fromEntries(given)));
  }

  #endRun(result: ResultEvent): void {
    this.#run(result.runId);
    this.#end(result.runId, (span) => {
      span.setAttributes(resultAttributes(result));
      if (result.error) markFailed(span, result.error, this.#settings.recordContent);
    });
    const snapshot = this.#snapshot();
    const waiting = new Set([getRun(snapshot).id, ...getQueue(snapshot).map(({ uuid }) => uuid)]);
    for (const uuid of this.#senders.keys()) if (!waiting.has(uuid)) this.#senders.delete(uuid);
  }
}
