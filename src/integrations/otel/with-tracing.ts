import { type Context, type Tracer, trace } from '@opentelemetry/api';
import type { AnyActorLogic, AnyActorRef, AnyActorScope } from 'xstate';
import type { Agent, Effects, PlaybookTypes } from '../../index.ts';
import { type AgentCore, type Instrument, getCall, withInstrument } from '../../integration.ts';
import { activeContext, harmless, runWithin } from './harmless.ts';
import { type Hook, SessionTrace, type TraceSettings } from './session-trace.ts';

export interface TracingOptions {
  /** The agent's name in its spans. A sub-agent has the name of its tool. Default: none. */
  name?: string | undefined;
  /** Default: the tracer `agentchart` of the global provider. */
  tracer?: Tracer | undefined;
  /** Records tool inputs, tool results and error messages. Default: false. */
  recordContent?: boolean | undefined;
}

const traces = new WeakMap<object, SessionTrace>();
const senders = new WeakMap<object, Context>();
const parents = new WeakMap<object, AnyActorRef>();
const watchedSystems = new WeakSet<object>();
const wrappedEffects = new WeakMap<Effects, Effects>();

const isActor = (ref: object | undefined): ref is AnyActorRef => ref !== undefined && 'subscribe' in ref;

/** Only inspection names an actor's parent, and sees a command as it is sent: its mailbox may be read in another context. */
function watchSends(system: AnyActorRef['system']): void {
  if (watchedSystems.has(system)) return;
  watchedSystems.add(system);
  system.inspect((seen) => {
    if (seen.type !== '@xstate.event') return;
    const { actorRef, event, sourceRef } = seen;
    if (event.type === 'xstate.init' && isActor(sourceRef)) parents.set(actorRef, sourceRef);
    else if (traces.has(actorRef)) senders.set(event, activeContext());
  });
}

/** The effects that have a span of their own. */
type Spanned = 'tool' | Hook;

/** The context for an effect. Between it and its agent there can be a turn, and a call: that of a turn, or one in the background. */
function contextFor(effect: AnyActorRef, kind: Spanned | undefined): Context {
  const between: AnyActorRef[] = [];
  for (let actor = parents.get(effect); actor; actor = parents.get(actor)) {
    const session = traces.get(actor);
    if (!session) {
      between.push(actor);
      continue;
    }
    const call = between.find((each) => getCall(each.getSnapshot()));
    const turn = between.find((each) => each !== call);
    if (kind === 'tool' && call) return session.inTool(effect, call, turn);
    if (turn) return session.inTurn(turn);
    return kind && kind !== 'tool' ? session.inHook(effect, kind) : session.inRun();
  }
  return activeContext();
}

const traced = <TLogic extends AnyActorLogic>(logic: TLogic, kind?: Spanned): TLogic => ({
  ...logic,
  start: (snapshot: unknown, scope: AnyActorScope) =>
    runWithin(contextFor(scope.self, kind), () => logic.start?.(snapshot, scope)),
});

/** These are the effects that make a request or run the host's code. */
function wrapEffects(own: Effects): Effects {
  const wrapped = wrappedEffects.get(own) ?? {
    ...own,
    startRun: traced(own.startRun),
    prepareRequest: traced(own.prepareRequest),
    compactHistory: traced(own.compactHistory),
    model: traced(own.model),
    validateInput: traced(own.validateInput),
    authorize: traced(own.authorize),
    runTool: traced(own.runTool, 'tool'),
    beforeTurn: traced(own.beforeTurn, 'before_turn'),
    parseOutput: traced(own.parseOutput),
    reviewAnswer: traced(own.reviewAnswer, 'review_answer'),
  };
  wrappedEffects.set(own, wrapped);
  return wrapped;
}

const wrapLogic = (own: AgentCore, settings: TraceSettings): AgentCore => ({
  getInitialSnapshot(scope: AnyActorScope, input) {
    traces.set(scope.self, new SessionTrace(scope.self, settings));
    watchSends(scope.system);
    return own.getInitialSnapshot(scope, input);
  },
  // Subscribing would show the end too, but would change whether XState reports a crash as unhandled.
  transition(snapshot, event, scope: AnyActorScope) {
    const session = traces.get(scope.self);
    let status = 'error';
    try {
      const next = own.transition(
        snapshot,
        session?.noteCommand(event, senders.get(event) ?? activeContext()) ?? event,
        scope,
      );
      status = next.status;
      return next;
    } finally {
      if (status !== 'active') session?.endAll(status === 'error');
    }
  },
});

/** The same agent, with spans for its runs, turns and tools, and for those of its sub-agents. */
export function withTracing<TContext, TOutput, TState, TPlaybook extends PlaybookTypes>(
  agent: Agent<TContext, TOutput, TState, TPlaybook>,
  options?: TracingOptions,
): Agent<TContext, TOutput, TState, TPlaybook>;
export function withTracing(agent: Agent, options: TracingOptions = {}): Agent {
  const { tracer = harmless(() => trace.getTracer('agentchart')), recordContent = false } = options;
  const instrument: Instrument = {
    wrapEffects,
    wrapLogic: (own, name) => wrapLogic(own, { tracer, recordContent, name }),
  };
  return withInstrument(agent, instrument, options.name);
}
