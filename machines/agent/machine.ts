import { error, output, resources } from '../contract/effect.ts';
import { rewindInput } from './rewind.ts';
import { newRun } from './run.ts';
import { running } from './running.ts';
import { agentSetup } from './setup.ts';
import { defers, ignoresRepeated, ignoresStale, noteError, refusesInvalid, waitsForTools } from './transitions.ts';

const triesAgain = { target: 'restoring', actions: 'defer' } as const;

/** An answer is stored only once what it carries has passed its schema. None overtakes an earlier one to the same call. */
const takesAnswer = [
  refusesInvalid,
  { guard: 'answerWaitsForCheck', actions: 'checkAnswer' },
  { actions: 'acceptAnswer' },
] as const;

/** The run begins before the check has ended, so that a prompt which follows waits behind the answer. */
const resumesToCheck = {
  guard: 'answerNeedsCheck',
  target: 'running',
  actions: ['beginResumedRun', 'checkAnswer'],
} as const;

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
  approve: resumesToCheck,
  respond: resumesToCheck,
  'answer.accepted': [ignoresStale, { target: 'running', actions: ['beginResumedRun', 'recordAnswer'] }],
  abort: { guard: 'cancelsOpenCalls', target: 'running', actions: ['beginResumedRun', 'abortNewRun'] },
  configure: [refusesInvalid, { ...waitsForTools, target: 'makingTools' }, { actions: 'configure' }],
  rewind: [refusesInvalid, { target: 'rewinding', ...defers }],
  withdraw: { actions: 'withdrawPrompt' },
  close: 'closing',
} as const;

const closesAnyway = { closeWait: { target: '#agent.closed', actions: 'noteHungStore' } } as const;

/** Commands wait, in order. `close` does not wait for ever. */
const commandsWait = agentSetup.createStateConfig({
  initial: 'waiting',
  states: { waiting: { on: { close: { target: 'closingSoon', ...defers } } }, closingSoon: { after: closesAnyway } },
  on: {
    prompt: defers,
    continue: defers,
    follow: defers,
    compact: defers,
    approve: defers,
    deny: defers,
    respond: defers,
    note: defers,
    playbook: defers,
    rewind: defers,
    abort: defers,
    configure: defers,
    withdraw: { actions: ['withdrawDeferred', 'defer'] },
  },
});

/** One session: its history, its waiting prompts, and one run at a time. */
export const agentMachine = agentSetup.createMachine({
  id: 'agent',
  options: { maxIterations: 100_000 },
  context: ({ input }) => ({
    ...input,
    serial: 0,
    inbox: input.inbox ?? [],
    background: [],
    checked: [],
    compactedAt: 0,
    run: newRun('', 'converse'),
  }),
  output: ({ context: { run } }) => (run.failure ? { error: run.failure } : {}),
  invoke: { id: 'session', src: 'holdSession', input: resources },
  on: {
    approve: takesAnswer,
    deny: takesAnswer,
    respond: takesAnswer,
    'answer.accepted': [ignoresStale, { actions: 'recordAnswer' }],
    'answer.refused': { actions: 'refuseAnswer' },
    note: [refusesInvalid, { actions: 'postNote' }],
    playbook: [refusesInvalid, { actions: 'movePlaybookAtRest' }],
    'write.ended': { actions: 'postLateOutcome' },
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
      always: [{ guard: 'hasNoStore', target: 'idle', actions: 'replayDeferred' }, { target: 'restoring' }],
    },
    restoring: {
      description: 'Read the journal',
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
      ...commandsWait,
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
        respond: triesAgain,
        note: triesAgain,
        playbook: triesAgain,
        rewind: triesAgain,
        configure: triesAgain,
        close: 'closing',
      },
    },
    idle: {
      description: 'Ready for a prompt',
      tags: 'idle',
      on: {
        ...atRest,
        restore: [
          { guard: 'leftWorkOpen', target: 'running', actions: 'beginResumedRun' },
          { guard: 'leftPromptFlowing', target: 'takingPrompt' },
          { guard: 'hostAwaitsResult', target: 'recalling', actions: ['beginResumedRun', 'recallEnd'] },
        ],
      },
    },
    recalling: {
      description: "The run ended after the host's snapshot was taken, so its result is announced again",
      tags: 'restoring',
      invoke: {
        id: 'recall',
        src: 'recallOutput',
        input: resources,
        onDone: {
          target: 'ended',
          actions: [{ type: 'noteOutput', params: output }, 'announceResult', 'replayDeferred'],
        },
        onError: { target: 'ended', actions: [noteError, 'endAsFailed', 'announceResult', 'replayDeferred'] },
      },
      ...commandsWait,
    },
    makingTools: {
      description: 'Run the factories, so that a `configure` can be checked against their tools',
      tags: 'preparing',
      invoke: {
        id: 'factories',
        src: 'makeTools',
        input: resources,
        onDone: { target: 'ended', actions: 'replayDeferred' },
        onError: { target: 'ended', actions: [{ type: 'refuseConfiguration', params: error }, 'replayDeferred'] },
      },
      ...commandsWait,
      on: { ...commandsWait.on, 'answer.accepted': defers, restore: defers },
    },
    rewinding: {
      description: 'Read from the journal how things stood before a prompt, and go back to that',
      tags: 'restoring',
      invoke: {
        id: 'rewind',
        src: 'planRewind',
        input: rewindInput,
        onDone: { target: 'idle', actions: [{ type: 'rewind', params: output }, 'replayDeferred'] },
        onError: { target: 'ended', actions: [{ type: 'refuseRewind', params: error }, 'replayDeferred'] },
      },
      ...commandsWait,
    },
    takingPrompt: {
      description:
        'The first waiting prompt begins a run. An `interrupt` has gone ahead of the others. Calls that were left open get a result, and do not run',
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
      after: closesAnyway,
      on: { 'answer.accepted': [ignoresStale, { actions: 'leaveAnswer' }] },
    },
    closed: { type: 'final', tags: 'closed' },
  },
});
