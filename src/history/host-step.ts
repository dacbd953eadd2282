import type { Message } from '../../machines/messages/messages.ts';
import { historyTokens } from './estimate.ts';
import type { ContextWorld, HistoryStep } from './options.ts';
import { readMessages } from './read-messages.ts';
import { repairHistory } from './repair.ts';
import type { Goal } from './steps.ts';

const keyOf = ({ role, content, output_config, clear_at }: Message): string =>
  JSON.stringify([role, content, output_config, clear_at]);

const whoseTurn = (messages: readonly Message[]): string | undefined =>
  messages.findLast(({ role }) => role !== 'system')?.role;

/**
 * Runs a host's step on a copy of `messages`, which follow `before`. Messages that come back unchanged are swapped for
 * the originals, so that an edit stores only what changed. Throws if the result cannot be used.
 */
export async function runHostStep(
  step: HistoryStep,
  before: readonly Message[],
  messages: readonly Message[],
  goal: Goal,
  { context, signal }: ContextWorld,
): Promise<Message[]> {
  const copies = structuredClone([...messages]);
  const request = copies.filter((_, at) => goal.request.some((pinned) => pinned === messages[at]));
  const returned = readMessages(
    await step(copies, { targetTokens: Math.floor(goal.tokens), estimate: historyTokens, request, context, signal }),
  );
  // Equal messages are matched from the end, where the request is.
  const originals = new Map<string, Message[]>();
  for (const message of messages) {
    const key = keyOf(message);
    originals.set(key, [...(originals.get(key) ?? []), message]);
  }
  const restore = (message: Message): Message => originals.get(keyOf(message))?.pop() ?? message;
  const isHosts = (message: Message): boolean => !messages.includes(message) && !before.includes(message);
  const next = repairHistory([...before, ...returned.toReversed().map(restore).reverse()], { isHosts }).messages;
  if (!goal.request.every((message) => next.includes(message)))
    throw new Error("it dropped or changed the user's latest request");
  if (whoseTurn(next) !== whoseTurn([...before, ...messages])) throw new Error('it changed whose turn it is');
  return [...next];
}
