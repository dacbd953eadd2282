import { PROBE_TEXT } from '../../machines/agent/diagnosis.ts';
import { isRecord, type Message, userText } from '../../machines/messages/messages.ts';
import { historyTokens } from './estimate.ts';

/** A token in three bytes, which is denser than prose and about as dense as code. */
const WORD = 'ok ';
const BYTES_PER_TOKEN = 4;

const withoutBase64 = (_: string, value: unknown): unknown =>
  isRecord(value) && value.type === 'base64' ? undefined : value;

/** The bytes of plain text that weigh as much as `messages`, whether a server counts bytes or tokens. */
function weightOf(messages: readonly Message[]): number {
  const { length } = new TextEncoder().encode(JSON.stringify(messages, withoutBase64));
  return Math.max(length, historyTokens(messages) * BYTES_PER_TOKEN);
}

/** `messages`, made as large as `like` with harmless words. */
export function padded(messages: readonly Message[], like: readonly Message[], share = 1): Message[] {
  const words = Math.ceil((weightOf(like) * share - weightOf(messages)) / WORD.length);
  return words > 0 ? [userText(WORD.repeat(words)), ...messages] : [...messages];
}

/** A harmless history with that share of the size of `like`, and of its messages. */
export function filler(like: readonly Message[], share: number): Message[] {
  const exchange = (): Message[] => [userText('Hi'), { ...userText('Hi'), role: 'assistant' }];
  const exchanges = Array.from({ length: Math.floor((like.length * share) / 2) }, exchange);
  return padded([...exchanges.flat(), userText(PROBE_TEXT)], like, share);
}
