import { error, resources } from '../contract/effect.ts';
import type { ModelRequest, TurnContext } from './contract.ts';
import { turnSetup } from './setup.ts';
import { publish, report } from './transitions.ts';

export const request =
  (stream: boolean) =>
  ({ context }: { context: TurnContext }): ModelRequest => {
    const { resources, settings, runId, model, messages, container, purpose, isFirst, cachedMessages } = context;
    return { resources, settings, runId, model, messages, container, purpose, isFirst, cachedMessages, stream };
  };

const modelEnds = {
  onDone: { target: '#turn.discarding', actions: 'noteEarlyEnd' },
  onError: { target: '#turn.discarding', actions: { type: 'noteCrash', params: error } },
} as const;

const abort = {
  description: 'Keep what the user has seen. The calls of a reply that never became whole are not left for later',
  target: '#turn.aborting',
  actions: ['keepPartialReply', 'chargeAttempt', 'publishResults', 'cancelCallsForGood'],
} as const;

/** The region of an attempt that follows the reply. */
export const model = turnSetup.createStateConfig({
  initial: 'streaming',
  on: {
    'model.live': { actions: ['noteDraft', 'announceLiveEvents'] },
    'model.cacheLost': { actions: 'announceCacheLoss' },
    'model.block': [
      { guard: 'isFallbackBlock', actions: ['disownEarlierBlocks', 'announceBlock', ...publish] },
      { guard: 'isCallAfterFailedSibling', actions: ['announceBlock', 'answerAfterFailedSibling', 'publishResults'] },
      { guard: 'isCall', actions: ['announceBlock', 'admitCall'] },
      { actions: 'announceBlock' },
    ],
    'model.done': [
      { guard: 'replyIsVoid', target: '#turn.discarding', actions: 'noteVoidReply' },
      { guard: 'summaryMadeCalls', target: '#turn.discarding', actions: 'forbidCalls' },
      { guard: 'stopForbidsCalls', target: '.whole', actions: 'retractAllCalls' },
      { guard: 'lastCallWasCut', target: '.whole', actions: 'retractCutCall' },
      { target: '.whole' },
    ],
    'model.failed': { target: '#turn.discarding', actions: 'noteFailure' },
  },
  states: {
    streaming: {
      description: 'The model writes, and each block is announced as it closes',
      entry: ['countRequest', 'announceStream'],
      invoke: { id: 'stream', src: 'model', input: request(true), ...modelEnds },
      on: { abort },
    },
    streamingFallback: {
      description: 'The stream broke, so the same model is asked again without streaming',
      entry: [
        report('streamingFallback'),
        'countRetry',
        { type: 'announceFallback', params: 'streaming' },
        'countRequest',
        'announcePlainRequest',
      ],
      invoke: { id: 'plainRequest', src: 'model', input: request(false), ...modelEnds },
      on: { abort },
    },
    whole: {
      description: 'The reply counts. It goes to the journal, with the results that its reads have already',
      entry: ['chargeReply', 'recordReply', ...publish],
      always: [{ guard: 'callsWaitForStore', target: 'recording' }, { target: 'finished' }],
    },
    recording: {
      description: 'Wait for the store before a write starts or a call asks',
      invoke: {
        id: 'replyFlush',
        src: 'flushJournal',
        input: resources,
        onDone: 'finished',
        onError: {
          target: '#turn.aborting',
          actions: [{ type: 'noteCrash', params: error }, report('aborting'), 'noteOpenCalls', 'cancelCalls'],
        },
      },
    },
    finished: { description: 'The reply is whole and stored', type: 'final' },
  },
});
