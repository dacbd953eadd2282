import type { StreamEvent } from '../../machines/messages/messages.ts';

type DeltaEvent = Extract<StreamEvent, { type: 'content_block_delta' }>;

/** What a batch may hold before it is sent, so that a source that never waits still meets backpressure. */
const MOST_CHARACTERS = 32_768;
const MOST_EVENTS = 64;

function textOf({ delta }: DeltaEvent): string | undefined {
  if (delta.type === 'text_delta') return delta.text;
  if (delta.type === 'input_json_delta') return delta.partial_json;
  return delta.type === 'thinking_delta' ? delta.thinking : undefined;
}

function withText(event: DeltaEvent, text: string): DeltaEvent {
  const { delta } = event;
  if (delta.type === 'text_delta') return { ...event, delta: { ...delta, text } };
  if (delta.type === 'input_json_delta') return { ...event, delta: { ...delta, partial_json: text } };
  return delta.type === 'thinking_delta' ? { ...event, delta: { ...delta, thinking: text } } : event;
}

/** Live events that arrived together, with neighbouring deltas of one block joined into one. */
export class LiveBatch {
  #events: StreamEvent[] = [];
  #characters = 0;
  #last: DeltaEvent | undefined;
  /** The text of `#last` and of the deltas joined to it, if any were. */
  #joined: string | undefined;

  get isEmpty(): boolean {
    return !this.#last && this.#events.length === 0;
  }

  get isFull(): boolean {
    return this.#characters >= MOST_CHARACTERS || this.#events.length >= MOST_EVENTS;
  }

  add(event: StreamEvent): void {
    if (event.type !== 'content_block_delta') {
      this.#closeRun();
      this.#events.push(event);
      return;
    }
    // A resumed turn repeats output that has been shown already.
    if (event.replayed) return;
    const text = textOf(event);
    const last = this.#last;
    this.#characters += text?.length ?? 0;
    if (text !== undefined && last?.index === event.index && last.delta.type === event.delta.type) {
      this.#joined = (this.#joined ?? textOf(last)) + text;
      this.#last = event;
      return;
    }
    this.#closeRun();
    this.#last = event;
  }

  take(): StreamEvent[] {
    this.#closeRun();
    const events = this.#events;
    this.#events = [];
    this.#characters = 0;
    return events;
  }

  #closeRun(): void {
    if (this.#last) this.#events.push(this.#joined === undefined ? this.#last : withText(this.#last, this.#joined));
    this.#last = undefined;
    this.#joined = undefined;
  }
}
