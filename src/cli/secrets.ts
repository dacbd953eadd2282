import type { ToolOutcome } from '../index.ts';

/** A shorter one is a placeholder for a gateway, and would match ordinary text. */
const SHORTEST_SECRET = 8;

export const credentialsIn = (env: NodeJS.ProcessEnv): string[] =>
  [env.ANTHROPIC_API_KEY, env.ANTHROPIC_AUTH_TOKEN].flatMap((value) => value?.trim() || []);

const secretsIn = (env: NodeJS.ProcessEnv): string[] =>
  credentialsIn(env).filter(({ length }) => length >= SHORTEST_SECRET);

/** Without the SDK's variables, and without any other that repeats the key. */
export function shellEnvironment(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const secrets = secretsIn(env);
  return Object.fromEntries(
    Object.entries(env).filter(
      ([name, value]) => !/^ANTHROPIC_/i.test(name) && !secrets.some((secret) => value?.includes(secret)),
    ),
  );
}

/** A tool can still come across the key, in a `.env` file for one. */
export function redactSecrets(env: NodeJS.ProcessEnv): (outcome: ToolOutcome) => Pick<ToolOutcome, 'content'> {
  const secrets = secretsIn(env);
  const redact = (text: string): string =>
    secrets.reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text);
  return ({ content }) => ({
    content:
      typeof content === 'string'
        ? redact(content)
        : content.map((block) => (block.type === 'text' ? { ...block, text: redact(block.text) } : block)),
  });
}
