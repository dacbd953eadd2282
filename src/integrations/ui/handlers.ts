import type { Actor } from 'xstate';
import { type Agent, ConfigurationError } from '../../index.ts';
import { LONGEST_DELAY_MS, problemWith } from '../../integration.ts';
import { type ChatAccess, type ChatAction, ownerOf, sessionFor, type WithContext } from './access.ts';
import { listChats, renameChat } from './chat-list.ts';
import { Conversation } from './conversation.ts';
import { INTERRUPTED } from './error-text.ts';
import { HalfRead } from './half-read.ts';
import { type ChatWorld, LiveChat } from './live-chat.ts';
import { LocalRunner } from './local-runner.ts';
import { actionOf, checkChatId, readBody, readMessage, readPageQuery } from './read-request.ts';
import { forbidden, Refusal, shuttingDown } from './refusal.ts';
import type { Reply, ReplyOptions } from './reply.ts';
import { type ChatRoute, type Routes, route } from './routes.ts';
import type { RunnerCommand, RunnerSession, SessionRunner } from './runner.ts';
import { earlierPage, hasContent } from './stored-messages.ts';

type Verdict<TContext> = ChatAccess<TContext> | Response | undefined | null | false;

interface CommonOptions<TContext> extends ReplyOptions {
  /**
   * Runs for every request. `chatId` is the client's choice, and empty for `list`. Nothing means 403, and a `Response` is
   * sent as it is.
   */
  authorize(request: Request, chatId: string, action: ChatAction): Verdict<TContext> | Promise<Verdict<TContext>>;
  /** Where `fetch` is mounted. Default: `/api/chat`, as in `useChat`. */
  path?: string | undefined;
  /** Default: 16 MiB. */
  maxBodyBytes?: number | undefined;
  /** Gets what made a request fail with 500. Default: `console.error`. */
  onError?: ((error: unknown) => void) | undefined;
}

interface InProcess<TContext, TOutput> {
  /** Its sessions run in this process. */
  agent: Agent<TContext, TOutput>;
  runner?: undefined;
  /** An actor that has waited this long for an approval or a host's tool is closed until the answer. Default: 900,000. */
  approvalIdleMs?: number | undefined;
  /** Called before each actor starts, to log, trace or inspect it. */
  onActor?(actor: Actor<Agent<TContext, TOutput>>): void;
}

export type ChatOptions<TContext = unknown, TOutput = unknown> = CommonOptions<NoInfer<TContext>> &
  (InProcess<TContext, TOutput> | { runner: SessionRunner; agent?: undefined });

/** What a host may send to a chat's session from outside the chat. */
export type ChatCommand = Exclude<RunnerCommand, { type: 'prompt' | 'continue' | 'withdraw' | 'abort' | 'rewind' }>;

export interface ChatHandlers<TContext = unknown> {
  /** Routes a request under `path` to one of the handlers below. */
  fetch: (request: Request) => Promise<Response>;
  /** `POST path`: a user message, an edit, or answers to requests. */
  send: (request: Request) => Promise<Response>;
  /** `GET path`: a page of the owner's chats, newest first. */
  list: (request: Request) => Promise<Response>;
  /** `GET path/:chatId`: the chat's messages or, with `?limit`, a page of them. */
  history: ChatRoute;
  /** `PATCH path/:chatId`, with `{ title }`. */
  rename: ChatRoute;
  /** `DELETE path/:chatId`: stops the run, and removes the session. */
  delete: ChatRoute;
  /** `GET path/:chatId/stream`: the reply that is under way, from its start, or 204. */
  reattach: ChatRoute;
  /** `DELETE path/:chatId/stream`: aborts the run, unless it waits for an assignee. */
  stop: ChatRoute;
  /**
   * For the host's own routes, such as a manager's: it asks `authorize` nothing. Open pages show what follows. It rejects
   * if the chat was deleted, if an answer's request is not open or the answer fails the tool's schema, or if the agent
   * refuses the command.
   */
  command(session: { sessionId: string } & WithContext<TContext>, command: ChatCommand): Promise<void>;
  /** Ends open responses and closes the runner. Stored sessions keep their open requests and unfinished work. */
  close: () => Promise<void>;
}

const NO_STORE = { 'cache-control': 'no-store' };

const json = (value: unknown): Response => Response.json(value, { headers: NO_STORE });

const noContent = (): Response => new Response(null, { status: 204, headers: NO_STORE });

function checkLimit(name: string, value: number): void {
  if (!(Number.isInteger(value) && value > 0 && value <= LONGEST_DELAY_MS)) {
    throw new ConfigurationError(`${name} must be a whole number from 1 to ${LONGEST_DELAY_MS}, but is ${value}`);
  }
}

function runnerFor(options: ChatOptions): SessionRunner {
  if (!options.agent === !options.runner) throw new ConfigurationError('Give either an agent or a runner');
  if (options.runner) return options.runner;
  const { approvalIdleMs = 900_000 } = options;
  checkLimit('approvalIdleMs', approvalIdleMs);
  return new LocalRunner({ ...options, approvalIdleMs });
}

/** The server side of the AI SDK's `useChat`, as functions from a web `Request` to a `Response`. */
export function createChatHandlers<TContext, TOutput>(options: ChatOptions<TContext, TOutput>): ChatHandlers<TContext>;
export function createChatHandlers(options: ChatOptions): ChatHandlers {
  const { maxBodyBytes = 16 * 2 ** 20, onError = console.error } = options;
  const path = (options.path ?? '/api/chat').replace(/\/$/, '');
  if (typeof options.authorize !== 'function') {
    throw new ConfigurationError('authorize must be a function that says whose chat a request may use');
  }
  checkLimit('maxBodyBytes', maxBodyBytes);
  const runner = runnerFor(options);
  const world: ChatWorld = { ...options, runner, onError, followed: new Set() };
  const halfRead = new HalfRead();
  let isClosed = false;

  async function answering(work: () => Promise<Response>): Promise<Response> {
    try {
      if (isClosed) throw shuttingDown();
      return await work();
    } catch (error) {
      if (error instanceof Refusal) return error.toResponse();
      onError(error);
      return new Refusal(500, 'The server could not handle the request.').toResponse();
    }
  }

  type Serve = (session: RunnerSession, request: Request) => Promise<Response>;

  async function authorized(request: Request, id: unknown, action: ChatAction, serve: Serve): Promise<Response> {
    const chatId = action === 'list' ? '' : checkChatId(id);
    const access = await options.authorize(request, chatId, action);
    if (!access) throw forbidden();
    // Not `instanceof`: some servers replace the global `Response`.
    if (typeof access === 'object' && 'status' in access && 'headers' in access) return access;
    return serve(sessionFor(access, chatId), request);
  }

  const forChat =
    (action: ChatAction, serve: Serve): ChatRoute =>
    (request, chatId) =>
      answering(() => authorized(request, chatId, action, serve));

  const send = (request: Request): Promise<Response> =>
    answering(async () => {
      const body = await readBody(request, maxBodyBytes);
      return authorized(request, body.id, actionOf(body), (session) => {
        const message = readMessage(body);
        const conversation = new Conversation(world, session);
        if (message.type === 'answers') return conversation.answer(message);
        return conversation.prompt(message, (serve) => authorized(request, body.id, 'send', serve));
      });
    });

  const list = forChat('list', async (session, request) =>
    json(await listChats(runner.store, ownerOf(session), readPageQuery(request))),
  );

  const history = forChat('read', async (session, request) => {
    const { limit, cursor } = readPageQuery(request);
    if (cursor !== undefined) return json(await earlierPage(runner.store, session, { limit, cursor }, world));
    return LiveChat.read(world, session, limit, ({ transcript, journal }) => {
      if (limit !== undefined) return json({ messages: transcript.messages(), cursor: journal.cursor });
      const [open] = transcript.unfinished();
      if (open?.id !== undefined) halfRead.add(session.sessionId, open.id);
      return json(transcript.messages().filter(hasContent));
    });
  });

  const rename = forChat('rename', async (session, request) => {
    ownerOf(session);
    await renameChat(runner.store, session, (await readBody(request, maxBodyBytes)).title);
    return noContent();
  });

  const reattach = forChat('read', (session, { url }) => {
    const conversation = new Conversation(world, session);
    const named = new URL(url).searchParams.get('message');
    const respond = (chat: LiveChat, reply: Reply | undefined): Response => (reply ? chat.respond(reply) : noContent());
    if (named !== null) return conversation.withReply(named, respond);
    return conversation.read((chat) => {
      const half = chat.transcript.replyNamed(halfRead.take(session.sessionId));
      return respond(chat, chat.transcript.replyToShow ?? half);
    });
  });

  const stop = forChat('stop', (session) => new Conversation(world, session).stop().then(noContent));

  const remove = forChat('delete', async (session) => {
    ownerOf(session);
    await new Conversation(world, session).delete();
    return noContent();
  });

  const routes: Routes = {
    root: { GET: list, POST: send },
    chat: { GET: history, PATCH: rename, DELETE: remove },
    stream: { GET: reattach, DELETE: stop },
  };

  return {
    fetch: (request) => answering(() => route(request, path, routes)),
    send,
    list: (request) => list(request, ''),
    history,
    rename,
    delete: remove,
    reattach,
    stop,
    async command({ sessionId, context }, command) {
      const problem = typeof sessionId === 'string' ? problemWith(command) : '"sessionId" must be a string';
      if (problem) throw new TypeError(`The command was not sent: ${problem}.`);
      await new Conversation(world, { sessionId, context }).command(command);
    },
    async close() {
      isClosed = true;
      for (const chat of world.followed) chat.end(INTERRUPTED);
      await runner.close?.();
    },
  };
}
