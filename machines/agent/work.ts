import { output } from '../contract/effect.ts';
import { compacting } from './compacting.ts';
import { finishing } from './finishing.ts';
import * as inputs from './inputs.ts';
import { recovering } from './recovering.ts';
import { reviewing } from './reviewing.ts';
import { agentSetup } from './setup.ts';
import { endAs, fails, refusesInvalid } from './transitions.ts';
import { turn } from './turn.ts';

const notePreparation = { type: 'notePreparation', params: output } as const;

const notePlan = { type: 'notePlan', params: output } as const;
const goesOn = { target: 'preparing', actions: 'beginNextTurn' } as const;

/** The region of a run that makes requests until the model has finished. */
export const work = agentSetup.createStateConfig({
  initial: 'starting',
  on: { 'run.stop': { description: 'With no turn to wait for, the work stops at once', target: '.stopping' } },
  states: {
    starting: {
      description: 'Claim the session, store the prompt, and make the client and the tools',
      tags: 'preparing',
      entry: ['migratePlaybook', 'postLostCalls'],
      exit: 'replayConfiguration',
      invoke: {
        id: 'start',
        src: 'startRun',
        input: inputs.history,
        onDone: [
          { guard: 'hasOpenCalls', target: 'resuming' },
          { guard: 'resumesReview', target: 'reviewing', actions: 'recallAnswer' },
          { guard: 'resumesCutReply', target: 'recovering.continuing' },
          { target: 'preparing' },
        ],
        onError: fails,
      },
    },
    resuming: {
      description: 'Take up stored calls: results stay, reads and idempotent calls run again, a started write does not',
      tags: 'resuming',
      after: { nextTick: 'turn' },
    },
    preparing: {
      id: 'preparing',
      description: 'Wait for the store, cap new results, and measure the history',
      tags: 'preparing',
      entry: ['deliverMail', 'deliverSteeringPrompts', 'remind'],
      always: { guard: 'mustConsult', target: 'consulting' },
      invoke: {
        id: 'preparation',
        src: 'prepareRequest',
        input: inputs.preparation,
        onDone: [
          { guard: 'lacksPrice', target: 'releasing', actions: [notePreparation, 'noteUnknownPrice'] },
          { guard: 'budgetIsSpent', target: 'finishing', actions: [notePreparation, endAs('max_budget')] },
          {
            guard: { type: 'keepsRepeating', params: output },
            target: 'releasing',
            actions: [notePreparation, 'noteRepeating'],
          },
          {
            guard: { type: 'beginsToRepeat', params: output },
            target: 'preparing',
            reenter: true,
            actions: [notePreparation, 'warnOfRepeats'],
          },
          {
            guard: 'wantsCompaction',
            target: 'compacting.autocompacting',
            actions: [notePreparation, 'takeCompactCommand', { type: 'beginCompaction', params: 'manual' }],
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
      on: {
        configure: [refusesInvalid, { target: 'preparing', reenter: true, actions: 'configure' }],
        playbook: [refusesInvalid, { target: 'preparing', reenter: true, actions: 'movePlaybook' }],
      },
    },
    consulting: {
      description: "Wait for the host's `beforeTurn`, once a turn. A throw fails the run",
      tags: 'preparing',
      invoke: {
        id: 'beforeTurn',
        src: 'beforeTurn',
        input: inputs.plan,
        onDone: [
          {
            guard: { type: 'plansToStop', params: output },
            target: 'finishing',
            actions: [notePlan, endAs('stopped')],
          },
          { target: 'preparing', actions: notePlan },
        ],
        onError: fails,
      },
    },
    compacting,
    turn,
    deciding: {
      description: 'What follows a turn',
      always: [
        { guard: 'isStopping', target: 'stoppingAfterTurn' },
        { guard: { type: 'failedWith', params: 'store' }, target: 'releasing' },
        { guard: 'turnFailed', target: 'recovering', actions: 'withholdTurnFailure' },
        { guard: 'reachedMaxTurns', target: 'finishing', actions: endAs('max_turns') },
        { guard: 'replyWasCut', target: 'recovering', actions: 'withholdOutputLimit' },
        { guard: 'saidNothing', target: 'recovering', actions: 'withholdEmptyReply' },
        { guard: 'madeCalls', ...goesOn },
        { guard: 'mayGoOnAfterPause', target: 'preparing', actions: 'countPause' },
        { guard: 'stoppedUnexpectedly', target: 'releasing', actions: 'noteUnexpectedStop' },
        { target: 'concluding' },
      ],
    },
    concluding: {
      description: 'The model would finish',
      always: [
        { guard: 'hasOutcomes', ...goesOn },
        { guard: 'hasBackgroundCalls', target: 'awaitingBackground' },
        { guard: 'checksAnswers', target: 'reviewing', actions: 'proposeAnswer' },
        { target: 'finishing' },
      ],
    },
    awaitingBackground: {
      description: 'A run does not end while a call is open. The model goes on when there is something to tell it',
      tags: 'toolExecuting',
      always: [
        { guard: 'hasOutcomes', ...goesOn },
        { guard: 'isSteered', ...goesOn },
      ],
      on: { 'store.failed': { target: 'releasing', actions: 'noteStoreFailure' } },
    },
    reviewing,
    recovering,
    stopping: {
      description: 'Stored calls that no turn has taken up get a result, unless they are handed over',
      always: [
        { guard: 'hasNoOpenCalls', target: 'finishing', actions: endAs('aborted_streaming') },
        { guard: 'isHandingOver', target: 'finishing', actions: endAs('aborted_tools') },
        { target: 'finishing', actions: ['answerOpenRound', endAs('aborted_tools')] },
      ],
    },
    stoppingAfterTurn: {
      description: 'The turn has answered its calls. An abort never retries, and goes before any failure',
      always: [
        { guard: 'callsWereOpen', target: 'finishing', actions: endAs('aborted_tools') },
        { target: 'finishing', actions: endAs('aborted_streaming') },
      ],
    },
    releasing: {
      id: 'releasing',
      description: 'The failure reaches the host, in the result',
      entry: 'endAsFailed',
      always: [
        { guard: 'reachedLimit', target: 'finishing' },
        { guard: 'compactedInVain', target: 'finishing', actions: ['undoCompaction', 'holdQueue'] },
        { target: 'finishing', actions: 'holdQueue' },
      ],
    },
    finishing,
  },
});
