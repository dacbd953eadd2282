import type { AgentCommand, Block } from '../../index.ts';
import { isRecord } from '../../integration.ts';
import { promptContent } from './prompt-parts.ts';
import { Refusal } from './refusal.ts';
import type { Shown } from './steps.ts';

const LONGEST_ID = 256;

type Answer = Extract<AgentCommand, { type: 'approve' | 'deny' }>;

export interface PromptRequest {
  type: 'prompt';
  id: string;
  content: Block[];
  regenerates: boolean;
}

export interface AnswerRequest {
  type: 'answers';
  messageId: string;
  answers: Answer[];
  shown: Shown;
}

export function checkId(id: unknown, what: string): string {
  if (typeof id === 'string' && id.length > 0 && id.length <= LONGEST_ID && id.isWellFormed()) return id;
  throw new Refusal(400, `${what} must be a string of 1 to ${LONGEST_ID} characters.`);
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

function answerIn({ state, approval }: Record<string, unknown>): Answer[] {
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
  const answers = calls.flatMap(answerIn);
  if (answers.length === 0)
    throw new Refusal(400, 'The request has neither a new user message nor an approval response.');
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

/** Takes one message from what `useChat` posts. The rest of the client's history is never read. */
export function readMessage({ messages, messageId, trigger }: Record<string, unknown>): PromptRequest | AnswerRequest {
  const regenerates = trigger === 'regenerate-message';
  const list: unknown[] = Array.isArray(messages) ? messages : [];
  const isNamed = (message: unknown): boolean => isRecord(message) && message.id === messageId;
  const message = (messageId != null && !regenerates && list.findLast(isNamed)) || list.at(-1);
  if (!isRecord(message) || !Array.isArray(message.parts)) {
    throw new Refusal(400, '"messages" must end with a message that has a list of "parts".');
  }
  const id = checkId(message.id, "The message's id");
  if (message.role === 'assistant') return readAnswers(id, message.parts);
  if (message.role !== 'user') throw new Refusal(400, 'The role of the message must be "user" or "assistant".');
  return { type: 'prompt', id, content: promptContent(message.parts), regenerates };
}
