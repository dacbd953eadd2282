import { createActor } from 'xstate';
import { QUERY_UUID } from '../environment/commands.ts';
import { difference } from '../oracle/compare.ts';
import { eventLine } from '../oracle/lines.ts';
import { ExpectedQuery } from '../oracle/query.ts';
import { charts } from './charts.ts';
import { keyOf, Trial } from './trial.ts';

const CANCELS = { 'query: cancel': undefined, 'query: cancel to hand over': 'background' };

/** A path with one query, whose real link follows the agent of an ordinary trial. Its commands pass through that trial. */
export class QueryTrial {
  #trial;
  #follower;
  #oracle;
  #sent = [];
  #yielded = [];
  #checked = 0;
  #hasBegun = false;
  #wasCancelled = false;
  #gaveUpItsPrompt = false;
  /** The error that a query gets from an agent that has ended before it begins. */
  #death;
  played = [];

  constructor(scenario, checkedBefore) {
    const { prompt } = scenario.query;
    this.#trial = new Trial(scenario, checkedBefore);
    this.#trial.onSeen = (seen) => this.#follow(seen);
    this.#oracle = new ExpectedQuery(prompt);
    this.rig = this.#trial.rig;
    const { actor, inspect } = this.rig;
    const agent = {
      send: (command) => this.#sent.push(command),
      on: (type, listener) => actor.on(type, listener),
      getSnapshot: () => actor.getSnapshot(),
    };
    const deliver = (event) => this.#yielded.push(event);
    this.#follower = createActor(charts.query, { input: { agent, deliver, uuid: QUERY_UUID, prompt }, inspect });
    this.#follower.subscribe({
      next: ({ status, context: { result } }) => status === 'done' && result && deliver(result),
      error: (error) => this.#yielded.push({ type: `the query died: ${error?.stack}` }),
    });
  }

  get moves() {
    const own = [
      ...(this.#hasBegun ? [] : ['query: start']),
      ...(this.#wasCancelled || this.#oracle.hasEnded ? [] : Object.keys(CANCELS)),
      ...(this.#death || this.#oracle.hasEnded ? [] : ['agent: is stopped', 'agent: crashes']),
    ];
    return [...(this.#death ? [] : this.#trial.moves), ...own.map((type) => ({ type, isOwn: true }))];
  }

  play(move) {
    const { type } = move;
    this.played.push(type);
    if (!move.isOwn) this.#trial.play(move);
    else {
      this.#trial.note(move);
      if (type === 'query: start') this.#start();
      else if (type in CANCELS) this.#cancel(CANCELS[type]);
      else this.#endAgent(type === 'agent: crashes');
      this.#check();
    }
    this.#audit();
  }

  #send(event) {
    this.#hasBegun = true;
    this.#follower.send(event);
    this.#follower.start();
  }

  #start() {
    this.#oracle.start(this.#death);
    this.#send({ type: 'start' });
  }

  #cancel(reason) {
    this.#wasCancelled = true;
    this.#gaveUpItsPrompt = !this.#oracle.isTaken;
    this.#oracle.cancel(reason);
    this.#send({ type: 'cancel', reason });
  }

  #endAgent(crashes) {
    this.#death = crashes ? 'internal' : 'configuration';
    this.#oracle.loseAgent(this.#trial.oracle, crashes && 'internal');
    const holder = this.rig.waits.values().find(({ name }) => name === 'holdSession');
    if (crashes) this.rig.answer(holder, { error: new Error('internal') });
    else this.rig.actor.stop();
  }

  #follow(seen) {
    if (this.#gaveUpItsPrompt && seen.events.some(({ uuid }) => uuid === QUERY_UUID)) {
      this.#trial.fail(["broken rule: a cancelled query's prompt never runs"]);
    }
    this.#oracle.hear(seen);
    if (this.#trial.oracle.state === 'closed') {
      this.#death = 'configuration';
      this.#oracle.loseAgent(this.#trial.oracle);
    }
    this.#check();
  }

  #check() {
    const { commands, yields } = this.#oracle.collect();
    const sent = this.#sent.splice(0);
    const problems = [
      ...difference("the query's commands", commands, sent),
      ...difference('what the query yields', yields, this.#yielded.slice(this.#checked).map(eventLine)),
    ];
    this.#checked = this.#yielded.length;
    if (problems.length > 0) this.#trial.fail(problems);
    for (const command of sent) this.#trial.send(command);
  }

  /** The rules that need no model of the query. */
  #audit() {
    const isDone = this.#follower.getSnapshot().status === 'done';
    const { status, tags } = this.rig.actor.getSnapshot();
    const results = this.#yielded.filter(({ type }) => type === 'result');
    const isAtRest = status !== 'active' || ['idle', 'aborted', 'failed'].some((phase) => tags.has(phase));
    const isHandedOver = status === 'active' && this.played.includes('host: background');
    const rules = {
      'a query ends with one result, which is its last event': isDone
        ? results.length === 1 && results[0] === this.#yielded.at(-1)
        : results.length === 0,
      'a query yields the events of one run': new Set(this.#yielded.map(({ runId }) => runId)).size <= 1,
      'a query waits for a resting agent only after a handover': isDone || !this.#hasBegun || !isAtRest || isHandedOver,
    };
    const broken = Object.keys(rules).filter((rule) => !rules[rule]);
    if (broken.length > 0) this.#trial.fail(broken.map((rule) => `broken rule: ${rule}`));
  }

  get key() {
    const own = [this.#follower.getSnapshot().value, this.#oracle, this.#wasCancelled, this.#death];
    return keyOf(own) + (this.#death ? '' : this.#trial.key);
  }
}
