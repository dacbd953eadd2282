import type { SessionStore } from '../stores/store.ts';
import { type Agent, type AgentActor, recipeOf } from './create-agent.ts';
import { runtimeOf } from './resources.ts';

/** The store that an agent, or an actor made from one, keeps its sessions in. */
export const getStore = (of: Agent<never> | AgentActor): SessionStore | undefined =>
  ('send' in of ? runtimeOf(of.getSnapshot().context.port) : recipeOf(of, 'agent')).blueprint.options.store;

/** Resolves once all that the actor has recorded so far is durable. Rejects if the store has failed. */
export const flushSession = (actor: AgentActor): Promise<void> => runtimeOf(actor.getSnapshot().context.port).flush();
