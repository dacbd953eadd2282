import { remainingBudget } from '../../machines/agent/run.ts';
import type { Port } from '../../machines/contract/settings.ts';
import type { Session } from '../../machines/journal/session.ts';
import { memoryStore } from '../stores/memory-store.ts';
import type { SessionStore } from '../stores/store.ts';
import { Blueprint } from '../agent/config.ts';
import { ownerOf, type Recipe } from '../agent/create-agent.ts';
import type { AgentOptions } from '../agent/options.ts';
import { runtimeOf } from '../agent/resources.ts';

/** The agents above a sub-agent, its parent first, and the tightest limit on depth among the tools between them. */
export interface Lineage {
  ancestors: readonly Port[];
  maxDepth: number;
}

export const lineages = new WeakMap<Port, Lineage>();

export function lineageBelow(parent: Port, maxDepth: number): Lineage {
  const above = lineages.get(parent) ?? { ancestors: [], maxDepth };
  return { ancestors: [parent, ...above.ancestors], maxDepth: Math.min(maxDepth, above.maxDepth) };
}

/** What the poorest ancestor may still spend, right now. Siblings that run at once draw on the same amount. */
export const sharedBudget = ({ ancestors }: Lineage): number =>
  Math.min(...ancestors.map((port) => remainingBudget(ownerOf(port).actor.getSnapshot().context) ?? Infinity));

/** A call's id has no `/`, so the last one always parts the two. */
export const subSessionId = (sessionId: string, toolUseId: string): string => `${sessionId}/${toolUseId}`;

/**
 * Tells the open round from earlier ones, and is the same after a crash. A call's id alone does not: it is unique only
 * within the history, and a gateway that counts ids from zero repeats one that compaction has removed.
 */
export const roundMark = ({ messages, size }: Session): string => `${messages.length}-${size?.tokens ?? 0}`;

const spareStores = new WeakMap<Port, { mark: string; store: SessionStore }>();

/** A parent with no store can still be paused and continued, and its children must not start over. It is kept for one round. */
function spareStore(parent: Port, mark: string): SessionStore {
  const last = spareStores.get(parent);
  const spare = last?.mark === mark ? last : { mark, store: memoryStore() };
  spareStores.set(parent, spare);
  return spare.store;
}

/** A hook of the parent's is told the parent's session, which is the one that it knows. */
const asParent = <TCall extends { sessionId: string }, TAnswer>(
  hook: ((call: TCall) => TAnswer) | undefined,
  sessionId: string,
): ((call: TCall) => TAnswer) | undefined => hook && ((call) => hook({ ...call, sessionId }));

/** The child as this parent runs it. What the child leaves open, it takes from the parent and not from the defaults. */
export function recipeBelow(parentPort: Port, child: Recipe, budget: number): Recipe {
  const { recipe, actor } = ownerOf(parentPort);
  const { sessionId, session, overrides } = actor.getSnapshot().context;
  const parent = recipe.blueprint.options;
  const own = child.blueprint.options;
  const options: AgentOptions = {
    ...own,
    store: parent.store ?? spareStore(parentPort, roundMark(session)),
    client: own.client ?? runtimeOf(parentPort).equipment.outfit(overrides).client,
    canUseTool: own.canUseTool ?? asParent(parent.canUseTool, sessionId),
    afterToolUse: own.afterToolUse ?? asParent(parent.afterToolUse, sessionId),
    // What is left above is checked before each request. Any cap makes the child insist on known prices.
    maxCostUsd: own.maxCostUsd ?? (budget === Infinity ? undefined : Number.MAX_VALUE),
    prices: (parent.prices ?? own.prices) && { ...parent.prices, ...own.prices },
  };
  return { ...child, blueprint: new Blueprint(options), instrument: child.instrument ?? recipe.instrument };
}
