import { output } from '../contract/effect.ts';
import * as inputs from './inputs.ts';
import { agentSetup } from './setup.ts';
import { fails } from './transitions.ts';

const sendsBack = {
  guard: { type: 'wantsRetry', params: output },
  target: 'returning',
  actions: { type: 'noteReview', params: output },
} as const;

const playbookObjects = { guard: 'mayNotFinish', target: 'returning', actions: 'noteTooEarly' } as const;

export const reviewing = agentSetup.createStateConfig({
  description: 'The model would finish. The end of the run is stored only once its answer has passed',
  tags: 'reviewing',
  initial: 'parsing',
  states: {
    parsing: {
      description: 'Check the answer against the output schema, if there is one',
      always: playbookObjects,
      invoke: {
        id: 'parse',
        src: 'parseOutput',
        input: inputs.review,
        onDone: [
          sendsBack,
          { guard: 'hasReviewer', target: 'asking', actions: { type: 'noteOutput', params: output } },
          { target: '#finishing', actions: { type: 'noteOutput', params: output } },
        ],
        onError: fails,
      },
    },
    asking: {
      description: "Wait for the host's `reviewAnswer`. A throw is no pass",
      always: playbookObjects,
      invoke: {
        id: 'review',
        src: 'reviewAnswer',
        input: inputs.review,
        onDone: [
          sendsBack,
          {
            description: 'A write that was given up on has ended meanwhile',
            guard: 'hasOutcomes',
            target: '#preparing',
            actions: 'beginNextTurn',
          },
          { target: '#finishing' },
        ],
        onError: fails,
      },
    },
    returning: {
      description: 'The answer goes back to the model, within the same run and limits',
      entry: 'returnAnswer',
      always: [
        { guard: 'reviewsAreSpent', target: '#releasing', actions: 'noteRejection' },
        { target: '#preparing', actions: ['giveFeedback', 'beginNextTurn'] },
      ],
    },
  },
});
