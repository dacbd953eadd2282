import type { RecordedRequest } from './cassette.ts';
import type { SentRequest } from './fake-fetch.ts';
import { isRecord } from '../integration.ts';
import { parseJson } from './request.ts';

const REDACTED = 'REDACTED';
const SECRET_NAME = /auth|key|token|secret|sig|pass|credential|cookie/i;
const KEPT_HEADER =
  /^(content-type|anthropic-(version|beta|ratelimit-.+)|request-id|retry-after(-ms)?|x-should-retry)$/;
const DELTA_TEXT = /(?<="(?:text|thinking|partial_json)":\s?")(?:[^"\\]|\\.)*/g;

export const keptHeaders = (headers: Headers): Record<string, string> =>
  Object.fromEntries([...headers].filter(([name]) => KEPT_HEADER.test(name)));

/** A value shorter than its replacement is a placeholder such as "test", and would match ordinary words. */
function noteSecret(secrets: Set<string>, value: string): void {
  if (value.length >= REDACTED.length) secrets.add(value);
}

function publicUrl(url: URL, secrets: Set<string>): string {
  noteSecret(secrets, url.username);
  noteSecret(secrets, url.password);
  for (const [name, value] of url.searchParams) if (SECRET_NAME.test(name)) noteSecret(secrets, value);
  return `${url.protocol}//${url.host}${url.pathname}`;
}

function redactServer(server: Record<string, unknown>, secrets: Set<string>): void {
  if (typeof server.url === 'string' && URL.canParse(server.url)) server.url = publicUrl(new URL(server.url), secrets);
  if (typeof server.authorization_token !== 'string') return;
  noteSecret(secrets, server.authorization_token);
  server.authorization_token = REDACTED;
}

/** The request without the credentials that have a known place. Those go to `secrets`, to be looked for elsewhere. */
export function publicRequest({ method, url, headers, body }: SentRequest, secrets: Set<string>): RecordedRequest {
  for (const [name, value] of headers)
    if (SECRET_NAME.test(name)) noteSecret(secrets, value.replace(/^(Bearer|Basic) +/i, ''));
  const json = parseJson(body);
  if (isRecord(json) && Array.isArray(json.mcp_servers))
    for (const server of json.mcp_servers.filter(isRecord)) redactServer(server, secrets);
  return { method, url: publicUrl(url, secrets), headers: keptHeaders(headers), body: json ?? body };
}

/** Keeps the text's length, so that it can be cut at the same places afterwards. */
function mask(text: string, secrets: Set<string>): string {
  return [...secrets]
    .sort((a, b) => b.length - a.length)
    .reduce((masked, secret) => masked.replaceAll(secret, REDACTED.padEnd(secret.length, '_')), text);
}

/** Hands out `text` from its start, as many characters at a time as each piece has. */
function recut(text: string): (piece: string) => string {
  let at = 0;
  return ({ length }) => text.slice(at, (at += length));
}

/** Finds a secret even where chunk boundaries, or the deltas of a stream, break it up. */
export function redactChunks<Chunk extends { text: string }>(chunks: Chunk[], secrets: Set<string>): Chunk[] {
  const body = mask(chunks.map(({ text }) => text).join(''), secrets);
  const written = mask((body.match(DELTA_TEXT) ?? []).join(''), secrets);
  const next = recut(body.replace(DELTA_TEXT, recut(written)));
  return chunks.map((chunk) => ({ ...chunk, text: next(chunk.text) }));
}

/** A copy in which every secret reads the same, whatever its length, so that requests made with another key match. */
export const redactJson = <Value>(value: Value, secrets: Set<string>): Value =>
  JSON.parse(JSON.stringify(value), (_, field) =>
    typeof field === 'string' ? mask(field, secrets).replace(/REDACTED_+/g, REDACTED) : field,
  );
