import { agentSetup } from './setup.ts';
import { defers, ignoresRepeated, queuesPrompt, refusesInvalid, waitsForRewind, waitsForTools } from './transitions.ts';
import { work } from './work.ts';

/** Whether the run has been told to stop. The first reason stands, since the work has acted on it. */
const stop = agentSetup.createStateConfig({
  initial: 'going',
  on: { abort: { actions: 'dropDeferred' } },
  states: {
    going: {
      id: 'going',
      on: {
        abort: [{ guard: { type: 'abortsFor', params: 'background' }, target: 'handingOver' }, { target: 'cancelled' }],
        close: 'handingOver',
      },
    },
    cancelled: {
      id: 'cancelled',
      description: 'Every open call gets a result, and only `continue` takes the work up again',
      entry: ['dropDeferred', 'cancelBackground', 'stopWork'],
    },
    handingOver: {
      id: 'handingOver',
      description: 'The work stays open for another actor, as do the calls that are safe to run again',
      entry: ['dropDeferred', 'cancelBackground', 'stopWork'],
    },
  },
});

/** What becomes of the waiting prompts when the run ends. */
const queue = agentSetup.createStateConfig({
  initial: 'flowing',
  on: { close: [waitsForRewind, { target: '.closing' }] },
  states: {
    flowing: {
      description: 'The next prompt runs as soon as this run has ended',
      on: {
        abort: { guard: 'abortsForGood', target: 'held' },
        'run.failed': { guard: 'isGoing', target: 'held' },
        'run.ended': [{ guard: 'promptWaits', target: '#agent.takingPrompt' }, { target: '#agent.ended' }],
      },
    },
    held: {
      description: 'After a cancel or a failure, prompts wait until the host sends another',
      on: {
        abort: { guard: { type: 'abortsFor', params: 'interrupt' }, target: 'flowing' },
        'run.queued': 'flowing',
        'run.ended': [
          { guard: 'isHandingOver', target: '#agent.ended' },
          { target: '#agent.ended', actions: 'tellHeld' },
        ],
      },
    },
    closing: {
      description: 'Prompts stay in the journal, for the next actor',
      on: { 'run.ended': [{ guard: 'storeHangs', target: '#agent.closed' }, { target: '#agent.closing' }] },
    },
  },
});

/** One run. Its regions talk by `run.*` events: `stopWork`, `holdQueue`, `releaseQueue` and `endRun` each raise one. */
export const running = agentSetup.createStateConfig({
  type: 'parallel',
  states: { work, stop, queue },
  exit: ['announceResult', 'replayDeferred'],
  on: {
    prompt: [
      refusesInvalid,
      waitsForRewind,
      ignoresRepeated,
      { guard: 'interrupts', actions: ['enqueuePrompt', 'interrupt'] },
      queuesPrompt,
    ],
    'call.progress': { actions: 'relayProgress' },
    'call.settled': { actions: 'endBackgroundCall' },
    configure: [refusesInvalid, waitsForTools, { actions: 'configure' }],
    playbook: [waitsForRewind, refusesInvalid, { actions: 'movePlaybook' }],
    rewind: [
      refusesInvalid,
      { description: 'All that the run does would be taken back', actions: ['defer', 'cancelRun'] },
    ],
    withdraw: { actions: ['withdrawPrompt', 'withdrawDeferred'] },
    continue: { guard: 'isStopping', ...defers },
    follow: [
      { guard: 'isStopping', ...defers },
      { guard: 'followsWaitingPrompt', actions: 'tellJoined' },
      { guard: 'followsEarlierRun', actions: 'tellHowItEnded' },
      { guard: 'followsPromptWhileCompacting', ...defers },
      { actions: 'tellTaken' },
    ],
    compact: defers,
  },
});
