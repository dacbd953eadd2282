import Elk from 'elkjs/lib/elk.bundled.js';
import { refunds } from '../../docs/examples/demo/refunds.ts';
import { agentMachine } from '../../machines/agent/machine.ts';
import { toolCallMachine } from '../../machines/tool-call/machine.ts';
import { queryMachine } from '../../machines/query/machine.ts';
import { turnMachine } from '../../machines/turn/machine.ts';
import { pictureOf, type Subject } from '../../src/inspect/viewer/charts/picture.ts';
import { drawSvg } from '../../src/inspect/viewer/charts/svg.ts';
import { bundle, pageFile } from './assets.ts';

export const elk = new Elk.default();

const running = agentMachine.getStateNodeById('agent.running');
const work = agentMachine.getStateNodeById('agent.running.work');
const compacting = agentMachine.getStateNodeById('compacting');
const recovering = agentMachine.getStateNodeById('agent.running.work.recovering');
const { turn, reviewing, finishing } = work.states;

export const SUBJECTS: (Subject & { name: string })[] = [
  { name: 'agent', title: 'agent', root: agentMachine.root, folded: [running] },
  { name: 'agent-running', title: 'running', root: running, folded: [work] },
  { name: 'agent-work', title: 'work', root: work, folded: [compacting, turn, reviewing, recovering, finishing] },
  { name: 'agent-turn', title: 'phases', root: turn },
  { name: 'agent-reviewing', title: 'reviewing', root: reviewing },
  { name: 'agent-recovering', title: 'recovering', root: recovering },
  { name: 'agent-compacting', title: 'compacting', root: compacting },
  { name: 'agent-finishing', title: 'finishing', root: finishing },
  { name: 'turn', title: 'turn', root: turnMachine.root },
  { name: 'tool-call', title: 'tool call', root: toolCallMachine.root },
];

/** Each picture of the docs, by its path from the project's root. */
export async function generateFiles(): Promise<Map<string, string>> {
  const { text: css } = await bundle(pageFile('styles/chart.css'));
  const files = new Map<string, string>();
  for (const subject of [...SUBJECTS, { name: 'query', title: 'query', root: queryMachine.root }])
    files.set(`docs/internals/charts/${subject.name}.svg`, await drawSvg(elk, pictureOf(subject), 'full', css));
  const playbook = pictureOf({ title: 'refunds', root: refunds.machine.root, isPlaybook: true });
  return files.set('docs/guides/playbook.svg', await drawSvg(elk, playbook, 'full', css));
}
