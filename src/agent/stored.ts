import { memoryStore } from '../stores/memory-store.ts';
import type { OpenedJournal } from '../stores/open-journal.ts';
import type { SessionStore } from '../stores/store.ts';
import { type Agent, type AgentActor, agentFrom, configOf } from './create-agent.ts';
import { resourcesOf } from './resources.ts';

/** The store that an actor keeps its session in. */
export const getStore = (actor: AgentActor): SessionStore | undefined =>
  resourcesOf(actor.getSnapshot().context).config.options.store;

/** The agent and its store or, if it has none, the same agent on a new store in memory. It makes no actor. */
export function withSomeStore(agent: Agent): { agent: Agent; store: SessionStore } {
  const config = configOf(agent, 'agent');
  const { store = memoryStore() } = config.options;
  return { store, agent: config.options.store ? agent : agentFrom(config.with({}, { ...config.options, store })) };
}

/** Gives an actor that has not started what `openJournal` read, so that it does not read it again. */
export const startFrom = (actor: AgentActor, opened: OpenedJournal): void =>
  resourcesOf(actor.getSnapshot().context).journal.startFrom(opened);

/** Resolves once all that the actor has recorded so far is durable. Rejects if the store has failed. */
export async function flushSession(actor: AgentActor): Promise<void> {
  const resources = resourcesOf(actor.getSnapshot().context);
  await resources.answerChecks.settled;
  await resources.journal.flush();
}

/** Whether the actor's session has been deleted since the actor read it. If so, it can store nothing more. */
export const wasDeleted = (actor: AgentActor): Promise<boolean> =>
  resourcesOf(actor.getSnapshot().context).journal.wasDeleted();
