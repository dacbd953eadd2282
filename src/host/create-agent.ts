import type { BetaMessageParam } from '@anthropic-ai/sdk/resources/beta';
import type { ActorLogic, ActorRefFromLogic, AnyActorRef, AnyActorScope, SnapshotFrom } from 'xstate';
import { agentMachine } from '../../machines/agent/machine.ts';
import type { AgentCommand } from '../../machines/protocol/commands.ts';
import type { AgentEvent } from '../../machines/protocol/events.ts';
import { toolCallMachine } from '../../machines/tool-call/machine.ts';
import { turnMachine } from '../../machines/turn/machine.ts';
import { ConfigurationError } from '../tools/configuration-error.ts';
import type { InferSchema } from '../tools/define-tool.ts';
import { Blueprint } from './blueprint.ts';
import { type Effects, effects } from './effects.ts';
import type { AgentOptions } from './options.ts';
import { Runtime } from './runtime.ts';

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
  const turn = turnMachine.provide({ actors: { model, flushJournal, toolCall } });
  return agentMachine.provide({ actors: { ...own, flushJournal, turn } });
}

/** `provide` rebuilds every state node, so all agents with the real effects share one set of charts. */
let sharedCharts: typeof agentMachine | undefined;

/** The charts, with the host's input turned into theirs: what is not plain data goes into a runtime behind a port. */
function agentFrom(blueprint: Blueprint, actors: Effects): Agent {
  const charts = actors === effects ? (sharedCharts ??= chartsWith(effects)) : chartsWith(actors);
  const own: Pick<Agent, 'getInitialSnapshot' | 'restoreSnapshot' | 'provide'> = {
    getInitialSnapshot(scope: AnyActorScope, input) {
      const { sessionId = crypto.randomUUID(), context, messages } = input ?? {};
      if (typeof sessionId !== 'string') throw new TypeError('input.sessionId must be a string.');
      const runtime = new Runtime(blueprint, { sessionId, context }, messages);
      const { settings } = blueprint;
      return charts.getInitialSnapshot(scope, {
        ...runtime.initial(),
        port: runtime.port,
        settings,
        sessionId,
        seed: crypto.randomUUID(),
      });
    },
    restoreSnapshot() {
      throw new Error(
        'An agent cannot be restored from a snapshot, which would run its tools again. Pass a store and input.sessionId.',
      );
    },
    provide({ actors: replaced }) {
      const unknown = Object.keys(replaced).find((name) => !(name in effects));
      if (unknown) throw new ConfigurationError(`actors.${unknown} is not one of ${Object.keys(effects).join(', ')}`);
      return agentFrom(blueprint, { ...actors, ...replaced });
    },
  };
  return Object.assign(Object.create(charts), own);
}

/** Actor logic for any number of sessions: `createActor` it, or invoke it from a machine. */
export function createAgent<TContext = unknown, const TOutputSchema extends object | undefined = undefined>(
  options: AgentOptions<TContext, TOutputSchema>,
): Agent<TContext, TOutputSchema extends object ? InferSchema<TOutputSchema> : undefined>;
export function createAgent(options: AgentOptions): Agent {
  return agentFrom(new Blueprint(options), effects);
}
