import type { BetaMessageParam } from '@anthropic-ai/sdk/resources/beta';
import {
  type ActorLogic,
  type ActorRefFromLogic,
  type AnyActorRef,
  type AnyActorScope,
  fromCallback,
  type SnapshotFrom,
} from 'xstate';
import { agentMachine } from '../../machines/agent/machine.ts';
import type { AgentCommand } from '../../machines/contract/commands.ts';
import type { AgentEvent } from '../../machines/contract/events.ts';
import { toolCallMachine } from '../../machines/tool-call/machine.ts';
import { turnMachine } from '../../machines/turn/machine.ts';
import { ConfigurationError } from '../tools/configuration-error.ts';
import type { InferSchema } from '../tools/define-tool.ts';
import { AgentConfig } from './config.ts';
import { type Effects, effects } from './effects.ts';
import type { AgentOptions } from './options.ts';
import { SessionResources } from './resources.ts';

interface SessionInput {
  /** Picks the stored session. Default: a new, random one. */
  sessionId?: string | undefined;
  /** The history that a new session begins with. It is repaired if need be, and ignored if the session is stored already. */
  messages?: readonly BetaMessageParam[] | undefined;
}

/** `context` is required once a tool, a policy or a factory declares its type. */
export type AgentInput<TContext = unknown> = undefined extends TContext
  ? (SessionInput & { context?: TContext }) | undefined
  : SessionInput & { context: TContext };

export type AgentSnapshot = SnapshotFrom<typeof agentMachine>;

export interface Agent<TContext = unknown, TOutput = unknown>
  extends ActorLogic<AgentSnapshot, AgentCommand, AgentInput<TContext>, AnyActorRef['system'], AgentEvent<TOutput>> {
  /** The same agent with some of its effects replaced, in whichever chart names them. */
  provide(implementations: { actors?: Partial<Effects> }): Agent<TContext, TOutput>;
}

export type AgentActor<TOutput = unknown> = Pick<
  ActorRefFromLogic<Agent<unknown, TOutput>>,
  'send' | 'on' | 'subscribe' | 'getSnapshot'
>;

function chartsWith(actors: Effects): typeof agentMachine {
  const { model, flushJournal, validateInput, authorize, awaitLingeringWrites, runTool, ...own } = actors;
  const toolCall = toolCallMachine.provide({
    actors: { validateInput, authorize, awaitLingeringWrites, flushJournal, runTool },
  });
  const turn = turnMachine.provide({ actors: { model, flushJournal, toolCall } });
  return agentMachine.provide({ actors: { ...own, flushJournal, turn } });
}

/** `provide` rebuilds every state node, so all agents with the same effects share one set of charts. */
const chartsByEffects = new WeakMap<Effects, typeof agentMachine>();

export type AgentCore = Pick<Agent, 'getInitialSnapshot' | 'transition'>;

/** Watches an agent from inside. It outlasts `provide`, and passes to sub-agents that have none. */
export interface Instrument {
  /** Gives the same answer for the same `own`, so that charts are shared. */
  wrapEffects(own: Effects): Effects;
  wrapLogic(own: AgentCore, name: string | undefined): AgentCore;
}

const configs = new WeakMap<object, AgentConfig>();

export function configOf(agent: object, field: string): AgentConfig {
  const config = configs.get(agent);
  if (!config) throw new ConfigurationError(`${field} must be the result of createAgent()`);
  return config;
}

/** Emitted events do not bubble. `sendParent` throws where there is no parent, whereas `sendBack` does nothing. */
const tellsParent = fromCallback(({ self, sendBack }) => {
  for (const type of ['result', 'approval_request'])
    self.on(type, (event) => sendBack({ ...event, type: `agent.${type}` }));
});

/** Builds the actor logic. Clients, tools and the store live in `SessionResources`, so they never show in snapshots. */
export function agentFrom(config: AgentConfig): Agent {
  const { instrument, name, effects: own } = config.parts;
  const actors = instrument?.wrapEffects(own) ?? own;
  const charts = chartsByEffects.get(actors) ?? chartsWith(actors);
  chartsByEffects.set(actors, charts);
  const core: AgentCore = {
    getInitialSnapshot(scope: AnyActorScope, input) {
      const { sessionId = crypto.randomUUID(), context, messages } = input ?? {};
      if (typeof sessionId !== 'string') throw new TypeError('input.sessionId must be a string.');
      const resources = new SessionResources(config, scope.self, { sessionId, context }, messages);
      const chartInput = {
        ...resources.initial(),
        resources,
        settings: config.settings,
        sessionId,
        seed: crypto.randomUUID(),
      };
      return charts.getInitialSnapshot(scope, chartInput);
    },
    transition: (snapshot, event, scope: AnyActorScope) => charts.transition(snapshot, event, scope),
  };
  const rest: Pick<Agent, 'start' | 'restoreSnapshot' | 'provide'> = {
    start(snapshot, scope: AnyActorScope) {
      tellsParent.start?.(tellsParent.getInitialSnapshot(scope, undefined), scope);
      charts.start(snapshot);
    },
    restoreSnapshot() {
      throw new Error(
        'An agent cannot be restored from a snapshot, which would run its tools again. Pass a store and input.sessionId.',
      );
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

/** Actor logic for any number of sessions: `createActor` it, or invoke it from a machine. */
export function createAgent<TContext = unknown, const TOutputSchema extends object | undefined = undefined>(
  options: AgentOptions<TContext, TOutputSchema>,
): Agent<TContext, TOutputSchema extends object ? InferSchema<TOutputSchema> : undefined>;
export function createAgent(options: AgentOptions): Agent {
  return agentFrom(new AgentConfig(options, { effects }));
}

/** The same agent, watched by `instrument`. */
export function withInstrument<TContext, TOutput>(
  agent: Agent<TContext, TOutput>,
  instrument: Instrument,
  name?: string,
): Agent<TContext, TOutput>;
export function withInstrument(agent: Agent, instrument: Instrument, name?: string): Agent {
  return agentFrom(configOf(agent, 'agent').with({ instrument, name }));
}
