import { mkdir, open } from 'node:fs/promises';
import { dirname, toNamespacedPath } from 'node:path';
import type { OpenFile } from './scan.ts';

/** For `catch`: turns the named system errors into `undefined`. */
export const ignoring =
  (...codes: string[]) =>
  (error: NodeJS.ErrnoException): undefined => {
    if (!codes.includes(error.code ?? '')) throw error;
  };

/** Resolves to `undefined` if there is no such file. */
export async function withFile<T>(
  path: string,
  flags: number,
  use: (file: OpenFile) => Promise<T>,
): Promise<T | undefined> {
  await using handle = await open(path, flags, 0o600).catch(ignoring('ENOENT'));
  return handle && (await use({ path, handle }));
}

/** Makes the names in a directory durable. Windows cannot sync a directory. */
export async function syncDirectory(path: string): Promise<void> {
  if (process.platform !== 'win32') await withFile(path, 0, ({ handle }) => handle.sync());
}

export async function makeDirectory(path: string): Promise<void> {
  const first = await mkdir(path, { recursive: true, mode: 0o700 });
  if (first === undefined) return;
  for (let made = path; toNamespacedPath(made).startsWith(toNamespacedPath(first)); made = dirname(made)) {
    await syncDirectory(dirname(made));
  }
}

/** Runs at most `limit` jobs at once, in the order of their arrival. */
function limiter(limit: number): <T>(job: () => Promise<T>) => Promise<T> {
  const waiting: (() => void)[] = [];
  let free = limit;
  return async (job) => {
    if (free > 0) free--;
    else await new Promise<void>((resolve) => waiting.push(resolve));
    try {
      return await job();
    } finally {
      const next = waiting.shift();
      if (next) next();
      else free++;
    }
  };
}

/** Shared by all stores, as the process's descriptors are. */
export const inTurn = limiter(32);
