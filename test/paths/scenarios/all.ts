import { agent } from './agent.ts';
import { governedCalls, playbook } from './playbook.ts';
import { query } from './query.ts';
import { toolCall } from './tool-call.ts';
import { turn } from './turn.ts';

/** The scenarios, by the chart that they explore. `docs/internals/verification.md` describes their fields. */
export const scenarios = { toolCall: [...toolCall, ...governedCalls], turn, agent: [...agent, ...playbook], query };
