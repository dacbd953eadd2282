import { output } from '../contract/effect.ts';
import { compacting } from './compacting.ts';
import * as inputs from './inputs.ts';
import { agentSetup } from './setup.ts';
import { fails, ignoresRepeated, refusesInvalid, stopsTurn } from './transitions.ts';

const stopsAtOnce = { target: '.finishing', actions: ['noteStop', 'noteAbortedBetweenTurns'] } as const;
const releases = { target: 'finishing', actions: 'releaseFailure' } as const;
const notePreparation = { type: 'notePreparation', params: output } as const;
const storesAnswer = [refusesInvalid, { guard: 'answersPendingApproval', actions: 'recordAnswer' }] as const;

const forwardsAnswer = [
  refusesInvalid,
  { guard: 'answersPendingApproval', actions: ['recordAnswer', 'forwardAnswer'] },
] as const;

const mends = {
  src: 'mendHistory',
  input: inputs.mending,
  onDone: [
    {
      guard: { type: 'editsHistory', params: output },
      target: 'preparing',
      actions: { type: 'applyMend', params: output },
    },
    releases,
  ],
  onError: fails,
} as const;

export const running = agentSetup.createStateConfig({
  initial: 'starting',
  on: {
    prompt: [
      refusesInvalid,
      ignoresRepeated,
      { guard: 'interrupts', target: '.finishing', actions: ['enqueuePrompt', ...stopsAtOnce.actions] },
      { actions: 'enqueuePrompt' },
    ],
    abort: stopsAtOnce,
    close: stopsAtOnce,
    approve: storesAnswer,
    deny: storesAnswer,
    configure: [refusesInvalid, { actions: 'configure' }],
    withdraw: { actions: 'withdrawPrompt' },
    continue: { guard: 'isStopping', actions: 'defer' },
    compact: { actions: 'defer' },
  },
  states: {
    starting: {
      description: 'Claim the session, store the prompt, and make the client and the tools',
      invoke: {
        id: 'start',
        src: 'startRun',
        input: inputs.history,
        onDone: [
          { guard: 'hasOpenCalls', target: 'resuming' },
          { guard: 'resumesCutReply', target: 'continuing' },
          { target: 'preparing' },
        ],
        onError: fails,
      },
    },
    resuming: {
      description: 'Take up stored calls: results stay, reads and idempotent calls run again, a started write does not',
      after: { handover: 'turn' },
    },
    preparing: {
      id: 'preparing',
      description: 'Wait for the store, cap new results, and measure the history',
      entry: 'deliverSteeringPrompts',
      invoke: {
        id: 'preparation',
        src: 'prepareRequest',
        input: inputs.history,
        onDone: [
          { guard: 'lacksPrice', target: 'finishing', actions: [notePreparation, 'releaseUnknownPrice'] },
          { guard: 'budgetIsSpent', target: 'finishing', actions: [notePreparation, 'noteMaxBudget'] },
          {
            guard: 'wantsCompaction',
            target: 'compacting.autocompacting',
            actions: [notePreparation, { type: 'beginCompaction', params: 'manual' }],
          },
          {
            guard: { type: 'isOverThreshold', params: output },
            target: 'compacting',
            actions: [notePreparation, { type: 'beginCompaction', params: 'threshold' }],
          },
          { target: 'turn', actions: notePreparation },
        ],
        onError: fails,
      },
      on: { configure: [refusesInvalid, { target: 'preparing', reenter: true, actions: 'configure' }] },
    },
    compacting,
    turn: {
      description: 'One request with its retries, and the calls of its reply',
      entry: 'countTurn',
      invoke: {
        id: 'turn',
        src: 'turn',
        input: inputs.turn,
        onDone: { target: 'deciding', actions: { type: 'noteTurn', params: output } },
        onError: { target: 'finishing', actions: ['answerOpenRound', fails.actions] },
      },
      on: {
        'turn.output': { actions: 'takeTurnOutput' },
        'turn.asking': [{ guard: 'isAnsweredAlready', actions: 'forwardAnswer' }, { actions: 'announceRequest' }],
        approve: forwardsAnswer,
        deny: forwardsAnswer,
        ...stopsTurn,
      },
    },
    deciding: {
      description: 'A failure is either mended, unseen by the host, or released',
      always: [
        { guard: 'isStopping', target: 'finishing', actions: 'noteAbortedTurn' },
        { guard: 'reachedMaxTurns', target: 'finishing', actions: 'noteMaxTurns' },
        { guard: { type: 'recoversBy', params: 'continue' }, target: 'continuing', actions: 'countRecovery' },
        { guard: { type: 'recoversBy', params: 'compact' }, target: 'overflowing', actions: 'countRecovery' },
        { guard: { type: 'recoversBy', params: 'replaceMedia' }, target: 'replacingMedia', actions: 'countRecovery' },
        {
          guard: { type: 'recoversBy', params: 'stripThinking' },
          target: 'strippingThinking',
          actions: 'countRecovery',
        },
        { guard: 'hasFailure', ...releases },
        { guard: 'modelMustGoOn', target: 'preparing' },
        { target: 'finishing' },
      ],
    },
    continuing: {
      description: 'The reply stopped short, so a note asks the model to go on',
      entry: 'askToContinue',
      invoke: { id: 'noteFlush', src: 'flushJournal', input: inputs.port, onDone: 'preparing', onError: fails },
    },
    overflowing: {
      description: 'The prompt was too long. Learn the real window, and measure again',
      entry: 'learnFromOverflow',
      invoke: {
        id: 'remeasure',
        src: 'prepareRequest',
        input: inputs.history,
        onDone: [
          { guard: { type: 'cannotFit', params: output }, ...releases },
          { guard: { type: 'cappingWasEnough', params: output }, target: 'preparing', actions: notePreparation },
          { target: 'compacting', actions: [notePreparation, { type: 'beginCompaction', params: 'overflow' }] },
        ],
        onError: fails,
      },
    },
    replacingMedia: {
      description: 'Replace refused media with a note, for good',
      invoke: { id: 'mediaMend', ...mends },
    },
    strippingThinking: {
      description: 'Remove thinking that the API no longer accepts, for good',
      invoke: { id: 'thinkingMend', ...mends },
    },
    finishing: {
      id: 'finishing',
      description: 'Store the end of the run, and validate its output',
      entry: 'recordEnd',
      initial: 'storing',
      invoke: {
        id: 'finish',
        src: 'finishRun',
        input: inputs.finish,
        onDone: { target: '#agent.ended', actions: { type: 'noteOutput', params: output } },
        onError: { ...fails, target: '#agent.ended' },
      },
      on: {
        prompt: [refusesInvalid, ignoresRepeated, { actions: 'enqueuePrompt' }],
        abort: { actions: 'noteStop' },
        close: { actions: 'noteStop' },
        continue: { actions: 'defer' },
      },
      states: {
        storing: { always: { guard: 'wasCancelled', target: 'hurrying' } },
        hurrying: {
          description: 'A store that hangs must not hold up a cancel',
          after: { cancelGrace: '#agent.ended' },
        },
      },
    },
  },
});
