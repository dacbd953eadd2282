import { NO_USAGE } from '../messages/usage.ts';
import type { ResultEvent } from './events.ts';

/** The result of a run that has done nothing. Unless `fields` say otherwise, it was cut off. */
export const emptyResult = (runId: string, fields: Partial<ResultEvent> = {}): ResultEvent => ({
  type: 'result',
  runId,
  reason: 'aborted_streaming',
  text: '',
  usage: NO_USAGE,
  turnCount: 0,
  ...fields,
});
