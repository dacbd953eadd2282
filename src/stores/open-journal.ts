import { lastAppends } from './handover.ts';
import type { JournalWriter } from './journal-writer.ts';
import { SessionConflictError, type SessionStore } from './store.ts';
import { latestStretch, type Stretch } from './stretches.ts';
import { idempotentStarts, isSubAgentJournal, outlineOf } from './sub-sessions.ts';

/** The call that a sub-agent answers, and the journal that holds it. */
export interface ParentCall {
  journal: JournalWriter;
  toolUseId: string;
}

/** The records from the last checkpoint on, and the generation that they belong to. */
export interface OpenedJournal extends Stretch {
  sessionId: string;
  generation: number | undefined;
}

/** In this order, a deletion between the two readings leaves the actor with a generation that is out of date. */
async function read(store: SessionStore, sessionId: string): Promise<OpenedJournal> {
  const [generation, from = 0] = await Promise.all([store.generation?.(sessionId), store.lastCheckpoint?.(sessionId)]);
  return { sessionId, generation, ...(await latestStretch(store, sessionId, from)) };
}

async function isFirstStart(store: SessionStore, { journal, toolUseId }: ParentCall): Promise<boolean> {
  return idempotentStarts(await outlineOf(store, journal.sessionId)).filter((id) => id === toolUseId).length === 1;
}

/** Deletion fences a parent before its children. So if the parent stands, the child has read its generation in time. */
async function checkStands({ journal }: ParentCall): Promise<void> {
  if (await journal.wasDeleted()) throw new SessionConflictError(journal.sessionId);
}

/** Reads a session for an actor that may go on to write it. */
export async function openJournal(store: SessionStore, sessionId: string, parent?: ParentCall): Promise<OpenedJournal> {
  await lastAppends(store, sessionId);
  const opened = await read(store, sessionId);
  if (!parent) return opened;
  const isLeftOver = opened.records.length > 0 && (await isFirstStart(store, parent));
  await checkStands(parent);
  if (opened.records.length > 0 && !isSubAgentJournal(await outlineOf(store, sessionId))) {
    throw new Error(`the id ${JSON.stringify(sessionId)} is taken by a session that is no sub-agent's`);
  }
  if (!isLeftOver) return opened;
  // It answered an earlier session under the parent's id, which was deleted without it.
  await store.delete(sessionId);
  const fresh = await read(store, sessionId);
  await checkStands(parent);
  return fresh;
}
