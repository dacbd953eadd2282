import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import { agentTool, createAgent, createClient, defineTool } from '../../../src/index.ts';
import { COMMANDS } from '../environment/commands.ts';
import { modelStep } from '../environment/model.ts';
import { USUALLY_SILENT } from '../environment/world.ts';
import { FamilyRules } from '../oracle/family.ts';
import { handDriven, Rig } from './rig.ts';
import { BrokenPath } from './trial.ts';

const SCRIPTS = {
  parent: { first: ['delegate', 'tool_use'], afterResult: ['text', 'end_turn'] },
  child: { first: ['start', 'write', 'tool_use'], afterResult: ['text', 'end_turn'] },
};

/** A JSON Schema would load its validator on the first path, which takes more than the one pass that a move gets. */
const inputSchema = z.object({});

const actors = { model: handDriven('model') };

const write = defineTool({
  name: 'write',
  description: 'Runs until a move ends it.',
  inputSchema,
  run: (_, { signal, context: writes }) =>
    new Promise((resolve) => writes.push({ signal, hasEnded: false, end: () => resolve('written') })),
});

const child = createAgent({ model: 'child', tools: [write], canUseTool: () => 'ask' }).provide({ actors });

const parent = createAgent({
  model: 'parent',
  client: createClient({ apiKey: 'unused', baseURL: 'http://127.0.0.1' }),
  tools: [agentTool({ name: 'delegate', description: 'Hands over.', agent: child, inputSchema })],
}).provide({ actors });

function stepOf(step, request) {
  if (step !== 'delegate') return modelStep(step, request);
  const block = { type: 'tool_use', id: `delegate_${request.number}`, name: step, input: {} };
  return { send: { type: 'model.block', id: request.id, model: request.model, block } };
}

/** One path of a parent and its sub-agent. Only the models, the child's tool and the timers are driven by hand. */
class FamilyTrial {
  #writes = [];
  #rig = new Rig(parent, { input: { context: this.#writes } });
  #requests = new Map();
  /** What the host may still send, in order. */
  #commands;
  played = [];
  rules = new FamilyRules(this.#rig, this.#writes);

  constructor(commands) {
    this.#commands = [...commands];
    this.#rig.actor.start();
  }

  #modelMove(wait) {
    const { model, messages } = wait.input;
    const number = this.#requests.size + 1;
    const hasResult = messages.some(({ content }) => content.some(({ type }) => type === 'tool_result'));
    const steps = [...SCRIPTS[model][hasResult ? 'afterResult' : 'first']];
    const request = this.#requests.getOrInsert(wait, { model, number, id: `msg_${number}`, steps });
    return [`${model}: ${request.steps[0]}`, () => this.#rig.answer(wait, stepOf(request.steps.shift(), request))];
  }

  #command(name) {
    const { actor } = this.#rig;
    if (name === 'stop') actor.stop();
    else actor.send(COMMANDS[name]({ pending: this.rules.pending?.toolUseId }));
  }

  /** By name. */
  get moves() {
    const waits = [...this.#rig.waits.values()].filter(({ name }) => !USUALLY_SILENT.has(name));
    const { pending, isRunning } = this.rules;
    const [next] = this.#commands;
    const answers = pending && this.#rig.actor.getSnapshot().status === 'active' ? ['approve', 'deny'] : [];
    const canSend = next && isRunning !== (next === 'continue');
    return new Map([
      ...waits.map((wait) => (wait.clock ? [wait.label, () => this.#rig.answer(wait)] : this.#modelMove(wait))),
      ...this.#writes
        .filter(({ hasEnded }) => !hasEnded)
        .map((running) => ['write: ends', () => Object.assign(running, { hasEnded: true }).end()]),
      ...answers.map((name) => [`host: ${name}`, () => this.#command(name)]),
      ...(canSend ? [[`host: ${next}`, () => this.#command(this.#commands.shift())]] : []),
    ]);
  }

  async play(name, move = this.moves.get(name)) {
    this.played.push(name);
    this.rules.noteMove(name);
    move();
    // The real effects here wait for promises only, so one pass of the event loop brings them to rest.
    await setImmediate();
    const problems = this.rules.check([...this.moves.keys()]);
    if (problems.length > 0) throw new BrokenPath([...problems, 'after', ...this.played].join('\n  '));
  }

  begin() {
    return this.play('host: prompt', () => this.#command('prompt'));
  }
}

/** Plays every order of the moves to its end, and gives the rules of each path, which say what happened on it. */
export async function everyFamilyPath(commands) {
  const ends = [];
  const beginnings = [[]];
  for (const path of beginnings) {
    const trial = new FamilyTrial(commands);
    await trial.begin();
    for (const name of path) await trial.play(name);
    while (trial.moves.size > 0) {
      const [first, ...others] = trial.moves.keys();
      beginnings.push(...others.map((name) => [...trial.played.slice(1), name]));
      await trial.play(first);
    }
    ends.push(trial.rules.summary);
  }
  return ends;
}
