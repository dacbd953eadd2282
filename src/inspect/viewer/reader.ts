import type { ServerResponse } from 'node:http';
import type { Batch, Listing, Row } from './rows.ts';
import { type Sheet, sizeOf } from './story/sheet.ts';

/** What a page asks for. */
export interface Wish {
  /** Default: the newest that is no sub-agent's. */
  session: string | undefined;
  /** How many stored sessions to list. */
  limit: number;
}

const BATCH_BYTES = 4 * 2 ** 20;
/** A page that takes longer to get its session is not waited for. */
const LONGEST_OPENING_MS = 2_000;

/** One open page, and what it has yet to get, which is never more than its session holds however slowly it reads. */
export class Reader {
  readonly page: ServerResponse;
  readonly wish: Wish;
  #sheet: Sheet | undefined;
  #unsent = new Set<Row>();
  #openedAt = 0;
  #listing = '';
  #followed: string | undefined;
  #seen = new Set<string>();

  constructor(page: ServerResponse, wish: Wish) {
    this.page = page;
    this.wish = wish;
  }

  /** Its session is on its way to it. */
  get isOpening(): boolean {
    return (this.#unsent.size > 0 || this.page.writableNeedDrain) && Date.now() - this.#openedAt < LONGEST_OPENING_MS;
  }

  /** Without a wish, it moves on only to a session that is new to it. Several that run at once would take turns otherwise. */
  choose({ heads }: Listing): string | undefined {
    if (this.wish.session !== undefined) return this.wish.session;
    const ids = heads.filter(({ parent }) => parent === undefined).map(({ id }) => id);
    this.#followed = ids.find((id) => !this.#seen.has(id)) ?? ids.find((id) => id === this.#followed) ?? ids[0];
    this.#seen = new Set(ids);
    return this.#followed;
  }

  /** Sends one server-sent event, if there is news and the page has taken the last. */
  update(listing: Listing, id: string | undefined, sheet: Sheet | undefined): void {
    if (this.page.writableNeedDrain) return;
    const opens = sheet !== undefined && sheet !== this.#sheet;
    if (opens) this.#open(sheet);
    const json = JSON.stringify(listing);
    if (!opens && json === this.#listing && this.#unsent.size === 0) return;
    const batch: Batch = {
      now: Date.now(),
      listing: json === this.#listing ? undefined : listing,
      opens: opens ? id : undefined,
      rows: this.#takeRows(),
      firstKept: this.#sheet?.firstKept ?? 0,
      isPartial: this.#unsent.size > 0,
    };
    this.#listing = json;
    this.page.write(`data: ${JSON.stringify(batch)}\n\n`);
  }

  leave(): void {
    this.#sheet?.readers.delete(this.#unsent);
  }

  #open(sheet: Sheet): void {
    this.leave();
    this.#sheet = sheet;
    this.#openedAt = Date.now();
    this.#unsent = new Set(sheet.rows.values());
    sheet.readers.add(this.#unsent);
  }

  #takeRows(): Row[] {
    const rows: Row[] = [];
    let size = 0;
    for (const row of this.#unsent) {
      if (size > BATCH_BYTES) break;
      size += sizeOf(row);
      rows.push(row);
      this.#unsent.delete(row);
    }
    return rows;
  }
}
