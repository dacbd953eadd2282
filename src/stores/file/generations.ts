import { open, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { ignoring, makeDirectory, syncDirectory } from './disk.ts';
import { hashOf } from './format.ts';

const FOLDER = '.deleted';

/** A generation is the length of a file, so processes raise it without a lock and never read half of it. */
export async function generationOf(root: string, sessionId: string): Promise<number> {
  const stats = await stat(join(root, FOLDER, hashOf(sessionId))).catch(ignoring('ENOENT'));
  return stats?.size ?? 0;
}

export async function raiseGeneration(root: string, sessionId: string): Promise<void> {
  const folder = join(root, FOLDER);
  await makeDirectory(folder);
  await using file = await open(join(folder, hashOf(sessionId)), 'a', 0o600);
  await file.appendFile('\n');
  await file.datasync();
  await syncDirectory(folder);
}
