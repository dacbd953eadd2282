import { getPendingApprovals, getPhase, getUsage } from '../../../src/index.ts';
import { told } from './texts.ts';

const errorOf = (content) => (content.startsWith(told.overtaken) ? 'overtaken' : 'error');

const STOPS = ['host: cancel', 'host: background', 'host: close', 'host: stop'];

/** The promises of a parent with a sub-agent, checked on what its host and the child's tool see. */
export class FamilyRules {
  #rig;
  #writes;
  #events = [];
  #moves: string[] = [];
  /** The child's output tokens: those of whole replies, and those of the reply that it is writing. */
  #charged = 0;
  #drafted = 0;
  #childWasAtWork = false;

  constructor(rig, writes) {
    this.#rig = rig;
    this.#writes = writes;
  }

  get #snapshot() {
    return this.#rig.actor.getSnapshot();
  }

  get pending() {
    return getPendingApprovals(this.#snapshot)[0];
  }

  get isRunning() {
    return this.#snapshot.status === 'active' && this.#snapshot.matches('running');
  }

  get #living() {
    return [...this.#rig.actors].filter((actor) => actor.getSnapshot().status === 'active').map(({ id }) => id);
  }

  #all(type) {
    return this.#events.filter((event) => event.type === type);
  }

  noteMove(name) {
    this.#moves.push(name);
    if (name === 'child: start') this.#drafted = 1;
    if (name === 'child: tool_use' || name === 'child: end_turn')
      [this.#charged, this.#drafted] = [this.#charged + 10, 0];
    if (!STOPS.includes(name)) return;
    this.#childWasAtWork ||= this.#living.includes('delegate');
    // An actor that is stopped takes no further step, so it cannot charge the reply that this cuts.
    if (name !== 'host: stop') this.#charged += this.#drafted;
    this.#drafted = 0;
  }

  check(possibleMoves) {
    const { events, problems } = this.#rig.collect();
    this.#events.push(...events);
    const { isRunning } = this;
    const { status } = this.#snapshot;
    const waitsForHost = getPhase(this.#snapshot) === 'awaitingApproval';
    const goesOnByItself = possibleMoves.some((name) => !name.startsWith('host'));
    const ended = this.#all('result').map(({ runId }) => runId);
    const call = this.#all('assistant')
      .map(({ message }) => message.content[0])
      .findLast(({ type }) => type === 'tool_use');
    const rules = {
      "the child's write runs once at most, and only if approved":
        this.#writes.length <= Number(this.#moves.includes('host: approve')),
      "the child's request names the parent's call": this.#all('approval_request').every(
        ({ name, parentToolUseId }) => name === 'write' && parentToolUseId === call.id,
      ),
      'a run waits for its host exactly when nothing else can happen': !isRunning || waitsForHost !== goesOnByItself,
      'the parent is charged what the child has used':
        (getUsage(this.#snapshot).byModel.child?.output_tokens ?? 0) === this.#charged,
      'a run has one result, and it is the last event':
        new Set(ended).size === ended.length &&
        (isRunning || status === 'stopped' || this.#events.at(-1).type === 'result'),
      'no actor or timer outlives the run':
        isRunning || (this.#rig.waits.size === 0 && this.#living.length === (status === 'active' ? 2 : 0)),
      'a write that outlives the run has been signalled':
        isRunning || this.#writes.every(({ hasEnded, signal }) => hasEnded || signal.aborted),
    };
    return [...problems, ...Object.keys(rules).flatMap((rule) => (rules[rule] ? [] : `broken rule: ${rule}`))];
  }

  get summary() {
    const results = this.#all('user').flatMap(({ message }) =>
      message.content.filter((it) => it.type === 'tool_result'),
    );
    return {
      moves: this.#moves,
      stoppedChild: this.#childWasAtWork,
      reasons: this.#all('result').map(({ reason }) => reason),
      answers: results.map(({ content, is_error }) => (is_error ? errorOf(content) : content)),
      writes: this.#writes.length,
    };
  }
}
