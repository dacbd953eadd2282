import type { AgentEvent } from '../../machines/contract/events.ts';
import type { Gate } from '../agent/gate.ts';

/** The stream is held back while this many events wait. */
const HIGH_WATER = 64;

/** The events that one `query` consumer has yet to take. */
export class EventQueue {
  readonly #gate: Gate | undefined;
  #events: AgentEvent[] = [];
  #head = 0;
  /** Where each call's last progress waits, once the consumer is behind. */
  readonly #progressAt = new Map<string, number>();

  constructor(gate: Gate | undefined) {
    this.#gate = gate;
  }

  push(event: AgentEvent): void {
    const isBehind = this.#events.length - this.#head >= HIGH_WATER;
    if (isBehind) this.#gate?.hold(this);
    // A tool cannot be paused, so its newest progress replaces the one that waits.
    if (isBehind && event.type === 'progress') {
      const at = this.#progressAt.get(event.toolUseId) ?? -1;
      if (at >= this.#head) return void (this.#events[at] = event);
      this.#progressAt.set(event.toolUseId, this.#events.length);
    }
    this.#events.push(event);
  }

  shift(): AgentEvent | undefined {
    const event = this.#events[this.#head];
    if (!event) return undefined;
    this.#head += 1;
    if (this.#head * 2 >= this.#events.length) {
      this.#events = this.#events.slice(this.#head);
      this.#head = 0;
      if (this.#progressAt.size > 0) this.#progressAt.clear();
      if (this.#events.length < HIGH_WATER) this.release();
    }
    return event;
  }

  release(): void {
    this.#gate?.release(this);
  }
}
