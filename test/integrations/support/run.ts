import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

// What npm tells its scripts about this project would otherwise steer the installs into it.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([key]) => !/^npm_(config_(local_)?prefix|package_|lifecycle_)/i.test(key)),
);

/** For a step that builds or installs. */
export const LONG = 900_000;

export const run = async (cwd, command, ...args) => (await promisify(execFile)(command, args, { cwd, env })).stdout;
