import { hasFailed } from '../../machines/agent/run.ts';
import type { PromptCommand } from '../../machines/contract/commands.ts';
import type { AgentEvent, ResultEvent } from '../../machines/contract/events.ts';
import { type Failure, toFailure } from '../../machines/contract/failure.ts';
import { textOf } from '../../machines/messages/messages.ts';
import { NO_USAGE } from '../../machines/messages/usage.ts';
import type { AgentActor, AgentSnapshot } from '../agent/create-agent.ts';
import { canContinue } from '../agent/readers.ts';

export type Prompt = Omit<PromptCommand, 'type' | 'uuid'>;

const ABORT_REASONS = ['user-cancel', 'interrupt', 'background'] as const;

/** Follows the one run that takes a prompt or, with no prompt, the next run, and ends with exactly one `result`. */
export class Follower<TOutput> {
  readonly #actor: AgentActor<TOutput>;
  readonly #deliver: (event: AgentEvent<TOutput>) => void;
  readonly #subscriptions: { unsubscribe(): void }[] = [];
  /** The uuid of the prompt that is waited for. Without one, any run will do. */
  #ticket: string | undefined;
  #promptId: string | undefined;
  #ownsPrompt = false;
  #wasQueued = false;
  #runId: string | undefined;
  #isWaitingForJournal = false;
  /** A run that was ending when this began, and is not the one to follow. */
  #endingRunId: string | undefined;
  #isDone = false;

  constructor(actor: AgentActor<TOutput>, deliver: (event: AgentEvent<TOutput>) => void) {
    this.#actor = actor;
    this.#deliver = deliver;
  }

  /** Must not be called from inside one of the actor's listeners, where its snapshot lags behind what is sent. */
  start(prompt: Prompt | undefined): void {
    const actor = this.#actor;
    const { status, error } = actor.getSnapshot();
    if (status === 'error') return this.#end('error', toFailure(error));
    if (status !== 'active')
      return this.#end('error', { kind: 'configuration', message: 'The actor has stopped. Start a new one.' });
    this.#subscriptions.push(
      actor.on('*', (event) => this.#onEvent(event)),
      actor.subscribe({
        next: (snapshot) => this.#runId === undefined && this.#whileWaiting(snapshot),
        error: (thrown) => this.#end('error', toFailure(thrown)),
        complete: () => this.#endAborted(),
      }),
    );
    if (!prompt) return this.#continue();
    this.#ticket = crypto.randomUUID();
    this.#promptId = prompt.id;
    this.#ownsPrompt = true;
    actor.send({ type: 'prompt', ...prompt, uuid: this.#ticket });
  }

  /** Aborts the run that is followed, or withdraws the prompt if no run has taken it. The `result` still comes. */
  cancel(reason?: unknown): void {
    // A listener can get here before this has heard the same event, so only a run that is known to be active is aborted now.
    if (this.#runId === undefined) queueMicrotask(() => this.#cancelAtRest(reason));
    else this.#abortRun(reason);
  }

  #abortRun(reason: unknown): void {
    if (this.#isDone) return;
    const snapshot = this.#actor.getSnapshot();
    if (snapshot.context.run.id !== this.#runId || !snapshot.matches('running')) return;
    this.#actor.send({ type: 'abort', reason: ABORT_REASONS.find((known) => known === reason) ?? 'user-cancel' });
  }

  #cancelAtRest(reason: unknown): void {
    if (this.#isDone || this.#runId !== undefined) return this.#abortRun(reason);
    const ticket = this.#ticket;
    this.#end('aborted_streaming');
    if (ticket && this.#ownsPrompt) this.#actor.send({ type: 'withdraw', uuid: ticket });
  }

  #continue(): void {
    this.#ticket = undefined;
    const snapshot = this.#actor.getSnapshot();
    if (snapshot.matches('running') && !snapshot.context.run.stop) this.#runId = snapshot.context.run.id;
    else if (snapshot.matches('restoring')) this.#isWaitingForJournal = true;
    else this.#askToContinue(snapshot);
  }

  #askToContinue(snapshot: AgentSnapshot): void {
    if (snapshot.matches('running')) this.#endingRunId = snapshot.context.run.id;
    this.#actor.send({ type: 'continue' });
  }

  #onEvent(event: AgentEvent<TOutput>): void {
    if (this.#runId === undefined) {
      const ticket = this.#ticket;
      const isMine = ticket
        ? event.runId === ticket || (event.type === 'user' && event.uuid === ticket)
        : event.runId !== this.#endingRunId;
      if (isMine) this.#runId = event.runId;
    }
    if (event.runId !== this.#runId) return;
    if (event.type === 'result') this.#finish(event);
    else this.#deliver(event);
  }

  #whileWaiting(snapshot: AgentSnapshot): void {
    if (this.#isDone || snapshot.matches('restoring')) return;
    if (this.#ticket) return this.#watchPrompt(snapshot);
    const { run, session } = snapshot.context;
    if (snapshot.matches('running')) {
      if (run.id !== this.#endingRunId) this.#runId = run.id;
    } else if (snapshot.matches('unreadable')) {
      this.#end('error', run.failure);
    } else if (!canContinue(snapshot)) {
      const last = session.messages.at(-1);
      this.#endAsBefore(session.lastReason, last?.role === 'assistant' ? textOf(last.content) : '');
    } else if (this.#isWaitingForJournal) {
      this.#isWaitingForJournal = false;
      this.#askToContinue(snapshot);
    } else if (this.#endingRunId !== undefined) {
      // A second abort has dropped the `continue` that was waiting for that run to end.
      this.#end('aborted_streaming');
    }
  }

  /** A prompt that is neither queued nor taken was withdrawn, or repeats an id: then the first one's run is followed. */
  #watchPrompt({ context: { session } }: AgentSnapshot): void {
    const id = this.#promptId;
    const queued = session.queue.find(
      (prompt) => prompt.uuid === this.#ticket || (id !== undefined && prompt.id === id),
    );
    if (queued) {
      this.#ownsPrompt &&= queued.uuid === this.#ticket;
      const isRepeat = !this.#ownsPrompt && !this.#wasQueued;
      this.#ticket = queued.uuid;
      this.#wasQueued = true;
      // After a crash the first one waits with no run ahead of it, and nobody else would start it.
      if (isRepeat) this.#actor.send({ type: 'continue' });
    } else if (this.#wasQueued) {
      this.#end('aborted_streaming');
    } else if (id !== undefined && session.latestPromptIds.includes(id)) {
      this.#continue();
    } else if (id !== undefined && session.promptIds.includes(id)) {
      this.#endAsBefore(session.setbacks.find((setback) => setback.id === id)?.reason ?? 'completed', '');
    }
  }

  /** There is nothing to run, so the result repeats how the earlier run ended. */
  #endAsBefore(reason: ResultEvent['reason'], text: string): void {
    const error: Failure = {
      kind: 'earlier_run',
      message: `Nothing was run: this work ended earlier, as "${reason}".`,
    };
    this.#end(reason, hasFailed({ reason }) ? error : undefined, text);
  }

  #endAborted(): void {
    const { session, run } = this.#actor.getSnapshot().context;
    const isMine = run.id === this.#runId;
    const reason = isMine && session.round ? 'aborted_tools' : 'aborted_streaming';
    const { usage, turnCount } = isMine ? run : { usage: NO_USAGE, turnCount: 0 };
    this.#finish({ type: 'result', runId: this.#ownRunId(), reason, text: '', usage, turnCount });
  }

  #ownRunId(): string {
    return this.#runId ?? this.#ticket ?? crypto.randomUUID();
  }

  #end(reason: ResultEvent['reason'], error?: Failure, text = ''): void {
    this.#finish({
      type: 'result',
      runId: this.#ownRunId(),
      reason,
      text,
      usage: NO_USAGE,
      turnCount: 0,
      ...(error && { error }),
    });
  }

  #finish(result: ResultEvent<TOutput>): void {
    if (this.#isDone) return;
    this.#isDone = true;
    for (const subscription of this.#subscriptions) subscription.unsubscribe();
    this.#deliver(result);
  }
}
