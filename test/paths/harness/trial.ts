import { PROMPT_ID } from '../environment/commands.ts';
import { World } from '../environment/world.ts';
import { ExpectedAgent } from '../oracle/agent.ts';
import { differences } from '../oracle/compare.ts';
import { Rules } from '../oracle/rules.ts';
import { agentWith } from './charts.ts';
import { Rig } from './rig.ts';

const MOST_MOVES_WITHOUT_A_CHOICE = 300;

/** Ids, payloads and constants. No guard tells two states apart by them, and they would keep equal states apart. */
const NOT_IN_KEY = new Set(
  `resources settings seed sessionId serial uuidsUsed key uuid id runId toolUseId parentToolUseId tool_use_id
   messages uncut size use`.split(/\s+/),
);

function inKey(name, value) {
  if (NOT_IN_KEY.has(name) && value !== PROMPT_ID) return undefined;
  return typeof value === 'bigint' ? 'no JSON' : value;
}

export const keyOf = (state) => JSON.stringify(state, inKey);

const agents = new WeakMap();

export class BrokenPath extends Error {}

/** One path: the charts and the oracle get the same moves, and are compared after each. */
export class Trial {
  #log: string[] = [];
  played = [];

  /** The first `checkedBefore` moves are a path that has passed already. */
  constructor(scenario, checkedBefore = -1) {
    this.scenario = scenario;
    this.checkedBefore = checkedBefore;
    this.world = new World(scenario);
    this.oracle = new ExpectedAgent(this.world.settings, scenario.stored, scenario.restore);
    this.rules = new Rules(this.world.settings, this.world.journal, scenario.underParent);
    if (!agents.has(scenario)) agents.set(scenario, agentWith(this.world.options));
    this.rig = new Rig(agents.get(scenario), scenario);
    this.rig.tapResources(this.world.resources);
    this.rig.root.start();
    this.#check();
    this.#runOn();
  }

  get moves() {
    const { session, state, checks } = this.oracle;
    return this.world.choices(
      [...this.rig.waits.values()],
      session.pendingApprovals().length > 0 && state !== 'makingTools' && checks.length === 0,
    );
  }

  play(move) {
    this.checkedBefore -= 1;
    this.played.push(move.type);
    this.#apply(move);
    this.#runOn();
  }

  /** Counts a move that was made on something other than the agent. */
  note(move) {
    this.checkedBefore -= 1;
    this.#log.push(move.type);
  }

  /** What the scenario does not explore gets its usual answer at once. */
  #runOn() {
    for (let count = 0; count < MOST_MOVES_WITHOUT_A_CHOICE; count++) {
      const move = this.world.forcedMove([...this.rig.waits.values()]);
      if (!move) return;
      this.#apply(move);
    }
    this.fail(['the run never ends']);
  }

  #apply(move) {
    this.#log.push(move.type);
    this.#give(move.wait, this.world.take(move, this.oracle.session.pendingApprovals()[0]?.id));
  }

  /** A command that is no move of the host's. */
  send(command) {
    this.#give(undefined, command);
    this.#runOn();
  }

  #give(wait, answer) {
    this.rules.noteMove(wait, answer);
    if (wait) {
      this.oracle.answer(wait.label, answer);
      this.rig.answer(wait, answer);
    } else {
      this.oracle.command(answer);
      this.rig.actor.send(answer);
    }
    this.#check();
  }

  #check() {
    const seen = this.rig.collect();
    const expected = this.oracle.collect();
    const waits = [...this.rig.waits.values()];
    const problems = [...seen.problems, ...this.rules.follow(seen, waits)];
    if (this.checkedBefore < 0 && problems.length === 0) {
      const snapshots = this.rig.snapshots();
      problems.push(...this.rules.audit(snapshots[0]), ...differences(this.oracle, expected, seen, waits, snapshots));
    }
    if (problems.length > 0) this.fail(problems);
    this.onSeen?.(seen);
  }

  fail(problems) {
    const steps = this.#log.map((move, at) => `  ${at + 1}. ${move}`);
    throw new BrokenPath([...problems, `in "${this.scenario.name}", after`, ...steps].join('\n'));
  }

  /** Two paths with the same key have the same future, for the charts and for the oracle. */
  get key() {
    const actors = this.rig.snapshots().map((snapshot) => {
      const isAtRest = snapshot.machine.id === 'agent' && !snapshot.matches('running');
      return [snapshot.value, isAtRest ? { ...snapshot.context, run: 0 } : snapshot.context];
    });
    return keyOf([actors, this.oracle, this.world]);
  }
}
