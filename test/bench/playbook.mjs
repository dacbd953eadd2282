import { assign, createActor, createMachine } from 'xstate';
import { createAgent, definePlaybook, defineTool, getPlaybookState } from '../../dist/src/index.js';
import { checkPlaybook } from '../../dist/src/testing/index.js';
import { median, printHeader, printRow } from './harness.mjs';

const STATES = 30;
const NAMES = Array.from({ length: 20 }, (_, at) => `t${at}`);
const tools = NAMES.map((name) => defineTool({ name, inputSchema: { type: 'object' }, run: () => 'ok' }));

/** Every tool leads from every state to another, and so does the host. */
function playbookWith(actions) {
  const states = Array.from({ length: STATES }, (_, at) => {
    const to = (steps) => ({ target: `s${(at + steps) % STATES}`, actions });
    const on = Object.fromEntries(NAMES.map((name, n) => [`tool.${name}.done`, to(n + 1)]));
    return [`s${at}`, { meta: { tools: NAMES, instructions: `This is step ${at}.` }, on: { ...on, next: to(1) } }];
  });
  return definePlaybook({
    machine: createMachine({ initial: 's0', context: { moves: 0 }, states: Object.fromEntries(states) }),
  });
}

const counting = playbookWith(assign({ moves: ({ context }) => context.moves + 1 }));

async function cpuMs(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

const historyOf = (rounds) =>
  Array.from({ length: 2 * rounds }, (_, at) => ({ role: at % 2 ? 'assistant' : 'user', content: `Message ${at}` }));

const MOVES = 2000;

/** The host's command, the move, its entry and its event. The first two heats warm up. */
async function msForMove(rounds) {
  const agent = createAgent({ model: 'claude-opus-5-6', tools, playbook: counting });
  const times = [];
  for (let heat = 0; heat < 7; heat++) {
    const actor = createActor(agent, { input: { messages: historyOf(rounds) } }).start();
    const ms = await cpuMs(() => {
      for (let sent = 0; sent < MOVES; sent++) actor.send({ type: 'playbook', event: { type: 'next' } });
    });
    if (getPlaybookState(actor.getSnapshot()).context.moves !== MOVES) throw new Error('The playbook did not move.');
    times.push(ms / MOVES);
    actor.stop();
  }
  return median(times.slice(2));
}

export async function measurePlaybooks() {
  printHeader(['Measure', 'CPU', 'Target']);
  for (const rounds of [10, 10_000])
    printRow([
      `A move after ${rounds.toLocaleString('en')} rounds`,
      `${(await msForMove(rounds)).toFixed(3)} ms`,
      '0.2 ms',
    ]);
  const rules = {
    order: { never: 'tool.t1.done', before: 'tool.t1.start' },
    left: { never: ({ after }) => !after.value },
  };
  let report;
  const ms = await cpuMs(async () => (report = await checkPlaybook(playbookWith([]), { tools, rules })));
  if (report.verdict !== 'proved') throw new Error(`The check's verdict is ${report.verdict}.`);
  printRow([
    `checkPlaybook: ${STATES} states, ${NAMES.length} tools and two rules`,
    `${Math.round(ms)} ms`,
    '5,000 ms',
  ]);
}
