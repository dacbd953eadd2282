import type { Mark, PriceList, Spend } from '../../../integration.ts';
import type { Activity, LaneRow } from '../rows.ts';
import { CacheWatch } from './cache.ts';
import { addCost } from './cost.ts';
import type { Sheet } from './sheet.ts';
import { describeFailure } from './words.ts';

export type MarkOf<TType> = Mark & { type: TType };

/** A session's requests, and the waits between them. */
export class Requests {
  readonly cache: CacheWatch = new CacheWatch();
  /** The latest request. */
  lane: LaneRow | undefined;
  readonly #sheet: Sheet;
  readonly #price: PriceList;
  #isMarked = false;
  #wait: LaneRow | undefined;

  constructor(sheet: Sheet, price: PriceList) {
    this.#sheet = sheet;
    this.#price = price;
  }

  begin({ model, purpose, streamed }: MarkOf<'request'>): void {
    this.#endWait('over');
    this.#isMarked = true;
    this.lane = this.#sheet.openLane(purpose ?? 'request', model, streamed === false ? 'unstreamed' : 'waiting');
    this.#sheet.say(this.lane.of, 'quiet', `${model}${streamed === false ? ', not streamed' : ''}`, this.lane);
  }

  end({ ttftMs, stopReason, error }: MarkOf<'response'>): void {
    const { lane } = this;
    if (!lane) return;
    const hasBegun = ttftMs !== undefined;
    // Only a live session tells of each block as it begins.
    if (hasBegun && lane.segments.length === 1)
      this.#sheet.advance(lane, 'writing', Math.min(lane.at + ttftMs, this.#sheet.tick()));
    this.#sheet.change(lane, { ttftMs, error });
    // A probe is stopped as soon as its reply begins.
    this.#sheet.endLane(lane, error?.kind ?? stopReason ?? (lane.of === 'probe' && hasBegun ? 'accepted' : 'aborted'));
  }

  sayError(): void {
    if (this.lane?.error) this.#sheet.say('error', 'bad', describeFailure(this.lane.error), this.lane);
  }

  wait(label: string, activity: Activity): LaneRow {
    this.#endWait('over');
    this.#wait = this.#sheet.openLane('wait', label, activity);
    return this.#wait;
  }

  /** In format 1, what is spent while calls are open is a sub-agent's. */
  spend(spend: Spend, callsAreOpen: boolean): void {
    if (callsAreOpen && !this.#isMarked) return;
    const lane = this.#isMarked && this.lane ? this.lane : this.#unmarked(spend.model);
    const lostCache = lane.of === 'request' && !lane.cost ? this.cache.lossIn(spend, lane.at) : undefined;
    this.#sheet.change(lane, { cost: addCost(lane.cost, spend, this.#price), ...(lostCache && { lostCache }) });
    if (lostCache)
      this.#sheet.say(
        'cache',
        'notice',
        `Lost ${lostCache.tokens.toLocaleString('en')} tokens: ${lostCache.why}`,
        lane,
      );
  }

  noteReply(model: string, stopReason: string): void {
    if (this.#isMarked) return;
    this.#sheet.endLane(this.lane?.outcome === 'no reply' ? this.lane : this.#unmarked(model), stopReason);
  }

  /** The run or its actor has ended. */
  stop(): void {
    this.#endWait('aborted');
    if (this.lane && !this.lane.outcome) this.#sheet.endLane(this.lane, 'unknown');
  }

  /** Format 1 has no marks, so a request shows only by what it spent or replied. */
  #unmarked(model: string): LaneRow {
    this.lane = this.#sheet.openLane('request', model, 'writing');
    this.#sheet.endLane(this.lane, 'no reply');
    return this.lane;
  }

  #endWait(outcome: string): void {
    if (this.#wait) this.#sheet.endLane(this.#wait, outcome);
    this.#wait = undefined;
  }
}
