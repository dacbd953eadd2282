import { assertEvent, assign, sendTo, setup } from 'xstate';
import { callbackEffect } from '../contract/effect.ts';
import { isFailure } from '../contract/result-reason.ts';
import { abortReason } from '../contract/commands.ts';
import type { QueryContext, QueryEvent, QueryInput, ToAgent } from './contract.ts';
import { emptyResult } from '../contract/empty-result.ts';

export const querySetup = setup({
  types: {} as { context: QueryContext; events: QueryEvent; input: QueryInput },
  actors: { agent: callbackEffect<ToAgent, QueryInput>('agent') },
  guards: {
    hasPrompt: ({ context }) => context.prompt !== undefined,
    stoppedInOwnRun: ({ context, event }) => event.type === 'stopped' && event.run.runId === context.runId,
  },
  actions: {
    sendPrompt: sendTo('agent', ({ context: { prompt, uuid } }) => ({ type: 'prompt', ...prompt, uuid })),
    askToFollow: sendTo('agent', ({ context: { prompt, uuid } }) => ({ type: 'follow', uuid, id: prompt?.id })),
    withdraw: sendTo('agent', ({ context: { uuid } }) => ({ type: 'withdraw', uuid })),
    abortRun: sendTo('agent', ({ event }) => ({
      type: 'abort',
      reason: abortReason('reason' in event && event.reason),
    })),
    noteRun: assign(({ event }) => {
      assertEvent(event, 'taken');
      return { runId: event.runId };
    }),

    endWithResult: assign(({ event }) => {
      assertEvent(event, 'result');
      return { result: event };
    }),
    endAsAborted: assign({ result: ({ context }) => emptyResult(context.runId) }),
    endWhereRunStopped: assign(({ context, event }) => {
      assertEvent(event, 'stopped');
      return { result: emptyResult(context.runId, event.run) };
    }),
    endAsError: assign(({ context, event }) => {
      assertEvent(event, 'dead');
      return { result: emptyResult(context.runId, { reason: 'error', error: event.error }) };
    }),
    endAsHeld: assign(({ context, event }) => {
      assertEvent(event, 'held');
      const message = `The prompt did not run, because the run before it ended as "${event.behind}". Send it again.`;
      const failed = { reason: 'error', error: { kind: 'earlier_run', message } } as const;
      return { result: emptyResult(context.runId, isFailure(event.behind) ? failed : {}) };
    }),
    endAsBefore: assign(({ context, event }) => {
      assertEvent(event, 'over');
      const { reason, text, output } = event;
      const message = `Nothing was run: this work ended earlier, as "${reason}".`;
      return {
        result: emptyResult(context.runId, {
          reason,
          text,
          ...(output !== undefined && { output }),
          ...(isFailure(reason) && { error: { kind: 'earlier_run', message } }),
        }),
      };
    }),
  },
});
