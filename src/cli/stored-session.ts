import { createHash, randomBytes } from 'node:crypto';
import { access, constants } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { loadSession, type SessionStore, type StoredSession } from '../index.ts';
import { fileStore } from '../node.ts';
import type { Arguments } from './arguments.ts';
import { asUsageError, UsageError } from './exit.ts';

export interface ChosenSession {
  store: SessionStore;
  sessionId: string;
  /** What a resumed session holds. */
  stored?: StoredSession;
}

/** Each working directory has its own sessions, so that a stored call never runs among other files than it was meant for. */
function folderFor(workdir: string): string {
  const name = basename(workdir).replace(/\W+/g, '-').slice(0, 40);
  return `${name}-${createHash('sha256').update(workdir).digest('hex').slice(0, 12)}`;
}

/** The store makes missing folders when it first writes, so the nearest one that exists decides. */
const checkWritable = (path: string): Promise<void> =>
  access(path, constants.W_OK).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT' || dirname(path) === path) throw error;
    return checkWritable(dirname(path));
  });

export async function chooseSession({ sessionDir, resume }: Arguments, workdir: string): Promise<ChosenSession> {
  const folder = join(sessionDir, folderFor(workdir));
  // Found out only in a run, this would cost the prompt that the user has typed.
  await checkWritable(folder).catch(
    asUsageError(`Cannot store sessions in ${sessionDir}. Choose another place with --session-dir`),
  );
  const store = fileStore(folder);
  if (resume === undefined) return { store, sessionId: randomBytes(6).toString('hex') };
  const sessionId = resume === true ? (await store.list())[0]?.sessionId : resume;
  if (sessionId === undefined) throw new UsageError(`There is no session to resume for ${workdir}.`);
  const stored = await loadSession(store, sessionId);
  if (stored) return { store, sessionId, stored };
  const latest = (await store.list()).slice(0, 5).map((session) => session.sessionId);
  const hint = latest.length > 0 ? `The latest are ${latest.join(', ')}.` : 'Run this where the session began.';
  throw new UsageError(`There is no session "${sessionId}" for ${workdir}. ${hint}`);
}
