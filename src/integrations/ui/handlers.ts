import type { Actor } from 'xstate';
import { type Agent, ConfigurationError, type SessionFacts } from '../../index.ts';
import { LONGEST_DELAY_MS } from '../../integration.ts';
import type { Conversation } from './conversation.ts';
import { Conversations } from './conversations.ts';
import type { ErrorTextOptions } from './error-text.ts';
import { checkId, readBody, readMessage } from './read-request.ts';
import { Refusal } from './refusal.ts';
import type { Reply } from './reply.ts';

/**
 * With `owner`, such as a user's id, the session is that owner's chat of that id, so no chat id reaches anyone else's.
 * With `sessionId`, the host has checked that the caller may use that session.
 */
export type ChatAccess<TContext = unknown> = (
  | { owner: string; sessionId?: never }
  | { sessionId: string; owner?: never }
) &
  (undefined extends TContext ? { context?: TContext } : { context: TContext });

type Verdict<TContext> = ChatAccess<TContext> | Response | undefined | null | false;

export interface ChatOptions<TContext = unknown, TOutput = unknown> extends ErrorTextOptions {
  agent: Agent<TContext, TOutput>;
  /** Runs for every request. `chatId` is the client's choice. Nothing means 403, and a `Response` is sent as it is. */
  authorize(request: Request, chatId: string): Verdict<NoInfer<TContext>> | Promise<Verdict<NoInfer<TContext>>>;
  /** Where `fetch` is mounted. Default: `/api/chat`, as in `useChat`. */
  path?: string | undefined;
  /** Default: 16 MiB. */
  maxBodyBytes?: number | undefined;
  /** With a store, an actor that has waited this long for an approval or a host's tool is closed until the answer. Default: 900,000. */
  approvalIdleMs?: number | undefined;
  /** Called before each actor starts, to log, trace or inspect it. */
  onActor?(actor: Actor<Agent<TContext, TOutput>>): void;
  /** Gets what made a request fail with 500. Default: `console.error`. */
  onError?: ((error: unknown) => void) | undefined;
}

export interface ChatHandlers {
  /** Routes a request under `path` to one of the next four. */
  fetch: (request: Request) => Promise<Response>;
  /** `POST path`: a user message, or approval responses. */
  send: (request: Request) => Promise<Response>;
  /** `GET path/:chatId/stream`: the reply that is under way, from its start, or 204. */
  reattach: (request: Request, chatId: string) => Promise<Response>;
  /** `DELETE path/:chatId/stream`: aborts the run. */
  stop: (request: Request, chatId: string) => Promise<Response>;
  /** `GET path/:chatId`: the chat's messages, as JSON. */
  history: (request: Request, chatId: string) => Promise<Response>;
  /** Closes every actor. Stored sessions keep their pending approvals and unfinished work. */
  close: () => Promise<void>;
}

interface HalfRead {
  chat: Conversation;
  reply: Reply;
  expiry: ReturnType<typeof setTimeout>;
}

/** How long after a page has read the history it may take to reattach. */
const REATTACH_MS = 30_000;
const NO_STORE = { 'cache-control': 'no-store' };

/** The session that `{ owner }` stands for. */
export const chatSessionId = (owner: string, chatId: string): string =>
  `${encodeURIComponent(owner)}/${encodeURIComponent(chatId)}`;

function checkLimit(name: string, value: number): void {
  if (!(Number.isInteger(value) && value > 0 && value <= LONGEST_DELAY_MS)) {
    throw new ConfigurationError(`${name} must be a whole number from 1 to ${LONGEST_DELAY_MS}, but is ${value}`);
  }
}

function decodeChatId(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new Refusal(400, 'The chat id in the path is not percent-encoded text.');
  }
}

/** The server side of the AI SDK's `useChat`, as functions from a web `Request` to a `Response`. */
export function createChatHandlers<TContext, TOutput>(options: ChatOptions<TContext, TOutput>): ChatHandlers;
export function createChatHandlers(options: ChatOptions): ChatHandlers {
  const { maxBodyBytes = 16 * 2 ** 20, approvalIdleMs = 900_000, onError = console.error } = options;
  const path = (options.path ?? '/api/chat').replace(/\/$/, '');
  if (typeof options.authorize !== 'function') {
    throw new ConfigurationError('authorize must be a function that says whose chat a request may use');
  }
  checkLimit('maxBodyBytes', maxBodyBytes);
  checkLimit('approvalIdleMs', approvalIdleMs);
  const conversations = new Conversations({ ...options, approvalIdleMs });
  /** Replies that a page has read half of. One that ends before the page reattaches would stay half for ever. */
  const halfRead = new Map<string, HalfRead>();

  function takeHalfRead(sessionId: string): HalfRead | undefined {
    const half = halfRead.get(sessionId);
    clearTimeout(half?.expiry);
    halfRead.delete(sessionId);
    return half;
  }

  async function answering(work: () => Promise<Response>): Promise<Response> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof Refusal) return error.toResponse();
      onError(error);
      return new Refusal(500, 'The server could not handle the request.').toResponse();
    }
  }

  type Serve = (session: SessionFacts) => Promise<Response>;

  async function authorized(request: Request, id: unknown, serve: Serve): Promise<Response> {
    const chatId = checkId(id, 'The chat id');
    const access = await options.authorize(request, chatId);
    if (!access) throw new Refusal(403, 'You may not use this chat.');
    // Not `instanceof`: some servers replace the global `Response`.
    if (typeof access === 'object' && 'status' in access && 'headers' in access) return access;
    const { owner, context } = access;
    // A missing owner must not become one that all such callers share.
    const sessionId = typeof owner === 'string' && owner ? chatSessionId(owner, chatId) : access.sessionId;
    if (typeof sessionId === 'string' && sessionId) return serve({ sessionId, context });
    throw new ConfigurationError('authorize must give an owner or a sessionId, as a string that is not empty');
  }

  const forChat =
    (serve: Serve) =>
    (request: Request, chatId: string): Promise<Response> =>
      answering(() => authorized(request, chatId, serve));

  const send = (request: Request): Promise<Response> =>
    answering(async () => {
      const body = await readBody(request, maxBodyBytes);
      return authorized(request, body.id, (session) => {
        const message = readMessage(body);
        takeHalfRead(session.sessionId);
        return conversations.use(session, (chat) =>
          message.type === 'prompt' ? chat.prompt(message) : chat.answer(message),
        );
      });
    });

  const reattach = forChat(async ({ sessionId }) => {
    const half = takeHalfRead(sessionId);
    const missed = (await half?.chat.wasDeleted()) ? undefined : half?.reply;
    const reply = (await conversations.peek(sessionId))?.liveReply ?? missed;
    return reply?.respond() ?? new Response(null, { status: 204, headers: NO_STORE });
  });

  const stop = forChat(async (session) => {
    await conversations.use(session, (chat) => chat.stop());
    return new Response(null, { status: 204 });
  });

  const history = forChat(async ({ sessionId }) => {
    const chat = await conversations.peek(sessionId);
    const reply = chat?.liveReply;
    if (reply) {
      takeHalfRead(sessionId);
      halfRead.set(sessionId, { chat, reply, expiry: setTimeout(takeHalfRead, REATTACH_MS, sessionId) });
    }
    return Response.json((chat?.transcript ?? (await conversations.stored(sessionId))).messages(), {
      headers: NO_STORE,
    });
  });

  const fetch = (request: Request): Promise<Response> =>
    answering(async () => {
      const { pathname } = new URL(request.url);
      const match = pathname.startsWith(path) && /^(?:\/([^/]+)(\/stream)?)?\/?$/.exec(pathname.slice(path.length));
      if (!match) throw new Refusal(404, `There is no such chat route. They are under ${path}.`);
      const [, segment, stream] = match;
      const routes = new Map<string, ChatHandlers['history']>(
        Object.entries(!segment ? { POST: send } : stream ? { GET: reattach, DELETE: stop } : { GET: history }),
      );
      const handler = routes.get(request.method);
      if (handler) return handler(request, decodeChatId(segment ?? ''));
      const allowed = [...routes.keys()].join(', ');
      const response = new Refusal(405, `This route takes ${allowed}.`).toResponse();
      response.headers.set('allow', allowed);
      return response;
    });

  async function close(): Promise<void> {
    await conversations.close();
    for (const sessionId of halfRead.keys()) takeHalfRead(sessionId);
  }

  return { fetch, send, reattach, stop, history, close };
}
