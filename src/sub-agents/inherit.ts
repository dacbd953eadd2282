import type { AnyActorScope } from 'xstate';
import { isLogic } from '../tools/host-code.ts';
import { remainingBudget } from '../../machines/agent/run.ts';
import type { Session } from '../../machines/journal/session.ts';
import type { AgentConfig } from '../agent/config.ts';
import type { AgentOptions } from '../agent/options.ts';
import type { SessionResources } from '../agent/resources.ts';

/** The agents above a sub-agent, its parent first, and the tightest limit on depth among the tools between them. */
export interface Lineage {
  ancestors: readonly SessionResources[];
  maxDepth: number;
}

export const lineages = new WeakMap<SessionResources, Lineage>();

export function lineageBelow(parent: SessionResources, maxDepth: number): Lineage {
  const above = lineages.get(parent) ?? { ancestors: [], maxDepth };
  return { ancestors: [parent, ...above.ancestors], maxDepth: Math.min(maxDepth, above.maxDepth) };
}

/** What the poorest ancestor may still spend, right now. Siblings that run at once draw on the same amount. */
export const sharedBudget = ({ ancestors }: Lineage): number =>
  Math.min(...ancestors.map(({ snapshot }) => remainingBudget(snapshot.context) ?? Infinity));

/**
 * Tells the open round from earlier ones, and is the same after a crash. A call's id alone does not: it is unique only
 * within the history, and a gateway that counts ids from zero repeats one that compaction has removed. Deletion knows a
 * sub-agent's journal by this form.
 */
export const roundMark = ({ messages, size }: Session): string => `${messages.length}-${size?.tokens ?? 0}`;

/** A hook of the parent's is told the parent's session and state, which are the ones that it knows. */
function asParent<THook>(hook: THook, parent: SessionResources): THook {
  const told = (call: object): object => ({ ...call, sessionId: parent.facts.sessionId, state: parent.state });
  if (typeof hook === 'function') return ((call: object) => hook(told(call))) as THook;
  if (!isLogic(hook)) return hook;
  const getInitialSnapshot = (scope: AnyActorScope, call: object): unknown =>
    hook.getInitialSnapshot(scope, told(call));
  return Object.assign(Object.create(hook), { getInitialSnapshot });
}

/** The child as this parent runs it. What the child leaves open, it takes from the parent and not from the defaults. */
export function inheritOptions(
  resources: SessionResources,
  child: AgentConfig,
  name: string,
  budget: number,
): AgentConfig {
  const { session, settings } = resources.snapshot.context;
  const { options: parent, parts } = resources.config;
  const own = child.options;
  const options: AgentOptions = {
    ...own,
    store: resources.journal.storeForSubAgents(roundMark(session)),
    client: own.client ?? resources.requestConfig(settings.overrides).client,
    canUseTool: own.canUseTool ?? asParent(parent.canUseTool, resources),
    afterToolUse: own.afterToolUse ?? asParent(parent.afterToolUse, resources),
    // What is left above is checked before each request. Any cap makes the child insist on known prices.
    maxCostUsd: own.maxCostUsd ?? (budget === Infinity ? undefined : Number.MAX_VALUE),
    prices: (parent.prices ?? own.prices) && { ...parent.prices, ...own.prices },
  };
  return child.with({ name, instrument: child.parts.instrument ?? parts.instrument }, options);
}
