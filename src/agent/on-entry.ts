import type { JournalEntry } from '../../machines/journal/entries.ts';
import type { AgentActor } from './agent.ts';
import { resourcesOf } from './resources.ts';

/** Tells of each entry as the actor makes it, with or without a store, and of each mark at once. `listener` must not throw. */
export function onEntry(actor: AgentActor, listener: (entry: JournalEntry) => void): void {
  resourcesOf(actor.getSnapshot().context).trace.listeners.add(listener);
}
