import { isRecord, type ResultContent } from '../messages/messages.ts';
import type { LedgerCall, TurnContext, TurnPhase } from './contract.ts';

/** The call has an actor that has yet to report its outcome. */
export const isUnsettled = ({ status }: LedgerCall): boolean => status !== 'settled' && status !== 'open';

const holdsSlot = ({ status }: LedgerCall): boolean => status === 'active' || status === 'asking';

/** With no store there is nothing to wait for, but a host that aborts on `reply` must still be ahead of its policy. */
export const callsWaitForReply = ({ scope: { settings } }: TurnContext): boolean =>
  settings.hasStore || settings.hasPolicy;

/** The queued calls that may start now. Only reads start before the reply is stored, and none overtakes an exclusive call. */
export function startable({ calls, replyStored, scope }: TurnContext): LedgerCall[] {
  const ready: LedgerCall[] = [];
  const busy = calls.filter(holdsSlot).length;
  for (const [at, call] of calls.filter(isUnsettled).entries()) {
    const mayStart = call.status === 'queued' && (replyStored || (call.traits.effect === 'read' && !call.needsReply));
    if (call.traits.exclusive) return mayStart && at === 0 && busy === 0 ? [call] : ready;
    if (mayStart && busy + ready.length < scope.settings.maxConcurrency) ready.push(call);
  }
  return ready;
}

function sameJson(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, at) => sameJson(item, b[at]));
  if (!isRecord(a) || !isRecord(b)) return a === b;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => sameJson(a[key], b[key]));
}

/** A read's earlier result holds only while nothing can have changed what it read. */
export const onlyReadsUpTo = (calls: readonly LedgerCall[], key: string): boolean =>
  calls.slice(0, calls.findIndex((call) => call.key === key) + 1).every(({ traits }) => traits.effect === 'read');

export function reusableResult({ calls, reusable }: TurnContext, { key, call }: LedgerCall): ResultContent | undefined {
  const read = reusable.find(({ name, input }) => name === call.name && sameJson(input, call.input));
  return read && onlyReadsUpTo(calls, key) ? read.content : undefined;
}

/** `awaitingApproval` promises that nothing runs, so a host can close the actor without interrupting a tool. */
export function toolPhase(calls: readonly LedgerCall[]): TurnPhase {
  const works = calls.some(({ status }) => status === 'active' || status === 'validating');
  return !works && calls.some(({ status }) => status === 'asking') ? 'awaitingApproval' : 'toolExecuting';
}
