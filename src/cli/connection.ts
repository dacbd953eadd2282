import { Console } from 'node:console';
import { appendFile, readFile, writeFile } from 'node:fs/promises';
import { type Client, createClient } from '../index.ts';
import type { Arguments } from './arguments.ts';
import { asUsageError, UsageError } from './exit.ts';
import { credentialsIn } from './secrets.ts';

export interface Connection {
  client: Client;
  /** Writes the cassette, when recording. */
  save?: () => Promise<void>;
}

const PRIVATE = { mode: 0o600 };

async function replaying(file: string): Promise<Connection> {
  const { parseCassette, replay } = await import('../testing/index.ts');
  return { client: replay(parseCassette(await readFile(file, 'utf8'))).client };
}

export async function connect({ record: recordTo, replay: replayFrom }: Arguments): Promise<Connection> {
  if (replayFrom) return replaying(replayFrom).catch(asUsageError(`Cannot replay ${replayFrom}`));
  if (credentialsIn(process.env).length === 0) {
    throw new UsageError('There is no API key. Set ANTHROPIC_API_KEY, or ANTHROPIC_AUTH_TOKEN for a bearer token.');
  }
  // The SDK's default logger would put ANTHROPIC_LOG's lines on stdout, among the result.
  const logger = new Console(process.stderr);
  if (!recordTo) return { client: createClient({ logger }) };

  // A bad path must fail now, not after the session has been paid for.
  await appendFile(recordTo, '', PRIVATE).catch(asUsageError(`Cannot record to ${recordTo}`));
  const { fetch, cassette } = (await import('../testing/index.ts')).record();
  return {
    client: createClient({ logger, fetch }),
    save: () => writeFile(recordTo, `${JSON.stringify(cassette(), null, 2)}\n`, PRIVATE),
  };
}
