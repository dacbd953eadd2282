import type { AgentEvent } from '../../index.ts';
import { type CallState, isBackgroundResult } from '../../integration.ts';
import { shorten } from '../text.ts';
import type { LaneRow } from './rows.ts';
import type { Sheet } from './sheet.ts';

type Lane = Omit<LaneRow, 'session'>;

/** Past this, a lane's last segment stands for the rest. */
const MAX_SEGMENTS = 100;

/** A background call has two lanes: one until it is `detached` from its turn, and one in which it runs. */
function outcomeOf(result: CallState['outcome']['result']): string {
  if (!result) return 'stopped';
  return result.is_error ? 'error' : isBackgroundResult(result) ? 'detached' : 'done';
}

/** A session's requests and calls, each as a lane of what it was doing when. */
export class Timeline {
  readonly #sheet: Sheet;
  readonly #calls = new Map<string, Lane>();
  #request: Lane | undefined;
  #requestCount = 0;

  constructor(sheet: Sheet) {
    this.#sheet = sheet;
  }

  take(event: AgentEvent): void {
    switch (event.type) {
      case 'stream_request_start':
        this.#endRequest('discarded');
        this.#requestCount++;
        this.#request = this.#open('request', event.model);
        return this.#advance(this.#request, event.streamed ? 'waiting' : 'unstreamed');
      case 'stream_event':
        if (event.event.type !== 'content_block_start' || !this.#request) return;
        return this.#advance(this.#request, event.event.content_block.type);
      case 'reply':
        return this.#endRequest(event.stopReason);
      case 'retry':
      case 'fallback':
        return this.#discardRequest(event.error.kind);
      case 'tombstone': {
        const [block] = event.message.message.content;
        if (block?.type === 'tool_use') this.#sheet.retract(this.#subjectOf(block.id));
      }
    }
  }

  endRun(reason: string): void {
    if (reason === 'refusal' || reason === 'error') this.#discardRequest(reason);
    else this.#endRequest(reason);
    for (const lane of this.#calls.values()) this.#end(lane, 'stopped');
    this.#calls.clear();
  }

  /** A gateway that numbers calls from zero gives a retry the ids of the attempt that was discarded. */
  #subjectOf(toolUseId: string): string {
    return `call ${this.#requestCount} ${toolUseId}`;
  }

  #discardRequest(outcome: string): void {
    if (this.#request) this.#sheet.retract(this.#request.subject);
    this.#endRequest(outcome);
  }

  #endRequest(outcome: string): void {
    if (this.#request) this.#end(this.#request, outcome);
    this.#request = undefined;
  }

  /** `state` is undefined once the call's actor has ended. */
  noteCall(actorId: string, { call, outcome: { result } }: CallState, state: string | undefined): void {
    const known = this.#calls.get(actorId);
    if (state === undefined) {
      this.#calls.delete(actorId);
      if (known) this.#end(known, outcomeOf(result));
      return;
    }
    const lane = known ?? { ...this.#open('call', call.name), subject: this.#subjectOf(call.id) };
    this.#calls.set(actorId, lane);
    this.#advance(lane, state);
  }

  #open(of: Lane['of'], label: string): Lane {
    const order = this.#sheet.nextOrder();
    const key = `lane ${order}`;
    const { runStartedAt } = this.#sheet;
    return { kind: 'lane', key, order, of, label: shorten(label), runStartedAt, segments: [], subject: key };
  }

  #advance(lane: Lane, name: string): void {
    if (lane.segments.length < MAX_SEGMENTS) lane.segments.push({ name, from: Date.now() });
    this.#sheet.put(lane);
  }

  #end(lane: Lane, outcome: string): void {
    this.#sheet.put({ ...lane, endedAt: Date.now(), outcome });
  }
}
