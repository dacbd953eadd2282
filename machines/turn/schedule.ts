import { isRecord, type ResultContent } from '../messages/messages.ts';
import type { LedgerCall, TurnContext } from './contract.ts';

/** The call has an actor that has yet to report its outcome. */
export const isUnsettled = ({ status }: LedgerCall): boolean => status !== 'settled' && status !== 'open';

const holdsSlot = ({ status }: LedgerCall): boolean => status === 'active' || status === 'asking';

export const hasOpenCalls = ({ calls }: TurnContext): boolean => calls.some(isUnsettled);

/** With no store there is nothing to wait for, but a host that aborts on `reply` must still be ahead of its policy. */
export const callsWaitForStore = (context: TurnContext): boolean =>
  (context.settings.hasStore || context.settings.hasPolicy) && hasOpenCalls(context);

/** The queued calls that no open exclusive call is ahead of, while a slot is free. */
function sharedCalls({ calls, settings }: TurnContext): LedgerCall[] {
  if (calls.filter(holdsSlot).length >= settings.maxConcurrency) return [];
  const barrier = calls.findIndex((call) => isUnsettled(call) && call.traits.exclusive);
  return calls.slice(0, barrier < 0 ? undefined : barrier).filter(({ status }) => status === 'queued');
}

/** The next call of each kind that may start now, if there is one. */
export const nextCall = {
  read: (context) => sharedCalls(context).find(({ traits, needsReply }) => traits.effect === 'read' && !needsReply),
  shared: (context) => sharedCalls(context)[0],
  exclusive({ calls }) {
    const first = calls.find(isUnsettled);
    return first?.status === 'queued' && first.traits.exclusive && !calls.some(holdsSlot) ? first : undefined;
  },
} satisfies Record<string, (context: TurnContext) => LedgerCall | undefined>;

export type CallKind = keyof typeof nextCall;

export function sameJson(a: unknown, b: unknown): boolean {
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
export function onlyApprovalsAreOpen(context: TurnContext): boolean {
  const has = (wanted: LedgerCall['status']): boolean => context.calls.some(({ status }) => status === wanted);
  return has('asking') && !has('active') && !has('validating') && !nextCall.shared(context);
}
