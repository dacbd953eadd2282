import type { ServerResponse } from 'node:http';
import { Board } from './board.ts';
import type { Row } from './rows.ts';

const FLUSH_MS = 40;

/** Sends rows to the open pages as server-sent events, and keeps them for pages that open later. */
export class Feed {
  /** As JSON, which also copies: a slice of a long string would keep all of it alive. */
  readonly #kept = new Board<string>();
  /** What each page has yet to get. It is bounded too, so a page that stops reading costs nothing more. */
  readonly #unsent = new Map<ServerResponse, Board<string>>();
  #timer: NodeJS.Timeout | undefined;

  put(row: Row): void {
    const json = JSON.stringify(row);
    this.#kept.put(row, json);
    for (const unsent of this.#unsent.values()) unsent.put(row, json);
    if (this.#unsent.size > 0) this.#timer ??= setTimeout(() => this.#flush(), FLUSH_MS);
  }

  join(page: ServerResponse): void {
    page.on('close', () => this.#unsent.delete(page));
    page.on('drain', () => this.#flush());
    this.#send(page, this.#kept);
  }

  /** Sends what is left, so that an open page shows how the run ended. */
  end(): void {
    this.#flush();
    for (const page of this.#unsent.keys()) page.end();
    this.#unsent.clear();
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const [page, unsent] of this.#unsent) {
      if (unsent.sessions.size > 0 && !page.writableNeedDrain) this.#send(page, unsent);
    }
  }

  #send(page: ServerResponse, rows: Board<string>): void {
    page.write(`data: {"now":${Date.now()},"rows":[${rows.all().join(',')}]}\n\n`);
    this.#unsent.set(page, new Board());
  }
}
