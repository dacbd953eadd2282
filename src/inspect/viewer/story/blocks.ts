import type { Block } from '../../../index.ts';
import type { LaneRow, LineRow } from '../rows.ts';
import type { Calls } from './calls.ts';
import type { MarkOf, Requests } from './requests.ts';
import type { Sheet } from './sheet.ts';
import { describeBlock } from './words.ts';

/** The lines of what the model wrote. Each block has one, whether it is first seen streaming, announced or stored. */
export class Blocks {
  readonly #sheet: Sheet;
  readonly #requests: Requests;
  readonly #calls: Calls;
  readonly #lineIds = new Map<string, number>();
  #streaming: LineRow | undefined;
  /** What a failed request ended with. In a journal, the blocks before it are told of later. */
  #ending: (() => void) | undefined;

  constructor(sheet: Sheet, requests: Requests, calls: Calls) {
    this.#sheet = sheet;
    this.#requests = requests;
    this.#calls = calls;
  }

  begin(type: string, text: string): void {
    this.#dropStreaming();
    this.#streaming = this.#sheet.say(type, 'plain', text, this.#requests.lane);
    this.#streaming.isStreaming = true;
  }

  grow(text: string): void {
    if (this.#streaming) this.#sheet.change(this.#streaming, { text: this.#streaming.text + text });
  }

  close(uuid: string, block: Block): void {
    if (this.#lineIds.has(uuid)) return;
    const lane = block.type === 'tool_use' ? this.#calls.laneOf(block.id, block.name) : this.#requests.lane;
    const line = this.#streaming ?? this.#sheet.say(block.type, 'plain', '');
    this.#streaming = undefined;
    this.#sheet.change(line, { type: block.type, text: describeBlock(block), lane: lane?.id, isStreaming: false });
    this.#lineIds.set(uuid, line.id);
  }

  noteResponse({ error, partial }: MarkOf<'response'>): void {
    if (!error) return;
    const unseen = this.#streaming ? undefined : partial;
    this.#dropStreaming();
    this.#ending = () => {
      if (unseen) this.#sayRetracted('text', unseen, this.#requests.lane);
      this.#requests.sayError();
    };
  }

  /** Call it before anything that is no retraction. */
  finishFailure(): void {
    this.#ending?.();
    this.#ending = undefined;
  }

  /** The request is over, and a block that never closed is no part of its reply. */
  endAttempt(): void {
    this.finishFailure();
    this.#dropStreaming();
  }

  takeBack({ uuid, block, text, toolUseId, name }: MarkOf<'retracted'>): void {
    const call = toolUseId === undefined ? undefined : this.#calls.laneOf(toolUseId, name);
    if (call) this.#calls.discard(call);
    if (!this.strike(uuid)) this.#sayRetracted(block, name ? `${name} ${text}` : text, call ?? this.#requests.lane);
  }

  /** Says whether the block has been seen. */
  strike(uuid: string): boolean {
    const line = this.#sheet.rows.get(this.#lineIds.get(uuid) ?? 0);
    if (line?.kind === 'line') this.#sheet.change(line, { isRetracted: true });
    return this.#lineIds.has(uuid);
  }

  /** Takes back all that was said since then. What it cost, and what went wrong, still happened. */
  strikeFrom(at: number): void {
    for (const row of this.#sheet.rows.values()) {
      const isSaid = row.kind === 'line' && (['plain', 'prompt'].includes(row.tone) || row.type === 'tool_result');
      if (isSaid && row.at >= at) this.#sheet.change(row, { isRetracted: true });
    }
  }

  #sayRetracted(type: string, text: string, lane: LaneRow | undefined): void {
    this.#sheet.say(type, 'plain', text, lane).isRetracted = true;
  }

  #dropStreaming(): void {
    if (this.#streaming) this.#sheet.change(this.#streaming, { isStreaming: false, isRetracted: true });
    this.#streaming = undefined;
  }
}
