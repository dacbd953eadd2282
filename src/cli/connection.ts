import { Console } from 'node:console';
import { appendFile, readFile, writeFile } from 'node:fs/promises';
import { type AgentOptions, createClient } from '../index.ts';
import type { Arguments } from './arguments.ts';
import { asUsageError, UsageError } from './exit.ts';
import { credentialsIn } from './secrets.ts';

export interface Connection {
  client: AgentOptions['client'];
  /** Writes the cassette, when recording. */
  save?: () => Promise<void>;
}

const PRIVATE = { mode: 0o600 };

async function replaying(file: string): Promise<Connection> {
  const { parseCassette, replay } = await import('../testing/index.ts');
  return { client: replay(parseCassette(await readFile(file, 'utf8'))).client };
}

/** The SDK would fail on these only in a run, and not name the variable. A value may hold a secret, so none is quoted. */
function checkEnvironment(env: NodeJS.ProcessEnv): void {
  const credentials = credentialsIn(env);
  if (credentials.length === 0) {
    throw new UsageError('There is no API key. Set ANTHROPIC_API_KEY, or ANTHROPIC_AUTH_TOKEN for a bearer token.');
  }
  if (credentials.some((credential) => /[^ -~]/.test(credential))) {
    throw new UsageError('ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN holds a line break or a character outside ASCII.');
  }
  const baseUrl = env.ANTHROPIC_BASE_URL?.trim();
  if (baseUrl && !/^https?:$/.test(URL.parse(baseUrl)?.protocol ?? '')) {
    throw new UsageError('ANTHROPIC_BASE_URL must be a URL that begins with http:// or https://.');
  }
}

/** `own` is the client of the user's agent, if it has one. */
export async function connect(
  { record: recordTo, replay: replayFrom }: Arguments,
  own: AgentOptions['client'],
): Promise<Connection> {
  if (replayFrom) return replaying(replayFrom).catch(asUsageError(`Cannot replay ${replayFrom}`));
  if (own && recordTo) {
    throw new UsageError("--record cannot see the traffic of the agent's own client. Give that client record().fetch.");
  }
  if (own) return { client: own };
  checkEnvironment(process.env);
  // The SDK's default logger would put ANTHROPIC_LOG's lines on stdout, among the result.
  const logger = new Console(process.stderr);
  if (!recordTo) return { client: createClient({ logger }) };

  // A bad path must fail now, not after the session has been paid for.
  await appendFile(recordTo, '', PRIVATE).catch(asUsageError(`Cannot record to ${recordTo}`));
  const { fetch, cassette } = (await import('../testing/index.ts')).record();
  return {
    client: createClient({ logger, fetch }),
    async save() {
      const recorded = cassette();
      // A command that sent nothing must not wipe an earlier recording.
      if (recorded.exchanges.length > 0) await writeFile(recordTo, `${JSON.stringify(recorded, null, 2)}\n`, PRIVATE);
    },
  };
}
