import {
  type Block,
  isSignedThinking,
  isThinking,
  isToolResult,
  type Message,
  openServerCalls,
  saysSomething,
  userText,
} from '../../machines/messages/messages.ts';
import { isReply } from '../../machines/journal/mail.ts';
import { isPrompt } from '../../machines/journal/session.ts';
import { historyTokens } from './estimate.ts';

/** Messages that stand or fall together: a prompt, or a reply with its results and the replies that finish its server calls. */
export type HistoryRound = Message[];

export function roundsOf(messages: readonly Message[]): HistoryRound[] {
  const rounds: HistoryRound[] = [];
  const open = new Set<string>();
  for (const message of messages) {
    const last = rounds.at(-1);
    const begins = isPrompt(message) || (message.role === 'assistant' && open.size === 0);
    if (begins) open.clear();
    if (begins || !last) rounds.push([message]);
    else last.push(message);
    openServerCalls(message.content, open);
  }
  return rounds;
}

/** Results that the model has yet to see may have notes, outcomes and prompts behind them. Else it is the last round. */
export function startOfUnseen(rounds: readonly HistoryRound[]): number {
  const at = rounds.findLastIndex((round) => round.some(isReply));
  const afterReply = rounds.slice(Math.max(at, 0));
  const hasUnseen = (round: HistoryRound): boolean =>
    round.slice(startOfUnsent(round)).some(({ content }) => content.some(isToolResult));
  const first = afterReply.findIndex(hasUnseen);
  return first < 0 ? rounds.length - 1 : Math.max(at, 0) + first;
}

/** Where the newest rounds that fit in `tokens` begin. Those with unseen results, and the last, are always among them. */
export function startOfRecent(rounds: readonly HistoryRound[], tokens: number): number {
  const unseen = startOfUnseen(rounds);
  let start = rounds.length;
  for (let used = 0; start > 0; start--) {
    used += historyTokens(rounds[start - 1] ?? []);
    if (used > tokens && start <= unseen) break;
  }
  return start;
}

/** Where the messages begin that the API has not answered yet. */
export const startOfUnsent = (messages: readonly Message[]): number => messages.findLastIndex(isReply) + 1;

/** Maps blocks and keeps every object that does not change, since identity tells what an edit touched. */
export function mapBlocks(message: Message, change: (block: Block, at: number) => Block | undefined): Message {
  const content = message.content.flatMap((block, at) => change(block, at) ?? []);
  const isSame =
    content.length === message.content.length && content.every((block, at) => block === message.content[at]);
  return isSame ? message : { ...message, content };
}

const without =
  (goes: (block: Block) => boolean) =>
  (messages: readonly Message[]): Message[] =>
    messages.map((message) => mapBlocks(message, (block) => (goes(block) ? undefined : block))).filter(saysSomething);

export const withoutThinking = without(isThinking);

export const withoutSignedThinking = without(isSignedThinking);

/** The API's own summary, which stands for everything before it. */
export const isServerSummary = (block: Block): boolean =>
  block.type === 'compaction' && Boolean(block.content || block.encrypted_content);

const NOTE_PREFIX = '[Context note, not from the user]';

export const note = (text: string): Message => userText(`${NOTE_PREFIX} ${text}`.toWellFormed());

export const isNote = ({ content: [first] }: Message): boolean =>
  first?.type === 'text' && first.text.startsWith(NOTE_PREFIX);
