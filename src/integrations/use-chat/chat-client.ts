import type { Chat } from '@ai-sdk/react';
import { type AgentMessage, isUnfinished, promptOf, toFollow } from './messages.ts';
import { ReplyReader } from './reply-reader.ts';
import { type Call, RequestError, request, type ServerOptions, toRequestError } from './server.ts';
import { Unsent } from './unsent.ts';

export interface ClientState {
  isLoading: boolean;
  /** The commands that the server has yet to confirm. */
  pending: number;
  unsent: readonly AgentMessage[];
  /** Where the earlier messages go on. */
  cursor: string | undefined;
  /** It lasts until the chat has been read again. */
  readError: RequestError | undefined;
  /** It lasts until the visitor does something else. */
  commandError: RequestError | undefined;
}

const PAGE_PROMPTS = '20';
const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 15_000;

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

const mayPass = ({ status = 500 }: RequestError): boolean => status >= 500 || status === 429 || status === 408;

/**
 * Keeps a page level with the server. Commands go one at a time, and change the page only once they are accepted. After
 * each, and after every response, it reads the chat again and follows whatever is under way.
 */
export class ChatClient {
  options: ServerOptions;
  state: ClientState = {
    isLoading: true,
    pending: 0,
    unsent: [],
    cursor: undefined,
    readError: undefined,
    commandError: undefined,
  };
  readonly #chatId: string;
  readonly #reader: ReplyReader;
  readonly #unsent: Unsent;
  readonly #listeners = new Set<() => void>();
  #commands: Promise<unknown> = Promise.resolve();
  #following: AbortController | undefined;

  constructor(chatId: string, options: ServerOptions) {
    this.options = options;
    this.#chatId = chatId;
    this.#reader = new ReplyReader(chatId);
    this.#unsent = new Unsent(`${options.api ?? ''} ${chatId}`);
  }

  get chat(): Chat<AgentMessage> {
    return this.#reader.chat;
  }

  /** It follows the server only while it has a listener. */
  subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    this.#unsent.restore();
    this.#change({});
    this.refresh();
    return () => {
      this.#listeners.delete(listener);
      this.#following?.abort();
    };
  };

  refresh(): void {
    if (this.state.pending === 0) void this.#keepUp();
  }

  send(message: AgentMessage): Promise<boolean> {
    const { id, parts } = message;
    this.#unsent.put(message, 'sending');
    const deliver = async (): Promise<Response | undefined> => {
      const response = await this.#post({ messages: [{ id, role: 'user', parts }] });
      const before = this.chat.messages;
      this.#unsent.remove([id]);
      if (before.some((known) => known.id === id)) return void response.body?.cancel();
      return this.#started(response, before, message);
    };
    return this.#command(deliver, (error) => this.#unsent.put(message, 'unsent', error.message));
  }

  /** Takes the chat back to before the message of this id, and sends this one in its place. */
  edit(message: AgentMessage): Promise<boolean> {
    if (this.#findUnsent(message.id)) return this.send(message);
    return this.#command(async () => {
      const response = await this.#post({ messageId: message.id, messages: [message] });
      const at = this.chat.messages.findIndex(({ id }) => id === message.id);
      return this.#started(response, this.chat.messages.slice(0, Math.max(at, 0)), message);
    });
  }

  /** `retry-message` leaves a reply alone that has been finished in the meantime. */
  again(trigger: 'regenerate-message' | 'retry-message', messageId: string | undefined): Promise<boolean> {
    const unsent = this.#findUnsent(messageId);
    if (unsent) return this.send(unsent);
    return this.#command(async () => {
      const { messages } = this.chat;
      const prompt = promptOf(messages, messageId ?? messages.at(-1)?.id ?? '');
      if (!prompt) throw new RequestError('There is no such message.');
      const reply = messages[messages.indexOf(prompt) + 1];
      await (await this.#post({ trigger, messageId: reply?.id, messages: [prompt] })).body?.cancel();
    });
  }

  answer(part: { toolCallId: string } & Record<string, unknown>): Promise<boolean> {
    return this.#command(async () => {
      const hasCall = ({ parts }: AgentMessage): boolean =>
        parts.some((shown) => 'toolCallId' in shown && shown.toolCallId === part.toolCallId);
      const id = this.chat.messages.findLast(hasCall)?.id;
      if (id === undefined) throw new RequestError('There is no such call.');
      await (await this.#post({ messages: [{ id, role: 'assistant', parts: [part] }] })).body?.cancel();
    });
  }

  stop(): Promise<boolean> {
    return this.#command(
      async () => {
        await this.#request({ method: 'DELETE', stream: true });
      },
      (error) => {
        const commandError = new RequestError(`The reply was not stopped. ${error.message}`, error.status, error);
        this.#change({ commandError });
      },
    );
  }

  discard(messageId: string): void {
    this.#unsent.remove([messageId]);
    this.#change({});
  }

  reload(): void {
    this.#change({ commandError: undefined });
    this.refresh();
  }

  loadEarlier(): Promise<boolean> {
    return this.#command(async () => {
      if (this.state.cursor === undefined) return;
      const { messages, cursor } = await this.#page({ query: { cursor: this.state.cursor } });
      this.chat.messages = [...messages, ...this.chat.messages];
      this.#change({ cursor });
    });
  }

  #findUnsent(messageId: string | undefined): AgentMessage | undefined {
    return this.#unsent.messages.find(({ id }) => id === messageId);
  }

  #change(change: Partial<ClientState>): void {
    this.state = { ...this.state, ...change, unsent: this.#unsent.messages };
    for (const listener of this.#listeners) listener();
  }

  #request(call: Call): Promise<Response> {
    return request(this.options, { chatId: this.#chatId, ...call });
  }

  #post(body: object): Promise<Response> {
    return request(this.options, { method: 'POST', body: { id: this.#chatId, ...body } });
  }

  async #page({ query, signal }: Call): Promise<{ messages: AgentMessage[]; cursor?: string }> {
    return (await this.#request({ query: { limit: PAGE_PROMPTS, ...query }, signal })).json();
  }

  /** The response has only the new reply, so it serves only if the page shows all else as it will stay. */
  #started(response: Response, before: readonly AgentMessage[], message: AgentMessage): Response | undefined {
    this.chat.messages = [...before, { ...message, metadata: undefined }];
    const { isLoading, readError } = this.state;
    if (isLoading || readError || before.some(isUnfinished)) return void response.body?.cancel();
    return response;
  }

  /** Resolves to whether the server accepted it. `run` may give a response that carries a reply from its start. */
  #command(
    run: () => Promise<Response | void>,
    onError = (commandError: RequestError): void => this.#change({ commandError }),
  ): Promise<boolean> {
    this.#change({ pending: this.state.pending + 1, commandError: undefined });
    const accepted = this.#commands.then(async () => {
      this.#following?.abort();
      const outcome = await run().catch(toRequestError);
      const hasFailed = outcome instanceof RequestError;
      if (hasFailed) onError(outcome);
      this.#change({ pending: this.state.pending - 1 });
      void this.#keepUp(hasFailed || !outcome ? undefined : outcome);
      return !hasFailed;
    });
    this.#commands = accepted;
    return accepted;
  }

  async #keepUp(started?: Response): Promise<void> {
    this.#following?.abort();
    this.#following = new AbortController();
    const { signal } = this.#following;
    if (this.#listeners.size === 0 || this.state.pending > 0) this.#following.abort();
    if (started) await this.#reader.read(started, signal);
    // The host's words for a `stop` of its own are only in the stream.
    const { status, errorText } = this.chat.lastMessage?.metadata ?? {};
    if (started && status === 'stopped' && errorText) return;
    for (let waitMs = 0; !signal.aborted; ) {
      const startedAt = Date.now();
      const outcome = await this.#readAndFollow(signal).catch(toRequestError);
      if (signal.aborted || outcome === 'rest') return;
      if (outcome instanceof RequestError) this.#change({ readError: outcome, isLoading: false });
      if (outcome instanceof RequestError && !mayPass(outcome)) return;
      const goesWell = outcome === 'moved' || Date.now() - startedAt > LONGEST_WAIT_MS;
      waitMs = goesWell ? 0 : Math.min(waitMs * 2 || FIRST_WAIT_MS, LONGEST_WAIT_MS);
      if (waitMs > 0) await sleep(waitMs);
    }
  }

  /** `cut` means that the response ended before its reply had come to rest. */
  async #readAndFollow(signal: AbortSignal): Promise<'rest' | 'moved' | 'cut'> {
    const page = await this.#page({ signal });
    signal.throwIfAborted();
    const { chat } = this;
    const at = page.cursor === undefined ? -1 : chat.messages.findIndex(({ id }) => id === page.messages[0]?.id);
    chat.messages = [...chat.messages.slice(0, Math.max(at, 0)), ...page.messages];
    this.#unsent.remove(page.messages.map(({ id }) => id));
    this.#change({ isLoading: false, readError: undefined, cursor: at > 0 ? this.state.cursor : page.cursor });

    const next = toFollow(chat.messages);
    if (!next) return 'rest';
    await this.#reader.read(await this.#request({ stream: true, query: { message: next.id }, signal }), signal);
    return toFollow(chat.messages)?.id === next.id ? 'cut' : 'moved';
  }
}
