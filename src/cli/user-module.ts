import { access } from 'node:fs/promises';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { AgentOptions } from '../index.ts';
import { describeError, getOptions } from '../integration.ts';
import { UsageError } from './exit.ts';

export interface OwnAgent {
  agent: object;
  options: AgentOptions;
}

/** Runs the module, and gives those of its exports that may be an agent or a store. */
export async function exportsOf(path: string): Promise<object[]> {
  await access(path).catch(() => {
    throw new UsageError(`There is no file ${path}.`);
  });
  try {
    const module: Record<string, unknown> = await import(pathToFileURL(resolve(path)).href);
    const values = await Promise.all([module.default, module.agent, module.store]);
    return values.filter((value) => typeof value === 'object' && value !== null);
  } catch (error) {
    throw new UsageError(`Cannot load ${path}: ${describeError(error)}`);
  }
}

export function agentAmong(values: readonly object[], path: string): OwnAgent | undefined {
  for (const agent of values) {
    const options = getOptions(agent);
    if (options) return { agent, options };
  }
  if (!values.some((value) => 'getInitialSnapshot' in value && 'id' in value && value.id === 'agent')) return undefined;
  throw new UsageError(
    `The agent in ${path} comes from another copy of agentchart than this command. Run that project's own: npx agentchart.`,
  );
}

export async function loadAgent(path: string): Promise<OwnAgent> {
  const own = agentAmong(await exportsOf(path), path);
  if (own) return own;
  throw new UsageError(`${path} must export the result of createAgent(), as its default or as "agent".`);
}
