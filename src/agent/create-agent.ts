import type { AnyActorScope } from 'xstate';
import { agentMachine } from '../../machines/agent/machine.ts';
import { toolCallMachine } from '../../machines/tool-call/machine.ts';
import { turnMachine } from '../../machines/turn/machine.ts';
import { checkOwner } from '../stores/owner.ts';
import type { PlaybookTypes } from '../playbook/types.ts';
import { ConfigurationError } from '../tools/configuration-error.ts';
import type { NeededState, StateOf } from '../tools/infer-tools.ts';
import type { Agent, AgentActor, AgentInput, AgentLogic, AgentSnapshot } from './agent.ts';
import { AgentConfig } from './config.ts';
import { type Effects, effects } from './effects.ts';
import type { AgentOptions, OutputOf, SessionFacts } from './options.ts';
import { type PersistedAgent, persist, readPersisted } from './persistence.ts';
import { resourcesOf, SessionResources } from './resources.ts';
import { startTellingParent, tellParentOfPhase } from './parent.ts';

export type { Agent, AgentActor, AgentInput, AgentSnapshot };

function chartsWith(actors: Effects): typeof agentMachine {
  const { model, awaitCapacity, flushJournal, validateInput, authorize, awaitLingeringWrites, runTool, ...own } =
    actors;
  const toolCall = toolCallMachine.provide({
    actors: { validateInput, authorize, awaitLingeringWrites, flushJournal, runTool },
  });
  const turn = turnMachine.provide({ actors: { model, awaitCapacity, flushJournal, toolCall } });
  return agentMachine.provide({ actors: { ...own, flushJournal, turn, toolCall } });
}

/** `provide` rebuilds every state node, so all agents with the same effects share one set of charts. */
const chartsByEffects = new WeakMap<Effects, typeof agentMachine>();

export type AgentCore = Pick<AgentLogic, 'getInitialSnapshot' | 'transition'>;

/** Watches an agent from inside. It outlasts `provide`, and passes to sub-agents that have none. */
export interface Instrument {
  /** Gives the same answer for the same `own`, so that charts are shared. */
  wrapEffects(own: Effects): Effects;
  wrapLogic(own: AgentCore, name: string | undefined): AgentCore;
}

/** A restored actor begins as a new one does, so that an instrument sees it too. */
const restoring = new WeakMap<AnyActorScope, PersistedAgent>();

const ACTIVE = { status: 'active', output: undefined, error: undefined } as const;

const configs = new WeakMap<object, AgentConfig>();

export function configOf(agent: object, field: string): AgentConfig {
  const config = configs.get(agent);
  if (!config) throw new ConfigurationError(`${field} must be the result of createAgent()`);
  return config;
}

/** Builds the actor logic. Clients, tools and the store live in `SessionResources`, so they never show in snapshots. */
export function agentFrom(config: AgentConfig): Agent {
  const { instrument, name, effects: own } = config.parts;
  const actors = instrument?.wrapEffects(own) ?? own;
  const charts = chartsByEffects.get(actors) ?? chartsWith(actors);
  chartsByEffects.set(actors, charts);
  function open(
    scope: AnyActorScope,
    facts: SessionFacts,
    start: { owner: string | undefined; messages?: unknown; persisted?: PersistedAgent },
  ): AgentSnapshot {
    const resources = new SessionResources(config, scope.self, facts, start);
    const initial = resources.journal.initial();
    const restore = start.persisted ? [{ type: 'restore' as const, wasRunning: start.persisted.wasRunning }] : [];
    const close = start.persisted?.isClosing ? [{ type: 'close' as const }] : [];
    const inbox = [...(initial.inbox ?? []), ...restore, ...close];
    const { sessionId } = facts;
    return charts.getInitialSnapshot(scope, {
      ...initial,
      inbox,
      resources,
      settings: config.settings,
      sessionId,
      seed: crypto.randomUUID(),
    });
  }
  const core: AgentCore = {
    getInitialSnapshot(scope: AnyActorScope, input) {
      const { sessionId = crypto.randomUUID(), owner, context, messages } = input ?? {};
      if (typeof sessionId !== 'string') throw new TypeError('input.sessionId must be a string.');
      if (owner !== undefined) checkOwner(owner, 'input.owner');
      return open(scope, { sessionId, context }, { owner, messages, persisted: restoring.get(scope) });
    },
    transition(snapshot, event, scope: AnyActorScope) {
      const next = charts.transition(snapshot, event, scope);
      if (next.value !== snapshot.value) tellParentOfPhase(scope);
      return next;
    },
  };
  const rest: Pick<Agent, 'start' | 'getPersistedSnapshot' | 'restoreSnapshot' | 'provide'> = {
    start(snapshot, scope: AnyActorScope) {
      startTellingParent(scope, snapshot.context.sessionId);
      charts.start(snapshot);
    },
    // Restored, it is a new actor on the same session, so one that had closed is open again.
    getPersistedSnapshot: (snapshot) => ({ ...ACTIVE, ...persist(snapshot, resourcesOf(snapshot.context)) }),
    restoreSnapshot(value, scope: AnyActorScope) {
      const persisted = readPersisted(value);
      restoring.set(scope, persisted);
      return agent.getInitialSnapshot(scope, { sessionId: persisted.sessionId, owner: persisted.owner });
    },
    provide({ actors: replaced = {}, ...others }) {
      const [other] = Object.keys(others);
      if (other)
        throw new ConfigurationError(
          `${other} cannot be provided, since the loop's promises rest on them. Only actors can`,
        );
      const unknown = Object.keys(replaced).find((key) => !(key in effects));
      if (unknown) throw new ConfigurationError(`actors.${unknown} is not one of ${Object.keys(effects).join(', ')}`);
      return agentFrom(config.with({ effects: { ...own, ...replaced } }));
    },
  };
  const agent: Agent = Object.assign(Object.create(charts), instrument?.wrapLogic(core, name) ?? core, rest);
  configs.set(agent, config);
  return agent;
}

/** The initial state is required once a tool declares its type. */
type InitialState<TNeeded> = unknown extends TNeeded ? unknown : { state: TNeeded };

/** Actor logic for any number of sessions. With the option `context`, an actor's input needs none. */
export function createAgent<
  TContext = unknown,
  const TOutputSchema extends object | undefined = object | undefined,
  TState = unknown,
  TTools = unknown,
  TPlaybook extends PlaybookTypes = PlaybookTypes,
>(
  options: AgentOptions<TContext, TOutputSchema, TState, TTools, TPlaybook> &
    InitialState<NeededState<TTools>> & { context: object },
): Agent<TContext | undefined, OutputOf<TOutputSchema>, StateOf<TState, TTools>, TPlaybook>;
/** Actor logic for any number of sessions: `createActor` it, or invoke it from a machine. */
export function createAgent<
  TContext = unknown,
  const TOutputSchema extends object | undefined = object | undefined,
  TState = unknown,
  TTools = unknown,
  TPlaybook extends PlaybookTypes = PlaybookTypes,
>(
  options: AgentOptions<TContext, TOutputSchema, TState, TTools, TPlaybook> & InitialState<NeededState<TTools>>,
): Agent<TContext, OutputOf<TOutputSchema>, StateOf<TState, TTools>, TPlaybook>;
export function createAgent(options: AgentOptions): Agent {
  return agentFrom(new AgentConfig(options, { effects }));
}

/** The same agent, watched by `instrument`. */
export function withInstrument<TContext, TOutput, TState, TPlaybook extends PlaybookTypes>(
  agent: Agent<TContext, TOutput, TState, TPlaybook>,
  instrument: Instrument,
  name?: string,
): Agent<TContext, TOutput, TState, TPlaybook>;
export function withInstrument(agent: Agent, instrument: Instrument, name?: string): Agent {
  return agentFrom(configOf(agent, 'agent').with({ instrument, name }));
}

/** What `createAgent` was given. `undefined` for anything that this copy of the package did not make. */
export const getOptions = (agent: object): AgentOptions | undefined => configs.get(agent)?.options;

/** The same agent, with these options in place of its own. Its instrument and provided effects stay. */
export function withOptions(agent: object, options: Partial<AgentOptions>): Agent {
  const config = configOf(agent, 'agent');
  return agentFrom(config.with({}, { ...config.options, ...options }));
}
