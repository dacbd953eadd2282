import { createMachine } from 'xstate';
import { definePlaybook } from '../../../src/playbook/playbook.ts';
import { TOOLS } from './tools.ts';

const MOVERS = Object.keys(TOOLS).filter((name) => TOOLS[name].forPlaybook && name !== 'go');
const each = (what, target) => Object.fromEntries(MOVERS.map((name) => [`tool.${name}.${what}`, target]));

/** The model can send `go`, and the host `toggle`. Each way in which a call can end has a state of its own. */
export const PLAYBOOK = {
  open: { tools: ['read', 'write', ...MOVERS], on: { ...each('start', 'busy'), go: 'locked', toggle: 'locked' } },
  busy: { tools: [], on: { ...each('done', 'paid'), ...each('error', 'open'), ...each('unknown', 'unsure') } },
  paid: { tools: ['read'], on: { toggle: 'open' } },
  unsure: { tools: [], on: { toggle: 'open' } },
  locked: { tools: [], mayFinish: false, on: { toggle: 'open' } },
};

const states = Object.entries(PLAYBOOK).map(([name, { on, ...meta }]) => [name, { meta, on }]);

export const playbook = definePlaybook({
  machine: createMachine({ initial: 'open', states: Object.fromEntries(states) }),
  modelEvents: { go: { description: 'Go' } },
  migrate: () => ({ value: 'paid' }),
});
