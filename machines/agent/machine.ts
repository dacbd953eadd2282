import { error, output, resources } from '../contract/effect.ts';
import { newRun } from './run.ts';
import { running } from './running.ts';
import { agentSetup } from './setup.ts';
import { defers, ignoresRepeated, noteError, refusesInvalid } from './transitions.ts';

const triesAgain = { target: 'restoring', actions: 'defer' } as const;

const resumesOnAnswer = [
  refusesInvalid,
  { guard: 'answersPendingApproval', target: 'running', actions: ['beginResumedRun', 'recordAnswer'] },
] as const;

/** Prompts that still wait at rest are held: a new prompt, or `continue`, sets them going. */
const atRest = {
  prompt: [refusesInvalid, ignoresRepeated, { target: 'takingPrompt', actions: 'enqueuePrompt' }],
  continue: [
    { guard: 'nextWorkIsPrompt', target: 'takingPrompt' },
    { guard: 'hasUnfinishedWork', target: 'running', actions: 'beginResumedRun' },
  ],
  follow: [
    { guard: 'followsWaitingPrompt', actions: ['tellJoined', 'goOn'] },
    { guard: 'followsEndedWork', actions: 'tellHowItEnded' },
    { guard: 'nextWorkIsPrompt', target: 'takingPrompt', actions: 'tellJoined' },
    { target: 'running', actions: ['beginResumedRun', 'tellTaken'] },
  ],
  compact: [
    { guard: 'hasOpenCalls', ...defers },
    { target: 'running.queue.held', actions: 'beginCompactionRun' },
  ],
  approve: resumesOnAnswer,
  deny: resumesOnAnswer,
  abort: { guard: 'cancelsOpenCalls', target: 'running', actions: ['beginResumedRun', 'abortNewRun'] },
  configure: [refusesInvalid, { actions: 'configure' }],
  withdraw: { actions: 'withdrawPrompt' },
  close: 'closing',
} as const;

/** One session: its history, its waiting prompts, and one run at a time. */
export const agentMachine = agentSetup.createMachine({
  id: 'agent',
  options: { maxIterations: 100_000 },
  context: ({ input }) => ({ ...input, serial: 0, inbox: [], compactedAt: 0, run: newRun('', 'converse') }),
  output: ({ context: { run } }) => (run.failure ? { error: run.failure } : {}),
  invoke: { id: 'session', src: 'holdSession', input: resources },
  on: {
    'replay.wait': {
      description: 'A replayed command may raise an event that raises another. The next command must come behind both',
      actions: 'letRaisedEventsPass',
    },
    'replay.next': { actions: 'replayNext' },
  },
  initial: 'opening',
  states: {
    opening: {
      description: 'Without a store, there is no journal to read',
      always: [{ guard: 'hasNoStore', target: 'idle' }, { target: 'restoring' }],
    },
    restoring: {
      description: 'Read the journal. Commands wait, in order',
      tags: 'restoring',
      invoke: {
        id: 'load',
        src: 'loadSession',
        input: resources,
        onDone: { target: 'idle', actions: [{ type: 'adoptSession', params: output }, 'replayDeferred'] },
        onError: {
          target: 'unreadable',
          actions: [noteError, { type: 'refuseDeferred', params: error }, 'replayDeferred'],
        },
      },
      on: {
        prompt: defers,
        continue: defers,
        follow: defers,
        compact: defers,
        approve: defers,
        deny: defers,
        abort: defers,
        configure: defers,
        close: defers,
        withdraw: { actions: ['withdrawDeferred', 'defer'] },
      },
    },
    unreadable: {
      description: 'The journal could not be read. The next command tries again',
      tags: 'failed',
      exit: 'forgetFailure',
      on: {
        prompt: triesAgain,
        continue: triesAgain,
        follow: triesAgain,
        compact: triesAgain,
        approve: triesAgain,
        deny: triesAgain,
        configure: triesAgain,
        close: 'closing',
      },
    },
    idle: { description: 'Ready for a prompt', tags: 'idle', on: atRest },
    takingPrompt: {
      description: 'The first waiting prompt begins a run. Calls that were left open get a result, and do not run',
      entry: ['beginPromptRun', 'answerOpenRound', 'deliverPrompt'],
      always: 'running',
    },
    running,
    ended: {
      description: 'Rest in the state that says how the run ended',
      always: [
        { guard: 'runWasAborted', target: 'aborted' },
        { guard: 'runFailed', target: 'failed' },
        { target: 'idle' },
      ],
    },
    aborted: { description: 'The last run was aborted. Ready for a prompt', tags: 'aborted', on: atRest },
    failed: { description: 'The last run failed. Ready for a prompt', tags: 'failed', on: atRest },
    closing: {
      description: "Wait for the store, and close the session's tools",
      tags: 'closing',
      invoke: {
        id: 'close',
        src: 'closeSession',
        input: resources,
        onDone: { target: 'closed', actions: 'forgetFailure' },
        onError: { target: 'closed', actions: noteError },
      },
    },
    closed: { type: 'final', tags: 'closed' },
  },
});
