import type { AgentCommand, Block } from '../../index.ts';
import { isRecord, problemWith } from '../../integration.ts';
import type { ChatAction } from './access.ts';
import { promptContent } from './prompt-parts.ts';
import { Refusal } from './refusal.ts';
import type { Shown } from './steps.ts';

const LONGEST_ID = 256;

export type Answer = Extract<AgentCommand, { type: 'approve' | 'deny' | 'respond' }>;

export interface PromptRequest {
  type: 'prompt';
  id: string;
  content: Block[];
  /** `retry` is a `regenerate` that leaves a finished reply as it is. */
  intent: 'send' | 'edit' | 'regenerate' | 'retry';
  /** The client has shown a reply to it, so it is no message that failed to arrive. */
  wasAnswered: boolean;
}

export interface AnswerRequest {
  type: 'answers';
  messageId: string;
  answers: Answer[];
  shown: Shown;
}

function checkId(id: unknown, what: string): string {
  if (typeof id === 'string' && id.length > 0 && id.length <= LONGEST_ID && id.isWellFormed()) return id;
  throw new Refusal(400, `${what} must be a string of 1 to ${LONGEST_ID} characters.`);
}

/** No URL could name such a chat, to read or delete it. */
export function checkChatId(id: unknown): string {
  if (id === '.' || id === '..') throw new Refusal(400, 'The chat id must not be "." or "..".');
  return checkId(id, 'The chat id');
}

export interface PageQuery {
  limit?: number | undefined;
  cursor?: string | undefined;
}

export function readPageQuery({ url }: Request): PageQuery {
  const { limit, cursor } = Object.fromEntries(new URL(url).searchParams);
  return { limit: limit === undefined ? undefined : Number(limit), cursor };
}

/** The store's functions check these fields. Their other errors are not for a browser. */
export function refuseBadField(error: unknown): never {
  const isAboutField = error instanceof TypeError && /^(cursor|limit|title) must /.test(error.message);
  throw isAboutField ? new Refusal(400, `The ${error.message}`) : error;
}

export async function readBody(request: Request, maxBytes: number): Promise<Record<string, unknown>> {
  // Another site can make a browser post a form with the user's cookies, but not with this type.
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get('content-type') ?? '')) {
    throw new Refusal(415, 'The content type must be application/json.');
  }
  const tooLarge = new Refusal(413, `The request is larger than ${maxBytes} bytes.`);
  if (Number(request.headers.get('content-length')) > maxBytes) throw tooLarge;
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(bytes, controller) {
      size += bytes.length;
      if (size > maxBytes) throw tooLarge;
      controller.enqueue(bytes);
    },
  });
  const body: unknown = await new Response(request.body?.pipeThrough(limit)).json().catch(() => undefined);
  if (size > maxBytes) throw tooLarge;
  if (!isRecord(body)) throw new Refusal(400, 'The body must be a JSON object.');
  return body;
}

/** A part that the server itself has finished looks the same. Only one whose request is open counts. */
function outputIn({ state, toolCallId, output = null, errorText }: Record<string, unknown>): Answer[] {
  const call = { type: 'respond', toolUseId: String(toolCallId) } as const;
  if (state === 'output-error') return [{ ...call, error: typeof errorText === 'string' ? errorText : 'It failed.' }];
  const problem = state === 'output-available' && problemWith({ ...call, output });
  if (problem) throw new Refusal(400, `A tool's output cannot be used: ${problem}.`);
  return state === 'output-available' ? [{ ...call, output }] : [];
}

function approvalIn({ state, approval }: Record<string, unknown>): Answer[] {
  if (state !== 'approval-responded') return [];
  if (!isRecord(approval) || typeof approval.id !== 'string' || typeof approval.approved !== 'boolean') {
    throw new Refusal(400, 'An approval response needs an "id", and "approved" as true or false.');
  }
  const { id: toolUseId, approved, reason } = approval;
  const message = typeof reason === 'string' ? reason : undefined;
  return [approved ? { type: 'approve', toolUseId } : { type: 'deny', toolUseId, message }];
}

function readAnswers(messageId: string, parts: unknown[]): AnswerRequest {
  const calls = parts.filter(isRecord).filter((part) => typeof part.toolCallId === 'string');
  const answers = calls.flatMap((call) => [...approvalIn(call), ...outputIn(call)]);
  if (answers.length === 0)
    throw new Refusal(400, 'The request has no new user message, approval response or tool output.');
  const shown: Shown = new Map(
    calls.map(({ toolCallId, state, preliminary, approval }) => [
      String(toolCallId),
      {
        wasAsked: isRecord(approval),
        isSettled: typeof state === 'string' && state.startsWith('output-') && !preliminary,
      },
    ]),
  );
  return { type: 'answers', messageId, answers, shown };
}

type Body = Record<string, unknown>;

const TRIGGERS = new Map<unknown, PromptRequest['intent']>([
  ['regenerate-message', 'regenerate'],
  ['retry-message', 'retry'],
]);

/** One message of what `useChat` posts. The rest of the client's history is never read. */
function pick({ messages, messageId, trigger }: Body): { message: unknown; intent: PromptRequest['intent'] } {
  const list: unknown[] = Array.isArray(messages) ? messages : [];
  const intent = TRIGGERS.get(trigger);
  const named = !intent && messageId != null && list.findLast((item) => isRecord(item) && item.id === messageId);
  return named ? { message: named, intent: 'edit' } : { message: list.at(-1), intent: intent ?? 'send' };
}

export function actionOf(body: Body): ChatAction {
  const { message, intent } = pick(body);
  if (isRecord(message) && message.role === 'assistant') return 'answer';
  return intent === 'retry' ? 'regenerate' : intent;
}

export function readMessage(body: Body): PromptRequest | AnswerRequest {
  const { message, intent } = pick(body);
  if (!isRecord(message) || !Array.isArray(message.parts)) {
    throw new Refusal(400, '"messages" must end with a message that has a list of "parts".');
  }
  const id = checkId(message.id, "The message's id");
  if (message.role === 'assistant') return readAnswers(id, message.parts);
  if (message.role !== 'user') throw new Refusal(400, 'The role of the message must be "user" or "assistant".');
  const wasAnswered = intent === 'retry' || (intent === 'regenerate' && (body.messageId ?? id) !== id);
  return { type: 'prompt', id, content: promptContent(message.parts), intent, wasAnswered };
}
