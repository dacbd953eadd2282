import type { InspectColor } from 'node:util';
import {
  type AgentEvent,
  type ApprovalRequestEvent,
  type Failure,
  type LiveTool,
  reduceView,
  type ToolRequestEvent,
  type View,
  type ViewMessage,
  type ViewTool,
} from '../../index.ts';
import { endingOf } from '../exit.ts';
import { noticeOf } from '../notices.ts';
import { prose } from '../terminal/escape.ts';
import { Wrapper } from '../terminal/wrap.ts';
import type { Question } from './answers.ts';
import { callRow, dim, inputRows, itemRows, MARGIN, noticeRows, resultRows, speechRows } from './rows.ts';

type Request = ApprovalRequestEvent | ToolRequestEvent;

const LIVE_INPUT_ROWS = 8;

/** A call in the background must not hold back all that follows it. Its outcome comes as a notice. */
const isOpenCall = ({ status, background }: ViewTool): boolean =>
  !background && status !== 'done' && status !== 'error';

/** A command that the agent would not take. No run has failed. */
const isRefusal = ({ message }: Failure): boolean => /^The \w+ event (for \S+ )?was not accepted/.test(message);

function speechIn(event: AgentEvent): string {
  if (event.type !== 'stream_event' || event.event.type !== 'content_block_delta') return '';
  const { delta } = event.event;
  if (delta.type === 'text_delta') return delta.text;
  return delta.type === 'thinking_delta' ? delta.thinking : '';
}

/** Sorts a session's events into rows that last, and rows that may still change or be taken back. */
export class Transcript {
  /** Its messages are only those that have not become lasting rows. */
  #view: View;
  /** The uuids of those that belong to the history. */
  readonly #accepted = new Set<string>();
  #width: number;
  #lasting: string[] = [];
  /** The call that is among the lasting rows already, and is waiting for its result. */
  #shownCall: string | undefined;
  /** The request whose whole input is the last of the lasting rows. */
  #shownRequest: { request: Request; rows: number } | undefined;
  #rowsByItem = new WeakMap<ViewMessage, string[]>();
  #liveSpeech: Wrapper | undefined;
  #liveInput: { input: unknown; rows: string[] } | undefined;

  constructor(view: View, width: number) {
    this.#view = view;
    this.#width = width;
    this.#acceptAll();
  }

  /** The call to ask about. One is asked at a time, once all before it have ended and its input has been shown. */
  get question(): (Question & { name: string; rows: number }) | undefined {
    const { request, rows = 0 } = this.#shownRequest ?? {};
    if (!request || request !== this.#requestOf(this.#view.messages[0])) return undefined;
    const { toolUseId, name, type } = request;
    return { toolUseId, name, rows, ...(type === 'tool_request' && { kind: 'tool' }) };
  }

  resize(width: number): void {
    this.#width = width;
    this.#rowsByItem = new WeakMap();
    this.#liveSpeech = this.#liveInput = undefined;
  }

  apply(event: AgentEvent): void {
    this.#view = reduceView(this.#view, event);
    const startsBlock = event.type === 'stream_event' && event.event.type === 'content_block_start';
    if (startsBlock || !this.#view.live) this.#liveSpeech = this.#liveInput = undefined;
    this.#liveSpeech?.push(prose(speechIn(event)));
    if (event.type === 'stream_event') return;
    if (event.type === 'result' && event.error && isRefusal(event.error)) return this.#note(event.error.message, 'red');

    const endsAttempt = event.type === 'reply' || event.type === 'result' || event.type === 'stream_request_start';
    if (endsAttempt || this.#view.messages.at(-1)?.kind === 'prompt') this.#acceptAll();
    if (event.type === 'result') this.#note(endingOf(event).words, event.error ? 'red' : 'yellow');
    else this.#note(noticeOf(event), 'yellow');
  }

  /**
   * The rows that have become lasting since the last call. Call it between batches of events: a call that `max_tokens`
   * cut gets its result after the reply, and its tombstone right behind that.
   */
  takeLasting(): string[] {
    this.#settle();
    return this.#lasting.splice(0);
  }

  /** The last `height` of the rows that do not last yet. The cost depends on `height`, not on how many there are. */
  passing(height: number): string[] {
    if (height < 1) return [];
    let rows = this.#liveRows(height + 1);
    const { messages } = this.#view;
    for (let at = messages.length - 1; rows.length <= height; at--) {
      const item = messages[at];
      if (!item || (at === 0 && this.#shownCall)) return rows;
      const own = this.#rowsByItem.get(item) ?? itemRows(item, this.#width);
      this.#rowsByItem.set(item, own);
      rows = [...own.slice(-height - 1), ...rows];
    }
    return [dim('  ⋮'), ...rows.slice(rows.length - height + 1)];
  }

  #liveRows(count: number): string[] {
    const { live } = this.#view;
    if (live?.kind === 'tool') return this.#liveCallRows(live);
    if (!live?.text) return [];
    this.#liveSpeech ??= new Wrapper(this.#width - MARGIN).push(prose(live.text));
    return ['', ...speechRows(live.kind, this.#liveSpeech.rows(count))];
  }

  /** The view reads a long input again only when it has grown by a share, so laying out each reading is linear in all. */
  #liveCallRows(live: LiveTool): string[] {
    const { input } = live;
    if (!this.#liveInput || this.#liveInput.input !== input) {
      const rows = ['', callRow(live, 'dim', this.#width), ...inputRows(input, this.#width).slice(-LIVE_INPUT_ROWS)];
      this.#liveInput = { input, rows };
    }
    return this.#liveInput.rows;
  }

  #acceptAll(): void {
    for (const { uuid } of this.#view.messages) this.#accepted.add(uuid);
  }

  #settle(): void {
    const { messages } = this.#view;
    let done = 0;
    for (const item of messages) {
      if (!this.#accepted.has(item.uuid)) break;
      if (item.kind === 'tool' && isOpenCall(item)) {
        this.#showRequest(item);
        break;
      }
      this.#keep(item.kind === 'tool' && this.#shownCall ? resultRows(item, this.#width) : itemRows(item, this.#width));
      this.#shownCall = undefined;
      this.#accepted.delete(item.uuid);
      done++;
    }
    if (done > 0) this.#view = { ...this.#view, messages: messages.slice(done) };
  }

  /** What the call asks, or a sub-agent that it runs. */
  #requestOf(item: ViewMessage | undefined): Request | undefined {
    return [...this.#view.approvals, ...this.#view.requests].find(
      ({ toolUseId, parentToolUseId }) => item?.kind === 'tool' && (parentToolUseId ?? toolUseId) === item.toolUseId,
    );
  }

  #showRequest(call: ViewTool): void {
    const request = this.#requestOf(call);
    if (!request || request === this.#shownRequest?.request) return;
    const { name, input, parentToolUseId } = request;
    if (parentToolUseId && !this.#shownCall) this.#keep(['', callRow(call, 'cyan', this.#width)]);
    const rows = inputRows(input, this.#width);
    this.#keep(['', callRow({ name, input: {} }, 'yellow', this.#width), ...rows]);
    this.#shownCall = call.toolUseId;
    this.#shownRequest = { request, rows: rows.length };
  }

  #note(text: string | undefined, style: InspectColor): void {
    if (!text) return;
    this.#settle();
    this.#keep(noticeRows(text, style, this.#width));
  }

  #keep(rows: readonly string[]): void {
    for (const row of rows) this.#lasting.push(row);
  }
}
