import type { BetaToolUnion } from '@anthropic-ai/sdk/resources/beta';
import { awaitsServerResult } from '../../machines/journal/session.ts';
import type { Container, Message } from '../../machines/messages/messages.ts';
import type { RequestParams } from './models.ts';

type Param = RequestParams['container'];

/** `expires_at` is when an idle container is put to sleep. Its id brings the files back for this long. */
const RESTORABLE_MS = 30 * 24 * 3_600_000;

export const runsCode = ({ type }: BetaToolUnion): boolean => type?.startsWith('code_execution_') === true;

/** The API requires the id while code waits to go on, and otherwise takes it only beside the code execution tool. */
export function containerParam(
  own: Param,
  last: Container | undefined,
  tools: readonly BetaToolUnion[],
  messages: readonly Message[],
): Param {
  if (!last) return own;
  const isGone = Date.parse(last.expires_at ?? '') + RESTORABLE_MS < Date.now();
  if ((isGone || !tools.some(runsCode)) && !awaitsServerResult(messages)) return own;
  return own && typeof own === 'object' ? { ...own, id: last.id } : last.id;
}

/** Asks for a new container, with the same skills. */
export const withoutId = (param: Param): Param =>
  param && typeof param === 'object' ? { ...param, id: undefined } : undefined;
