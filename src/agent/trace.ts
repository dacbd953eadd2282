import type { AgentEvent } from '../../machines/contract/events.ts';
import type { JournalEntry } from '../../machines/journal/entries.ts';
import type { Happening, Mark } from '../../machines/journal/marks.ts';
import { blockText } from '../../machines/messages/results.ts';
import type { RunToolEvent } from '../../machines/tool-call/contract.ts';
import type { ModelEvent, ModelRequest } from '../../machines/turn/contract.ts';
import { failureOfStop } from '../../machines/turn/recovery.ts';
import { Observable } from '../anthropic/platform/observable.ts';

const LONGEST_TEXT = 10_000;
/** Nothing else is stored during a wait, and one this long should not look like a hang to a reader of the store. */
const LONG_WAIT_MS = 1_000;

const cut = (text: string): string =>
  text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT).toWellFormed()}…` : text;

function retraction({ message: { uuid, message } }: Extract<AgentEvent, { type: 'tombstone' }>): Happening[] {
  return message.content.map((block) => ({
    type: 'retracted',
    uuid,
    block: block.type,
    text: cut(blockText(block)),
    ...(block.type === 'tool_use' && { toolUseId: block.id, name: block.name }),
    ...(block.type === 'tool_result' && { toolUseId: block.tool_use_id }),
  }));
}

function happeningsOf(event: AgentEvent, entries: readonly JournalEntry[]): Happening[] {
  switch (event.type) {
    case 'tombstone':
      return entries.some(({ type }) => type === 'returned' || type === 'rewound') ? [] : retraction(event);
    case 'retry':
    case 'fallback': {
      const { runId: _runId, error: _error, ...happening } = event;
      return [happening];
    }
    case 'capacity_wait':
    case 'cache_lost':
    case 'compaction':
    case 'repair': {
      const { runId: _runId, ...happening } = event;
      return [happening];
    }
    default:
      return [];
  }
}

const isLongWait = (mark: Mark): boolean => mark.type === 'retry' && mark.delayMs >= LONG_WAIT_MS;

/** One actor's marks. They wait for the next entries and go with them, so that they cost no append. */
export class Trace {
  readonly listeners: Set<(entry: JournalEntry) => void> = new Set();
  readonly #write: (entries: readonly JournalEntry[]) => void;
  #waiting: Mark[] = [];

  constructor(write: (entries: readonly JournalEntry[]) => void) {
    this.#write = write;
  }

  mark(happening: Happening): void {
    const mark = { ...happening, at: Date.now() };
    this.#waiting.push(mark);
    for (const listener of this.listeners) listener({ type: 'traced', marks: [mark] });
  }

  /** Takes what one step of the agent stores and announces. */
  take(entries: readonly JournalEntry[], events: readonly AgentEvent[]): void {
    for (const event of events) for (const happening of happeningsOf(event, entries)) this.mark(happening);
    for (const listener of this.listeners) entries.forEach((entry) => listener(entry));
    if (entries.length === 0 && !this.#waiting.some(isLongWait)) return;
    const marks = this.#waiting.splice(0);
    this.#write(marks.length > 0 ? [{ type: 'traced', marks }, ...entries] : entries);
  }
}

/** The same request, with a mark at each end. The second comes before the entries that the reply leads to. */
export const traceRequest = (
  trace: Trace,
  { model, purpose, stream }: ModelRequest,
  request: Observable<ModelEvent>,
): Observable<ModelEvent> =>
  new Observable<ModelEvent>((subscriber) => {
    let ttftMs: number | undefined;
    let partial = '';
    let isOpen = true;
    function end({ stopReason, error }: Pick<Extract<Happening, { type: 'response' }>, 'stopReason' | 'error'>): void {
      if (!isOpen) return;
      isOpen = false;
      trace.mark({
        type: 'response',
        ...(ttftMs !== undefined && { ttftMs }),
        ...(stopReason && { stopReason }),
        ...(error && { error }),
        ...(error && partial && { partial: cut(partial).toWellFormed() }),
      });
    }
    trace.mark({
      type: 'request',
      model,
      ...(purpose !== 'reply' && { purpose }),
      ...(!stream && { streamed: false }),
    });
    subscriber.add(() => end({}));
    return request.subscribe({
      next(event) {
        if (event.type === 'model.live') ttftMs = event.ttftMs;
        if (event.type === 'model.failed') end({ error: event.failure });
        if (event.type === 'model.done') end({ stopReason: event.stopReason, error: failureOfStop(event) });
        partial = event.type === 'model.live' ? event.draft.text : '';
        subscriber.next(event);
      },
      error: (error) => subscriber.error(error),
      complete: () => subscriber.complete(),
    });
  });

/** Marks the start of a tool, and gives the `send` for it that marks its end and names it in what its sub-agent spends. */
export function traceTool(trace: Trace, toolUseId: string, send: (event: RunToolEvent) => void): typeof send {
  trace.mark({ type: 'tool_start', toolUseId });
  return (event) => {
    if (event.type === 'tool.finished') trace.mark({ type: 'tool_end', toolUseId });
    send(event.type === 'tool.spent' ? { ...event, spend: { ...event.spend, toolUseId } } : event);
  };
}
