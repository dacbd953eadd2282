import type { AgentEvent } from '../../index.ts';
import { MAX_TEXT_LENGTH, shorten } from '../text.ts';
import { type Entry, entryFor } from './entries.ts';
import type { Sheet } from './sheet.ts';

interface Place {
  key: string;
  order: number;
  at: number;
}

/** A session's event log. A block grows in its line as it streams, and a call's progress stays on one line. */
export class Log {
  readonly #sheet: Sheet;
  #partial: (Place & Entry) | undefined;

  constructor(sheet: Sheet) {
    this.#sheet = sheet;
  }

  take(event: AgentEvent): void {
    if (event.type === 'stream_event') return this.#stream(event.event);
    if (event.type === 'tombstone') this.#sheet.retract(event.message.uuid);
    const entry = entryFor(event);
    if (!entry) return;
    const place = this.#placeFor(event);
    this.#sheet.put({ kind: 'entry', ...place, ...entry, text: shorten(entry.text) });
  }

  #placeFor(event: AgentEvent): Place {
    const partial = this.#partial;
    switch (event.type) {
      case 'progress':
        return { ...this.#newPlace(), key: `progress ${event.toolUseId}` };
      case 'assistant':
        this.#partial = undefined;
        return partial ?? this.#newPlace();
      case 'retry':
      case 'fallback':
      case 'reply':
        this.dropPartial();
    }
    return this.#newPlace();
  }

  #stream(event: Extract<AgentEvent, { type: 'stream_event' }>['event']): void {
    if (event.type === 'content_block_start') {
      this.dropPartial();
      const block = event.content_block;
      const place = this.#newPlace();
      const text = block.type === 'tool_use' ? `${block.name} ` : '';
      this.#partial = { ...place, type: block.type, tone: 'plain', text, subject: place.key };
      this.#sheet.put({ kind: 'entry', ...this.#partial });
    }
    const partial = this.#partial;
    if (event.type !== 'content_block_delta' || !partial || partial.text.length > MAX_TEXT_LENGTH) return;
    const { delta } = event;
    if (delta.type === 'text_delta') partial.text += delta.text;
    if (delta.type === 'thinking_delta') partial.text += delta.thinking;
    if (delta.type === 'input_json_delta') partial.text += delta.partial_json;
    partial.text = shorten(partial.text);
    this.#sheet.put({ kind: 'entry', ...partial });
  }

  /** A block that was never announced gets no tombstone, but counts as little. */
  dropPartial(): void {
    if (this.#partial) this.#sheet.retract(this.#partial.key);
    this.#partial = undefined;
  }

  #newPlace(): Place {
    const order = this.#sheet.nextOrder();
    return { key: `entry ${order}`, order, at: Date.now() };
  }
}
