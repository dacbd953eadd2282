import { createHash, randomBytes } from 'node:crypto';
import { access, constants } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { listSessions, loadSession, type SessionStore, type StoredSession } from '../index.ts';
import { fileStore } from '../node.ts';
import type { Arguments } from './arguments.ts';
import { asUsageError, UsageError } from './exit.ts';

export interface ChosenSession {
  store: SessionStore;
  sessionId: string;
  /** What a resumed session holds. */
  stored?: StoredSession;
}

/** Each working directory and agent has its own, so that a stored call never runs among other files or tools than it was meant for. */
export function sessionFolder({ sessionDir, agent }: Arguments, workdir: string): string {
  const name = basename(workdir).replace(/\W+/g, '-').slice(0, 40);
  const place = agent === undefined ? workdir : `${workdir}\0${resolve(agent)}`;
  return join(sessionDir, `${name}-${createHash('sha256').update(place).digest('hex').slice(0, 12)}`);
}

/** The store makes missing folders when it first writes, so the nearest one that exists decides. */
const checkWritable = (path: string): Promise<void> =>
  access(path, constants.W_OK).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT' || dirname(path) === path) throw error;
    return checkWritable(dirname(path));
  });

export async function chooseSession(args: Arguments, workdir: string): Promise<ChosenSession> {
  const { sessionDir, resume } = args;
  const folder = sessionFolder(args, workdir);
  // Found out only in a run, this would cost the prompt that the user has typed.
  await checkWritable(folder).catch(
    asUsageError(`Cannot store sessions in ${sessionDir}. Choose another place with --session-dir`),
  );
  const store = fileStore(folder);
  if (resume === undefined) return { store, sessionId: randomBytes(6).toString('hex') };
  // A sub-agent's session is none to resume.
  const latest = async (): Promise<string[]> =>
    (await listSessions(store, { limit: 5 })).sessions.map(({ sessionId }) => sessionId);
  const sessionId = resume === true ? (await latest())[0] : resume;
  if (sessionId === undefined) throw new UsageError(`There is no session to resume for ${workdir}.`);
  const stored = await loadSession(store, sessionId);
  if (stored) return { store, sessionId, stored };
  const ids = await latest();
  const hint = ids.length > 0 ? `The latest are ${ids.join(', ')}.` : 'Run this where the session began.';
  throw new UsageError(`There is no session "${sessionId}" for ${workdir}. ${hint}`);
}
