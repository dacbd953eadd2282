import { answerChunks, chunksOf, type Item, outcomeChunks, partOf, requestChunks } from './items.ts';
import type { ChatPart, Chunk } from './protocol.ts';

/** The calls that a client already shows, by id. It says where the client is, and is believed in nothing else. */
export type Shown = ReadonlyMap<string, { wasAsked: boolean; isSettled: boolean }>;

const idOf = (item: Item): string => (item.kind === 'call' ? item.fields.toolCallId : '');

function updateFor(item: Item, shown: Shown): Chunk[] {
  // A client puts data in the place of what it has under that id.
  if (item.kind !== 'call') return item.kind === 'whole' && 'data' in item.part ? chunksOf(item) : [];
  const theirs = shown.get(idOf(item));
  if (!theirs) return chunksOf(item);
  if (theirs.isSettled) return item.mayDiffer ? outcomeChunks(item) : [];
  if (item.wasEdited) return chunksOf(item);
  return [...(theirs.wasAsked ? [] : requestChunks(item)), ...answerChunks(item), ...outcomeChunks(item)];
}

/** The items of one assistant message, a step for each round of calls and one for the answer. Every change is also sent as chunks. */
export class Steps {
  readonly #send: (chunks: Chunk[]) => void;
  readonly #steps: Item[][] = [];
  /** Items, and uuids of blocks, that the current step is about to lose. */
  readonly #retracted = new Set<Item | string | undefined>();
  #isReplyOver = true;

  constructor(send: (chunks: Chunk[]) => void) {
    this.#send = send;
  }

  get isEmpty(): boolean {
    return this.#steps.length === 0;
  }

  endReply(): void {
    this.#isReplyOver = true;
  }

  /**
   * For what the model wrote. A review can retract an answer of several replies, and only the last step can be erased,
   * so a reply opens a step only after calls.
   */
  addToReply(item: Item): void {
    this.applyRetractions();
    const isOwnCall = (other: Item): boolean => other.kind === 'call' && !other.fields.providerExecuted;
    if (this.#isReplyOver && this.#steps.at(-1)?.some(isOwnCall)) this.#openStep();
    this.#isReplyOver = false;
    this.add(item);
  }

  add(item: Item): void {
    this.applyRetractions();
    if (this.isEmpty) this.#openStep();
    this.#steps.at(-1)?.push(item);
    this.#send(chunksOf(item));
  }

  retract(itemOrUuid: Item | string): void {
    this.#retracted.add(itemOrUuid);
  }

  /** `reset-step` erases the whole step, so what survives is sent again: once, however many items go. */
  applyRetractions(): void {
    if (this.#retracted.size === 0) return;
    const step = this.#steps.at(-1) ?? [];
    const kept = step.filter((item) => !this.#retracted.has(item) && !this.#retracted.has(item.uuid));
    this.#retracted.clear();
    if (kept.length === step.length) return;
    this.#steps.splice(-1, 1, kept);
    this.#send([{ type: 'reset-step' }, ...kept.flatMap(chunksOf)]);
  }

  parts(): ChatPart[] {
    return this.#steps.flatMap((step) => [{ type: 'step-start' }, ...step.map(partOf)]);
  }

  /** What brings a client up to date. One that stopped for an approval has every step up to that of its last call. */
  catchUp(shown: Shown): Chunk[] {
    const theirLast = this.#steps.findLastIndex((step) => step.some((item) => shown.has(idOf(item))));
    const ours = new Set(this.#steps.flat().map(idOf));
    const showsRetracted = [...shown.keys()].some((id) => !ours.has(id));
    return this.#steps.flatMap((step, at): Chunk[] => {
      if (at > theirLast) return [...boundary(at), ...step.flatMap(chunksOf)];
      if (at === theirLast && showsRetracted) return [{ type: 'reset-step' }, ...step.flatMap(chunksOf)];
      return step.flatMap((item) => updateFor(item, shown));
    });
  }

  #openStep(): void {
    this.applyRetractions();
    this.#send(boundary(this.#steps.length));
    this.#steps.push([]);
  }
}

const boundary = (stepIndex: number): Chunk[] =>
  stepIndex === 0 ? [{ type: 'start-step' }] : [{ type: 'finish-step' }, { type: 'start-step' }];
