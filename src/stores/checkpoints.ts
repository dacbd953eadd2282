import type { Entry, JournalEntry } from '../../machines/journal/entries.ts';
import { applyEntries } from '../../machines/journal/fold.ts';
import type { Session } from '../../machines/journal/session.ts';
import { type JournalRecord, newRecord } from './store.ts';
import { checkpointIn, entriesIn, type Stretch } from './stretches.ts';

/** A checkpoint is due once reading on from the last costs this many times what the session holds, so at most it doubles the journal. */
const WASTE = 2;
/** In bytes, about. Less than this is read in no time. */
const SLACK = 32_768;
/** Weighing the session takes time too, so the journal grows by this factor between two weighings. */
const GROWTH = 1.1;

/** About the length of a value's JSON, without making it. */
function weightOf(value: unknown): number {
  if (typeof value === 'string') return value.length + 3;
  if (typeof value !== 'object' || value === null) return 4;
  let weight = 2;
  if (Array.isArray(value)) for (const item of value) weight += weightOf(item);
  else for (const key in value) weight += key.length + 3 + weightOf(Reflect.get(value, key));
  return weight;
}

/** The uuid of the last prompt that began a run. */
export function latestPrompt(entries: readonly JournalEntry[]): string | undefined {
  const last = entries.findLast(
    (entry): entry is Entry<'delivered' | 'checkpoint'> =>
      entry.type === 'checkpoint' || (entry.type === 'delivered' && !entry.steered),
  );
  return last?.type === 'checkpoint' ? last.prompt : last?.uuid;
}

/** What an actor must know of a session before it may open it, and so what each checkpoint repeats. */
export type Labels = Pick<Entry<'labelled'>, 'owner' | 'subAgent'>;

/** Follows a journal as it is stored, and says when to restate it, so that taking it up costs what the session holds. */
export class Checkpoints {
  readonly #labels: Labels;
  #session: Session;
  #prompt: string | undefined;
  /** Stored, and not yet folded into `#session`. */
  #unfolded: JournalEntry[] = [];
  #previous: number;
  /** The weight of the records from the last checkpoint on. */
  #weight: number;
  #weighAt = SLACK;

  /** `session` is the fold of `stretch`. */
  constructor({ from, records }: Stretch, session: Session, labels: Labels) {
    this.#labels = labels;
    this.#session = session;
    this.#prompt = latestPrompt(entriesIn(records));
    this.#previous = from;
    this.#weight = weightOf(records);
  }

  /** Takes note of a stored record, and gives the checkpoint that is to follow it, if one is due. */
  after(record: JournalRecord, position: number): JournalRecord | undefined {
    if (checkpointIn(record)) {
      this.#previous = position;
      this.#weight = weightOf(record);
      return undefined;
    }
    for (const entry of record.entries) this.#unfolded.push(entry);
    this.#weight += weightOf(record);
    if (record.entries.some(mayShrink)) this.#weighAt = SLACK;
    if (this.#weight < this.#weighAt) return undefined;

    const entries = this.#unfolded.splice(0);
    const session = (this.#session = applyEntries(this.#session, entries));
    const prompt = (this.#prompt = latestPrompt(entries) ?? this.#prompt);
    const bound = WASTE * weightOf(session) + SLACK;
    const isDue = this.#weight >= bound;
    this.#weighAt = isDue ? bound : Math.max(bound, this.#weight * GROWTH);
    if (!isDue) return undefined;
    return newRecord([
      { type: 'checkpoint', session, previous: this.#previous, prompt },
      { type: 'labelled', ...this.#labels },
    ]);
  }
}

const mayShrink = ({ type }: JournalEntry): boolean => type === 'edited' || type === 'rewound';
