import { mkdtempDisposable, readdir } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from './run.ts';

/** Packs before any test starts, since packing builds, and the build rewrites files that the tests load. */
export default async function pack(project) {
  const scratch = await mkdtempDisposable(join(tmpdir(), 'agentchart-package-'));
  await run('.', 'npm', 'pack', '--pack-destination', scratch.path);
  const [file] = await readdir(scratch.path);
  project.provide('packed', join(scratch.path, file));
  project.provide('scratch', scratch.path);
  return () => scratch.remove();
}
