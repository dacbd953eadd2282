import { open, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { SessionStore } from '../index.ts';
import { startViewer, type ViewerOptions } from '../inspect/viewer/index.ts';
import { fileStore, sqliteStore } from '../node.ts';
import type { Arguments } from './arguments.ts';
import { asUsageError, EXIT, onStopSignal, UsageError } from './exit.ts';
import { sessionFolder } from './stored-session.ts';
import { prose } from './terminal/escape.ts';
import { agentAmong, exportsOf, loadAgent, type OwnAgent } from './user-module.ts';
import { warn } from './warn.ts';

interface Source {
  store: NonNullable<ViewerOptions['store']>;
  own?: OwnAgent | undefined;
}

const SQLITE_HEADER = 'SQLite format 3\0';

async function isSqlite(path: string): Promise<boolean> {
  await using file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(SQLITE_HEADER.length));
  return buffer.toString('latin1') === SQLITE_HEADER;
}

/** A folder with no session is more often the wrong one than a new one. */
async function hintFor(folder: string): Promise<string> {
  const names = await readdir(folder).catch(() => []);
  const database = names.find((name) => /\.(db|sqlite3?)$/.test(name));
  if (database) return `For a SQLite store, give its file: ${join(folder, database)}.`;
  return names.some((name) => name.endsWith('.jsonl'))
    ? 'Its .jsonl files are renamed, damaged, closed to you, or from a newer agentchart.'
    : 'They will show as they begin.';
}

const isStore = (value: object): value is SessionStore => 'load' in value && 'list' in value;

async function fromModule(path: string): Promise<Source> {
  const values = await exportsOf(path);
  const own = agentAmong(values, path);
  const store = values.find(isStore) ?? own?.options.store;
  if (store) return { store, own };
  throw new UsageError(
    own
      ? `The agent in ${path} has no store. For its sessions from this command, run agentchart view --agent ${path}.`
      : `${path} must export a store or an agent that has one: as its default, as "store" or as "agent".`,
  );
}

async function openPath(path: string): Promise<Source> {
  const found = await stat(path).catch(asUsageError(`Cannot open ${path}`));
  if (found.isDirectory()) return { store: fileStore(path) };
  if (/\.[cm]?[jt]s$/.test(path)) return fromModule(path);
  if (await isSqlite(path).catch(asUsageError(`Cannot open ${path}`))) {
    return { store: await Promise.try(sqliteStore, path, { readOnly: true }).catch(asUsageError()) };
  }
  const hint = path.endsWith('.jsonl') ? ' Give the folder that it is in.' : '';
  throw new UsageError(`${path} is no folder of sessions, SQLite file or module.${hint}`);
}

/** `agentchart view`: serves stored sessions until a signal comes. Resolves to the exit code. */
export async function view(args: Arguments): Promise<number> {
  const { source, port } = args;
  const named = args.agent === undefined ? undefined : await loadAgent(args.agent);
  const folder = sessionFolder(args, process.cwd());
  const { store, own = named }: Source = source ? await openPath(source) : { store: fileStore(folder) };
  const where = source ?? process.cwd();
  const sessions = await store.list().catch(asUsageError(`Cannot list the sessions of ${where}`));
  const viewer = await startViewer({ port, store, playbook: own?.options.playbook }).catch(asUsageError());
  const stopped = new Promise(onStopSignal);
  if (sessions.length === 0) warn(`There are no sessions of ${where} yet. ${await hintFor(source ?? folder)}`);
  console.log(`${viewer.url}\nShowing the sessions of ${prose(where)}, read-only. Ctrl-C stops.`);
  await stopped;
  await viewer.close();
  return EXIT.completed;
}
