import type { JournalEntry, QueuedPrompt } from '../../machines/journal/entries.ts';
import type { SessionStore } from './store.ts';
import { pickFrom } from './stretches.ts';

/** A call's id has no `/`, so the last one always parts the two. */
export const subSessionId = (sessionId: string, toolUseId: string): string => `${sessionId}/${toolUseId}`;

/** The id of a sub-agent's prompt, which marks its parent's round. */
const ROUND_MARK = /^\d+-\d+$/;

/** A chat's message can have such an id too, but it interrupts. */
export const isSubAgentPrompt = (prompt: QueuedPrompt | undefined): boolean =>
  prompt?.delivery !== 'interrupt' && ROUND_MARK.test(prompt?.id ?? '');

/** The shape of a session's id proves nothing, since a host may choose any. */
export const isSubAgentJournal = (entries: readonly JournalEntry[]): boolean =>
  entries.some((entry) => entry.type === 'labelled' && entry.subAgent) ||
  isSubAgentPrompt(entries.find((entry) => entry.type === 'queued')?.prompt);

/** A sub-agent runs as an idempotent call, whose start is durable before the child exists. One id for each start. */
export const idempotentStarts = (entries: readonly JournalEntry[]): string[] =>
  entries.flatMap((entry) => (entry.type === 'started' && entry.effect === 'idempotent' ? entry.toolUseId : []));

type Reader = Pick<SessionStore, 'load' | 'list' | 'lastCheckpoint'>;

/** As much of an entry as tells of sub-agents, without the content that makes a journal large. */
function outline(entry: JournalEntry): JournalEntry[] {
  if (entry.type === 'settled') return [{ ...entry, state: undefined, result: { ...entry.result, content: '' } }];
  if (entry.type === 'queued') return [{ ...entry, prompt: { ...entry.prompt, content: [] } }];
  return entry.type === 'started' || entry.type === 'labelled' ? [entry] : [];
}

export const outlineOf = (store: Reader, sessionId: string): Promise<JournalEntry[]> =>
  pickFrom(store, sessionId, outline);

/** A damaged journal can still be deleted. */
const readable = (store: Reader, sessionId: string): Promise<JournalEntry[] | undefined> =>
  outlineOf(store, sessionId).catch(() => undefined);

async function childrenByCall(store: Reader, sessionId: string, entries: JournalEntry[]): Promise<string[]> {
  const succeeded = new Set<string>();
  for (const entry of entries) {
    if (entry.type === 'started') succeeded.delete(entry.toolUseId);
    if (entry.type === 'settled' && !entry.result.is_error) succeeded.add(entry.result.tool_use_id);
  }
  const children: string[] = [];
  for (const toolUseId of new Set(idempotentStarts(entries))) {
    const id = subSessionId(sessionId, toolUseId);
    const isUnused = (await store.load(id, 0, 1).catch(() => undefined))?.length === 0;
    const journal = isUnused ? [] : await readable(store, id);
    const mayStillBegin = isUnused && !succeeded.has(toolUseId);
    if (!journal || mayStillBegin || isSubAgentJournal(journal)) children.push(id);
  }
  return children;
}

async function childrenByName(store: Reader, sessionId: string): Promise<string[]> {
  const prefix = subSessionId(sessionId, '');
  const children: string[] = [];
  for (const { sessionId: id } of await store.list()) {
    const isBelow = id.startsWith(prefix) && !id.includes('/', prefix.length);
    if (isBelow && isSubAgentJournal((await readable(store, id)) ?? [])) children.push(id);
  }
  return children;
}

/** What a store does to one session, for `deleteWithSubAgents`. */
export interface Deletion {
  /** Raises the id's generation, durably, whether or not it has a journal. */
  fence(sessionId: string): Promise<void>;
  /** Removes the journal, if there is one. */
  remove(sessionId: string): Promise<void>;
}

/** The whole of a store's `delete`. A parent goes last, so that a deletion that was cut short can be repeated. */
export async function deleteWithSubAgents(store: Reader, sessionId: string, deletion: Deletion): Promise<void> {
  await deletion.fence(sessionId);
  const entries = await readable(store, sessionId);
  const children = await (entries ? childrenByCall(store, sessionId, entries) : childrenByName(store, sessionId));
  for (const child of children) await deleteWithSubAgents(store, child, deletion);
  // An actor that began since the first fence has read the old journal. The second stops it.
  await deletion.remove(sessionId);
  await deletion.fence(sessionId);
}
