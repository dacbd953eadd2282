import type { BetaMessageParam } from '@anthropic-ai/sdk/resources/beta';
import type { ActorLogic, ActorRefFromLogic, AnyActorRef, AnyActorScope, SnapshotFrom } from 'xstate';
import { agentMachine } from '../../machines/agent/machine.ts';
import type { AgentCommand } from '../../machines/contract/commands.ts';
import type { AgentEvent } from '../../machines/contract/events.ts';
import type { Port } from '../../machines/contract/settings.ts';
import { toolCallMachine } from '../../machines/tool-call/machine.ts';
import { turnMachine } from '../../machines/turn/machine.ts';
import { ConfigurationError } from '../tools/configuration-error.ts';
import type { InferSchema } from '../tools/define-tool.ts';
import { Blueprint } from './config.ts';
import { type Effects, effects } from './effects.ts';
import type { AgentOptions } from './options.ts';
import { eventsToPassOn } from './pass-on.ts';
import { Runtime } from './resources.ts';
import { shortLived } from './short-lived.ts';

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
  provide(implementations: { actors: Partial<Effects> }): Agent<TContext, TOutput>;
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
  const turn = turnMachine.provide({ actors: { model, flushJournal, toolCall: shortLived(toolCall) } });
  return shortLived(agentMachine.provide({ actors: { ...own, flushJournal, turn: shortLived(turn) } }));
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

/** What an agent is made of. The library's own layers change a part of it to derive a variant. */
export interface Recipe {
  blueprint: Blueprint;
  actors: Effects;
  instrument?: Instrument | undefined;
  /** What an instrument calls the agent. */
  name?: string | undefined;
}

export interface Owner {
  recipe: Recipe;
  actor: Pick<AgentActor, 'getSnapshot'>;
}

const recipes = new WeakMap<object, Recipe>();
const owners = new WeakMap<Port, Owner>();

export function recipeOf(agent: object, field: string): Recipe {
  const recipe = recipes.get(agent);
  if (!recipe) throw new ConfigurationError(`${field} must be the result of createAgent()`);
  return recipe;
}

/** The agent, and the actor, that a port belongs to. */
export function ownerOf(port: Port): Owner {
  const owner = owners.get(port);
  if (!owner) throw new TypeError('This actor was not made from the result of createAgent().');
  return owner;
}

/** The charts, with the host's input turned into theirs: what is not plain data goes into a runtime behind a port. */
export function agentFrom(recipe: Recipe): Agent {
  const { blueprint, instrument, name } = recipe;
  const actors = instrument?.wrapEffects(recipe.actors) ?? recipe.actors;
  const charts = chartsByEffects.get(actors) ?? chartsWith(actors);
  chartsByEffects.set(actors, charts);
  const core: AgentCore = {
    getInitialSnapshot(scope: AnyActorScope, input) {
      const { sessionId = crypto.randomUUID(), context, messages } = input ?? {};
      if (typeof sessionId !== 'string') throw new TypeError('input.sessionId must be a string.');
      const runtime = new Runtime(blueprint, { sessionId, context }, messages);
      owners.set(runtime.port, { recipe, actor: scope.self });
      const { settings } = blueprint;
      return charts.getInitialSnapshot(scope, {
        ...runtime.initial(),
        port: runtime.port,
        settings,
        sessionId,
        seed: crypto.randomUUID(),
      });
    },
    transition(snapshot, event, scope: AnyActorScope) {
      const events = eventsToPassOn(snapshot, event);
      if (!events) return charts.transition(snapshot, event, scope);
      for (const emitted of events) scope.emit(emitted);
      return snapshot;
    },
  };
  const own: Pick<Agent, 'restoreSnapshot' | 'provide'> = {
    restoreSnapshot() {
      throw new Error(
        'An agent cannot be restored from a snapshot, which would run its tools again. Pass a store and input.sessionId.',
      );
    },
    provide({ actors: replaced }) {
      const unknown = Object.keys(replaced).find((key) => !(key in effects));
      if (unknown) throw new ConfigurationError(`actors.${unknown} is not one of ${Object.keys(effects).join(', ')}`);
      return agentFrom({ ...recipe, actors: { ...recipe.actors, ...replaced } });
    },
  };
  const agent: Agent = Object.assign(Object.create(charts), instrument?.wrapLogic(core, name) ?? core, own);
  recipes.set(agent, recipe);
  return agent;
}

/** Actor logic for any number of sessions: `createActor` it, or invoke it from a machine. */
export function createAgent<TContext = unknown, const TOutputSchema extends object | undefined = undefined>(
  options: AgentOptions<TContext, TOutputSchema>,
): Agent<TContext, TOutputSchema extends object ? InferSchema<TOutputSchema> : undefined>;
export function createAgent(options: AgentOptions): Agent {
  return agentFrom({ blueprint: new Blueprint(options), actors: effects });
}

/** The same agent, watched by `instrument`. */
export const withInstrument = (agent: Agent, instrument: Instrument, name?: string): Agent =>
  agentFrom({ ...recipeOf(agent, 'agent'), instrument, name });
