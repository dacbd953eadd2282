import { error, output } from '../contract/effect.ts';
import * as inputs from './inputs.ts';
import { newRun } from './run.ts';
import { running } from './running.ts';
import { agentSetup } from './setup.ts';
import { ignoresRepeated, refusesInvalid } from './transitions.ts';

const defers = { actions: 'defer' } as const;
const triesAgain = { target: 'restoring', actions: 'defer' } as const;

const resumesOnAnswer = [
  refusesInvalid,
  { guard: 'answersPendingApproval', target: 'running', actions: ['beginResumedRun', 'recordAnswer'] },
] as const;

const atRest = {
  prompt: [refusesInvalid, ignoresRepeated, { target: 'running', actions: ['enqueuePrompt', 'beginPromptRun'] }],
  continue: [
    { guard: 'nextWorkIsPrompt', target: 'running', actions: 'beginPromptRun' },
    { guard: 'hasUnfinishedWork', target: 'running', actions: 'beginResumedRun' },
  ],
  compact: [
    { guard: 'hasOpenCalls', ...defers },
    { target: 'running', actions: 'beginCompactionRun' },
  ],
  approve: resumesOnAnswer,
  deny: resumesOnAnswer,
  abort: {
    guard: 'cancelsOpenCalls',
    target: 'running.finishing',
    actions: ['beginResumedRun', 'noteStop', 'noteAbortedBetweenTurns'],
  },
  configure: [refusesInvalid, { actions: 'configure' }],
  withdraw: { actions: 'withdrawPrompt' },
  close: 'closing',
} as const;

/** One session: its history, its waiting prompts, and one run at a time. */
export const agentMachine = agentSetup.createMachine({
  id: 'agent',
  options: { maxIterations: 100_000 },
  context: ({ input }) => ({
    ...input,
    serial: 0,
    overrides: {},
    inbox: [],
    held: false,
    compactedAt: 0,
    run: newRun('', 'converse'),
    turnPhase: 'streaming',
  }),
  output: ({ context: { run } }) => (run.failure ? { error: run.failure } : {}),
  invoke: { id: 'session', src: 'holdSession', input: inputs.port },
  initial: 'opening',
  states: {
    opening: {
      description: 'Without a store, there is no journal to read',
      always: [{ guard: 'hasNoStore', target: 'idle' }, { target: 'restoring' }],
    },
    restoring: {
      description: 'Read the journal. Commands wait, in order',
      invoke: {
        id: 'load',
        src: 'loadSession',
        input: inputs.port,
        onDone: { target: 'idle', actions: [{ type: 'adoptSession', params: output }, 'replayDeferred'] },
        onError: { target: 'unreadable', actions: [{ type: 'refuseDeferred', params: error }, 'replayDeferred'] },
      },
      on: {
        prompt: defers,
        continue: defers,
        compact: defers,
        approve: defers,
        deny: defers,
        abort: defers,
        configure: defers,
        close: defers,
        withdraw: { actions: 'withdrawDeferred' },
      },
    },
    unreadable: {
      description: 'The journal could not be read. The next command tries again',
      on: {
        prompt: triesAgain,
        continue: triesAgain,
        compact: triesAgain,
        approve: triesAgain,
        deny: triesAgain,
        configure: triesAgain,
        close: 'closing',
      },
    },
    idle: { description: 'Ready for a prompt', on: atRest },
    running,
    ended: {
      description: 'Announce the result, then take the next prompt or rest',
      entry: 'announceResult',
      exit: 'replayDeferred',
      always: [
        { guard: 'isClosing', target: 'closing' },
        { guard: 'nextPromptMayRun', target: 'running', actions: 'beginPromptRun' },
        { guard: 'runWasAborted', target: 'aborted' },
        { guard: 'runFailed', target: 'failed' },
        { target: 'idle' },
      ],
    },
    aborted: { description: 'The last run was aborted. Ready for a prompt', on: atRest },
    failed: { description: 'The last run failed. Ready for a prompt', on: atRest },
    closing: {
      description: "Wait for the store, and close the session's tools",
      invoke: {
        id: 'close',
        src: 'closeSession',
        input: inputs.port,
        onDone: { target: 'closed', actions: 'noteClosed' },
        onError: { target: 'closed', actions: { type: 'releaseError', params: error } },
      },
    },
    closed: { type: 'final' },
  },
});
