import { QUERY_UUID } from '../environment/commands.ts';
import { eventLine, resultEventLine } from './lines.ts';

const FAILURES = ['error', 'max_output_tokens', 'prompt_too_long', 'refusal'];

/** What a query must send and yield, given the fates and events of its agent, which `ExpectedAgent` has vouched for. */
export class ExpectedQuery {
  #prompt;
  #due = { commands: [], yields: [] };
  /** Whose fate it shares. Empty until it has begun. */
  listensTo: string[] = [];
  isTaken = false;
  hasEnded = false;

  constructor(prompt) {
    this.#prompt = prompt;
  }

  collect() {
    const due = this.#due;
    this.#due = { commands: [], yields: [] };
    return due;
  }

  #end(line) {
    this.hasEnded = true;
    this.#due.yields.push(line);
  }

  #endAs(reason, more) {
    this.#end(resultEventLine({ reason, text: '', turnCount: 0, tokens: 0, ...more }));
  }

  /** It ends as aborted, unless its prompt was held behind a failure. */
  #giveUp() {
    if (FAILURES.includes(this.heldBehind)) this.#endAs('error', { error: 'earlier_run' });
    else this.#endAs('aborted_streaming');
  }

  #withdraw() {
    this.#due.commands.push({ type: 'withdraw', uuid: QUERY_UUID });
  }

  #ask() {
    this.hasJoined = true;
    this.#due.commands.push({ type: 'follow', uuid: QUERY_UUID, id: this.#prompt?.id });
  }

  start(deathOfAgent) {
    this.listensTo = [QUERY_UUID];
    if (deathOfAgent) this.#endAs('error', { error: deathOfAgent });
    else if (this.#prompt) this.#due.commands.push({ type: 'prompt', ...this.#prompt, uuid: QUERY_UUID });
    else this.#ask();
  }

  cancel(reason = 'user-cancel') {
    if (this.isTaken) return this.#due.commands.push({ type: 'abort', reason });
    if (this.listensTo.length > 0 && !this.heldBehind) this.#withdraw();
    this.#giveUp();
  }

  hear({ fates, events }) {
    let firstEvent = 0;
    for (const { uuid, fate, eventsBefore } of fates) {
      if (!this.#isOpen || !this.listensTo.includes(uuid)) continue;
      this.#meet(fate);
      firstEvent = eventsBefore;
    }
    for (const event of events.slice(firstEvent)) {
      if (this.hasEnded || event.runId !== this.runId) continue;
      if (event.type === 'result') this.#end(eventLine(event));
      else this.#due.yields.push(eventLine(event));
    }
  }

  get #isOpen() {
    return this.listensTo.length > 0 && !this.hasEnded;
  }

  #meet({ type, uuid, runId, reason, text, behind }) {
    if (type === 'held' && !this.heldBehind) {
      this.heldBehind = behind;
      // The prompt of another is not this query's to withdraw.
      if (this.hasJoined) this.#giveUp();
      else this.#withdraw();
    }
    if (type === 'taken') Object.assign(this, { isTaken: true, runId });
    if (type === 'joined') this.listensTo.push(uuid);
    if (type === 'repeated') this.#ask();
    if (type === 'withdrawn') this.#giveUp();
    if (type === 'over') this.#endAs(reason, { text, error: FAILURES.includes(reason) ? 'earlier_run' : undefined });
  }

  /** The agent has ended without a result. A run that had taken the query is reported as far as it got. */
  loseAgent({ run, session }, error) {
    if (!this.#isOpen) return;
    if (error) return this.#endAs('error', { error });
    if (!this.isTaken) return this.#endAs('aborted_streaming');
    const reason = session.round.length > 0 ? 'aborted_tools' : 'aborted_streaming';
    this.#endAs(reason, { turnCount: run.turnCount, tokens: session.spent.tokens });
  }
}
