import type { Observer } from 'rxjs';
import type { AgentEvent } from '../../index.ts';
import { thrownEnding } from './error-text.ts';
import { Reply, type ReplyOptions } from './reply.ts';

export type AgentEventSource =
  | Iterable<AgentEvent>
  | AsyncIterable<AgentEvent>
  | { subscribe(observer: Observer<AgentEvent>): { unsubscribe(): void } };

export interface UIResponseOptions extends ReplyOptions {
  /** The id of the assistant message. Default: the one that `loadChatMessages` gives the reply to the run's prompt. */
  messageId?: string | undefined;
}

/** Reads on when the client has gone, because leaving a `query` early would abort its run. */
async function drain(
  events: Iterable<AgentEvent> | AsyncIterable<AgentEvent>,
  observer: Observer<AgentEvent>,
  reply: Reply,
): Promise<void> {
  for await (const event of events) {
    observer.next(event);
    if (reply.hasEnded) return;
  }
  observer.complete();
}

/**
 * The run that the first event belongs to, as a response in the AI SDK's UI message stream. It ends at that run's
 * `result`, or when the run waits for an answer. The client's pace and its leaving do not affect the run.
 */
export function toUIResponse(events: AgentEventSource, options: UIResponseOptions = {}): Response {
  const reply = new Reply(options.messageId, options);
  let runId: string | undefined;
  const observer: Observer<AgentEvent> = {
    next(event) {
      runId ??= event.runId;
      if (event.runId === runId && !reply.hasEnded) reply.take(event);
    },
    error(error) {
      if (!reply.hasEnded) reply.end(thrownEnding(options, error));
    },
    complete: () => observer.error(new Error('The events ended before the result of their run.')),
  };
  let subscription: { unsubscribe(): void } | undefined;
  const response = reply.respond(() => subscription?.unsubscribe());
  if ('subscribe' in events) subscription = events.subscribe(observer);
  else drain(events, observer, reply).catch((error: unknown) => observer.error(error));
  if (reply.hasEnded) subscription?.unsubscribe();
  return response;
}
