import type { SessionStore } from '../stores/store.ts';
import { type Agent, type AgentActor, configOf } from './create-agent.ts';
import { resourcesOf } from './resources.ts';

/** The store that an agent, or an actor made from one, keeps its sessions in. */
export const getStore = (of: Agent<never> | AgentActor): SessionStore | undefined =>
  ('send' in of ? resourcesOf(of.getSnapshot().context).config : configOf(of, 'agent')).options.store;

/** Resolves once all that the actor has recorded so far is durable. Rejects if the store has failed. */
export const flushSession = (actor: AgentActor): Promise<void> => resourcesOf(actor.getSnapshot().context).flush();
