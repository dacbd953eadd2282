import type { ApprovalRequest, JournalEntry } from '../../../index.ts';
import { fateOf, type PriceList, type ResultContent, resultText, type Spend } from '../../../integration.ts';
import type { LaneRow } from '../rows.ts';
import { addCost } from './cost.ts';
import type { Sheet } from './sheet.ts';

export type EntryOf<TType> = Extract<JournalEntry, { type: TType }>;

/** A session's tool calls, and what they ask of the host. */
export class Calls {
  readonly #sheet: Sheet;
  readonly #price: PriceList;
  readonly #lanes = new Map<string, LaneRow>();
  /** The requests that have no answer, by their id. */
  readonly #asking = new Map<string, { request: ApprovalRequest; lane: LaneRow }>();

  constructor(sheet: Sheet, price: PriceList) {
    this.#sheet = sheet;
    this.#price = price;
  }

  get areOpen(): boolean {
    return this.#lanes.values().some(({ outcome }) => !outcome);
  }

  get waitForHost(): boolean {
    return this.#asking.values().some(({ lane }) => !lane.outcome);
  }

  /** A read starts before its reply is stored, so a lane may open before the call's name is known. */
  laneOf(toolUseId: string, name?: string): LaneRow {
    const lane = this.#lanes.getOrInsertComputed(toolUseId, () => this.#sheet.openLane('call', 'call', 'queued'));
    this.#sheet.change(lane, { toolUseId, label: name ?? lane.label });
    return lane;
  }

  find(toolUseId: string): LaneRow | undefined {
    return this.#lanes.get(toolUseId);
  }

  /** A gateway that numbers calls from zero uses their ids again. A call whose outcome is unknown may yet report it. */
  forgetEnded(): void {
    for (const [id, { outcome }] of this.#lanes) if (outcome && outcome !== 'unknown') this.#lanes.delete(id);
    for (const [id, { lane }] of this.#asking) if (lane.outcome) this.#asking.delete(id);
  }

  start(toolUseId: string): void {
    const lane = this.laneOf(toolUseId);
    // After a handover, it may run a second time.
    lane.endedAt = undefined;
    this.#sheet.advance(lane, 'running');
  }

  noteReturn(toolUseId: string): void {
    this.#sheet.change(this.laneOf(toolUseId), { endedAt: this.#sheet.tick() });
  }

  ask({ request }: EntryOf<'asked'>): void {
    const { kind, toolUseId, parentToolUseId, name, input, message } = request;
    const lane = this.laneOf(parentToolUseId ?? toolUseId);
    this.#asking.set(toolUseId, { request, lane });
    this.#sheet.advance(lane, kind ? 'host' : 'approval');
    const who = parentToolUseId ? `${name}, in the sub-agent ${lane.label},` : name;
    const text = `${who} waits for ${kind ? "the host's answer" : 'approval'}${message ? ` (${message})` : ''}`;
    this.#sheet.say(
      kind ? 'host' : 'approval',
      'notice',
      parentToolUseId ? `${text}: ${JSON.stringify(input)}` : text,
      lane,
    );
  }

  answer({ toolUseId, kind, answer }: EntryOf<'answered'>): void {
    const { request, lane } = this.#asking.get(toolUseId) ?? {};
    if (!request || !lane) return;
    this.#asking.delete(toolUseId);
    this.#sheet.advance(lane, request.parentToolUseId ? 'running' : 'queued');
    const edit = answer.approved && answer.input !== undefined ? `, as ${JSON.stringify(answer.input)}` : '';
    const verdict = kind ? 'answered' : answer.approved ? `approved${edit}` : 'denied';
    this.#sheet.say(kind ? 'host' : 'approval', 'notice', `${request.name} was ${verdict}`, lane);
  }

  settle({ result, background }: EntryOf<'settled'>): void {
    const lane = this.laneOf(result.tool_use_id);
    if (background) this.#sheet.say('background', 'quiet', `${lane.label} goes on in the background`, lane);
    else this.end('tool_result', lane, result.content ?? '', result.is_error);
  }

  end(type: string, lane: LaneRow, content: ResultContent, isError: boolean | undefined): void {
    this.#sheet.endLane(lane, fateOf(content, isError).ending);
    this.#sheet.say(type, isError ? 'bad' : 'plain', resultText(content), lane);
  }

  discard(lane: LaneRow): void {
    this.#sheet.change(lane, { isRetracted: true });
    this.#sheet.endLane(lane, 'discarded');
  }

  spend(toolUseId: string, spend: Spend): void {
    const lane = this.laneOf(toolUseId);
    this.#sheet.change(lane, { cost: addCost(lane.cost, spend, this.#price) });
  }

  /** Their actor is gone. The time until the next one comes is not their tools'. */
  leave(): void {
    for (const lane of this.#lanes.values()) {
      if (!lane.outcome && lane.segments.at(-1)?.name === 'running')
        this.#sheet.advance(lane, 'unattended', lane.endedAt);
    }
  }

  /** The host has stopped the actor, which leaves no results. */
  stop(): void {
    this.leave();
    for (const lane of this.#lanes.values()) if (!lane.outcome) this.#sheet.endLane(lane, 'unknown');
  }
}
