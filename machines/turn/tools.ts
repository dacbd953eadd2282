import type { CallKind } from './schedule.ts';
import { turnSetup } from './setup.ts';
import { publish, relaysReports, report } from './transitions.ts';

interface Start {
  description: string;
  guard: { type: 'mayStart'; params: CallKind };
  actions: { type: 'start'; params: CallKind };
}

const starts = (params: CallKind, description: string): Start => ({
  description,
  guard: { type: 'mayStart', params },
  actions: { type: 'start', params },
});

/**
 * The region of an attempt that says when each call may start. Reads and `concurrent` calls are shared: they run side
 * by side. Any other call is exclusive, as is one whose input has not been checked yet.
 */
export const tools = turnSetup.createStateConfig({
  initial: 'idle',
  states: {
    idle: {
      description: 'No call is open',
      always: [
        { guard: 'hasOpenCalls', target: 'toolExecuting' },
        { guard: 'replyIsStored', target: 'answered' },
      ],
    },
    toolExecuting: {
      initial: 'readsOnly',
      always: { guard: 'noCallIsOpen', target: 'idle' },
      on: {
        ...relaysReports,
        'call.queued': { actions: 'noteQueued' },
        'call.asking': { actions: 'relayRequest' },
        'call.settled': {
          description: 'A failure cancels other calls only for a tool with `cancelsSiblings`, or in a toolset',
          actions: ['noteOutcome', 'cancelDependants', ...publish],
        },
        answer: { actions: 'relayAnswer' },
      },
      states: {
        readsOnly: {
          description: 'The reply can still be taken back, so nothing but a read starts',
          always: [
            { guard: 'replyIsStored', target: 'inOrder' },
            starts('read', 'A read starts if a slot is free and no exclusive call before it is open'),
          ],
        },
        inOrder: {
          description: 'The reply is stored, so any call starts when its turn has come',
          always: [
            starts('shared', 'A shared call starts if a slot is free and no exclusive call before it is open'),
            starts('exclusive', 'An exclusive call starts once all before it have settled and nothing else runs'),
            { guard: 'onlyApprovalsAreOpen', target: 'awaitingApproval' },
          ],
        },
        awaitingApproval: {
          description: 'Nothing runs until the host answers',
          entry: report('awaitingApproval'),
          always: { guard: 'callsCanGoOn', target: 'inOrder', actions: report('toolExecuting') },
        },
      },
    },
    answered: { description: 'Every call of the stored reply has its result', type: 'final' },
  },
});
