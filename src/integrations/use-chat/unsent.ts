import type { AgentMessage } from './messages.ts';

/** A larger message would take all of the room that a tab has. */
const LARGEST_KEPT = 1_000_000;

/** The messages that the server has not confirmed. They outlast a reload of their tab. */
export class Unsent {
  messages: readonly AgentMessage[] = [];
  readonly #key: string;

  constructor(key: string) {
    this.#key = `agentchart unsent ${key}`;
  }

  restore(): void {
    if (this.messages.length > 0) return;
    const kept = orNothing((): AgentMessage[] => JSON.parse(sessionStorage.getItem(this.#key) ?? '[]'));
    for (const message of kept ?? []) this.put(message, 'unsent', message.metadata?.errorText);
  }

  put(message: AgentMessage, status: 'sending' | 'unsent', errorText?: string): void {
    const marked = { ...message, metadata: { status, waiting: [], errorText } };
    const at = this.messages.findIndex(({ id }) => id === message.id);
    this.#keep(at < 0 ? [...this.messages, marked] : this.messages.with(at, marked));
  }

  remove(ids: readonly string[]): void {
    const rest = this.messages.filter(({ id }) => !ids.includes(id));
    if (rest.length < this.messages.length) this.#keep(rest);
  }

  #keep(messages: readonly AgentMessage[]): void {
    this.messages = messages;
    const kept = messages.map((message) => JSON.stringify(message)).filter(({ length }) => length <= LARGEST_KEPT);
    orNothing(() =>
      kept[0] ? sessionStorage.setItem(this.#key, `[${kept.join()}]`) : sessionStorage.removeItem(this.#key),
    );
  }
}

/** Storage can be full or turned off. The page then still shows the messages. */
function orNothing<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}
