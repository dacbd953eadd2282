import { TOOLS } from '../environment/tools.ts';

const endsCall = (entry) => entry.type === 'posted' && entry.mail.outcome && !entry.mail.outcome.wasGivenUp;

/** The promises about background calls, the state and the review, checked on the journal and on what the host sees. */
export class OpenLoopRules {
  #settings;
  #require;
  /** The background calls that the journal has no outcome for. */
  #open = new Set();
  /** The update that came with this move's result, if one did. */
  #update;
  /** The checks that the answer in hand has passed. */
  #passed = new Set();
  #isCompleted = false;

  constructor(settings, journal, require) {
    this.#settings = settings;
    this.#require = require;
    for (const entry of journal) this.#followCalls(entry);
  }

  noteMove(wait, { send, output, error }) {
    const result = send?.outcome ?? send;
    this.#update = send?.state && { state: send.state, content: result.content };
    if (wait?.name === 'model') this.#passed.clear();
    if (wait && !error && !output?.retry) this.#passed.add(wait.name);
  }

  follow(entries, events, waits) {
    for (const entry of entries) {
      this.#followCalls(entry);
      this.#followReview(entry);
    }
    const stored = entries.filter(({ type, state }) => type !== 'moved' && state !== undefined);
    const isWithResult = ({ state, result, mail }) =>
      state === this.#update?.state && (result ?? mail.outcome).content === this.#update.content;
    this.#require(
      stored.length <= 1 && stored.every(isWithResult),
      'a state update is stored with its result or not at all',
    );
    const runsOn = waits.some(
      ({ name, input }) => name === 'runTool' && TOOLS[input.call.name].answeredBy === 'background',
    );
    const ends = entries.some(({ type }) => type === 'ended') || events.some(({ turnCount }) => turnCount > 0);
    this.#require(!ends || (!runsOn && this.#open.size === 0), 'a run never ends while a background call is open');
  }

  #followCalls(entry) {
    if (entry.background) this.#open.add(entry.result.tool_use_id);
    if (!endsCall(entry)) return;
    this.#require(this.#open.delete(entry.mail.outcome.toolUseId), 'each background call gets exactly one outcome');
  }

  #followReview({ type, reason }) {
    if (type === 'delivered') this.#isCompleted = false;
    if (type !== 'ended' || reason !== 'completed') return;
    const { hasOutput, hasReviewer } = this.#settings;
    const hasPassed =
      (!hasOutput || this.#passed.has('parseOutput')) && (!hasReviewer || this.#passed.has('reviewAnswer'));
    this.#require(hasPassed && !this.#isCompleted, 'work is stored as completed once, and only after its review');
    this.#isCompleted = true;
  }
}
