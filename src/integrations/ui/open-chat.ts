import type { SessionStore } from '../../index.ts';
import { type Listing, nextListing, type OpenedJournal, openJournal } from '../../integration.ts';
import { forbidden } from './refusal.ts';
import type { RunnerSession } from './runner.ts';

/** Reads the end of a chat's journal. A host's own session, or a sub-agent's, can have an id that looks like an owner's chat. */
export async function openChat(store: SessionStore, { sessionId, owner }: RunnerSession): Promise<OpenedJournal> {
  const opened = await openJournal(store, sessionId);
  const stored = opened.records.reduce<Listing | undefined>(nextListing, undefined);
  // Format 1 stored neither fact.
  const isSubAgent = stored?.isSubAgent && !stored.isFormat1;
  if (owner !== undefined && (isSubAgent || (stored?.owner ?? owner) !== owner)) throw forbidden();
  return opened;
}
