import { constants } from 'node:fs';
import { readdir, stat, unlink } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { type JournalRecord, SessionConflictError, type SessionInfo, type SessionStore } from '../store.ts';
import { checkpointIn } from '../stretches.ts';
import { deleteWithSubAgents } from '../sub-sessions.ts';
import { lastAnchor, readNear } from './anchors.ts';
import { appendTo, type Known } from './append.ts';
import { ignoring, inTurn, makeDirectory, syncDirectory, withFile } from './disk.ts';
import { FileIndex } from './file-index.ts';
import { fileNameOf, isJournalName, recordLine } from './format.ts';
import { generationOf, raiseGeneration } from './generations.ts';
import { headerIn, scan, skipUnreadable, stateOf } from './scan.ts';

const { O_APPEND, O_CREAT, O_RDONLY, O_RDWR } = constants;

/** A forgotten session costs one read of its file at its next append. */
const REMEMBERED_SESSIONS = 20_000;

const namesOwner = ({ entries }: JournalRecord): boolean =>
  entries.some((entry) => entry.type === 'labelled' && entry.owner !== undefined);

/** Keeps each session as a JSON Lines file in `directory`, which the first append or deletion creates. It must be on a local disk. */
export function fileStore(directory: string): SessionStore {
  if (typeof directory !== 'string' || directory === '') {
    throw new TypeError('fileStore needs the path of a directory, such as fileStore(".sessions").');
  }
  const root = resolve(directory);
  const known = new Map<string, Known>();
  const index = new FileIndex(root);

  function remember(name: string, file: Known | undefined): void {
    known.delete(name);
    if (file) known.set(name, file);
    if (known.size <= REMEMBERED_SESSIONS) return;
    const [oldest = name] = known.keys();
    known.delete(oldest);
  }

  async function remove(sessionId: string): Promise<void> {
    const name = fileNameOf(sessionId);
    await unlink(join(root, name)).catch(ignoring('ENOENT'));
    known.delete(name);
    await syncDirectory(root);
    if (index.exists) await index.refresh(name);
  }

  async function checkGeneration(sessionId: string, generation: number | undefined): Promise<void> {
    if (generation === undefined || generation === (await generationOf(root, sessionId))) return;
    throw new SessionConflictError(sessionId);
  }

  const store: SessionStore = {
    load: (sessionId, from = 0, to) =>
      inTurn(async () => {
        const name = fileNameOf(sessionId);
        const records: JournalRecord[] = [];
        const read = await withFile(join(root, name), O_RDONLY, async (file) => {
          const { size, stamp } = await stateOf(file);
          const keep = (record: JournalRecord, position: number): void => {
            if (position >= from) records[position - from] = record;
          };
          const cursor = await readNear(file, size, from, (start) => scan(file, start, size, keep, to));
          return { cursor, stamp, nameIsDurable: false };
        });
        if (to === undefined) remember(name, read);
        return records;
      }),

    async append(sessionId, position, record, generation) {
      const name = fileNameOf(sessionId);
      const append = {
        sessionId,
        position,
        id: record.id,
        line: recordLine(position, record),
        isCheckpoint: Boolean(checkpointIn(record)),
      };
      await inTurn(async () => {
        if (position === 0) {
          // A stale actor must not leave so much as an empty file.
          await checkGeneration(sessionId, generation);
          await makeDirectory(root);
        }
        const flags = O_RDWR | O_APPEND | (position === 0 ? O_CREAT : 0);
        const written = await withFile(join(root, name), flags, async (file) => {
          // With the file open, a deletion that this does not see has yet to unlink it.
          await checkGeneration(sessionId, generation);
          return appendTo(file, append, known.get(name));
        });
        if (!written) throw new SessionConflictError(sessionId);
        remember(name, written);
        if (namesOwner(record) || index.exists) await index.refresh(name);
      });
    },

    async list() {
      const names = (await readdir(root).catch(ignoring('ENOENT'))) ?? [];
      const sessions: SessionInfo[] = [];
      // One at a time, so that a long listing does not queue ahead of appends.
      for (const name of names.filter(isJournalName)) {
        const session = await inTurn(() => describe(join(root, name)).catch(skipUnreadable));
        if (session) sessions.push(session);
      }
      return sessions.sort((a, b) => b.updatedAt - a.updatedAt);
    },

    page: (query) => index.page(query),

    delete: (sessionId) =>
      deleteWithSubAgents(store, sessionId, {
        fence: (id) => inTurn(() => raiseGeneration(root, id)),
        remove: (id) => inTurn(() => remove(id)),
      }),

    lastCheckpoint: (sessionId) =>
      inTurn(async () => {
        const path = join(root, fileNameOf(sessionId));
        const anchor = await withFile(path, O_RDONLY, async (file) =>
          lastAnchor(file, (await file.handle.stat()).size, Infinity),
        );
        return anchor?.position ?? 0;
      }),

    generation: (sessionId) => generationOf(root, sessionId),
  };
  return store;
}

async function describe(path: string): Promise<SessionInfo | undefined> {
  const stats = await stat(path);
  if (!stats.isFile()) return undefined;
  const header = await withFile(path, O_RDONLY, (file) => headerIn(file, stats.size));
  return header && { sessionId: header.sessionId, updatedAt: Math.floor(stats.mtimeMs) };
}
