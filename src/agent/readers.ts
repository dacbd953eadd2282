import type { Run } from '../../machines/agent/contract.ts';
import { stateOf } from '../../machines/agent/hooks.ts';
import { standingOf } from '../../machines/agent/playbook.ts';
import type { PlaybookState } from '../../machines/contract/playbook.ts';
import type { PlaybookTypes } from '../playbook/types.ts';
import { chosenModel } from '../../machines/agent/run.ts';
import type { AgentCommand } from '../../machines/contract/commands.ts';
import type { ApprovalRequest, QueuedPrompt } from '../../machines/journal/entries.ts';
import type { Message } from '../../machines/messages/messages.ts';
import { openRequests } from '../../machines/journal/round.ts';
import { hasUnfinishedWork, type Session } from '../../machines/journal/session.ts';
import type { Usage } from '../../machines/messages/usage.ts';
import { PHASES, type Phase } from '../../machines/contract/phase.ts';
import type { AgentSnapshot } from './agent.ts';

export function getPhase({ status, tags }: AgentSnapshot): Phase {
  if (status !== 'active') return status === 'error' ? 'failed' : 'closed';
  return PHASES.find((phase) => tags.has(phase)) ?? 'idle';
}

/** The history as the model is sent it. While calls are open, it ends with the reply that made them. */
export const getMessages = ({ context }: AgentSnapshot): readonly Message[] => context.session.messages;

const NONE: readonly ApprovalRequest[] = [];

/** Like the other readers, each gives the same list until something changes, so that it can serve as a selector. */
function requestReader(
  isWanted: (request: ApprovalRequest) => boolean,
): (snapshot: AgentSnapshot) => readonly ApprovalRequest[] {
  const byRound = new WeakMap<object, readonly ApprovalRequest[]>();
  return ({ context: { session } }) => {
    const { round } = session;
    if (!round?.approvals.length) return NONE;
    const requests = byRound.get(round) ?? openRequests(round).filter(isWanted);
    byRound.set(round, requests);
    return requests;
  };
}

export const getPendingApprovals = /* @__PURE__ */ requestReader(({ kind }) => !kind);

/** The calls of the host's own tools that wait for `respond`. */
export const getPendingRequests = /* @__PURE__ */ requestReader(({ kind }) => kind === 'tool');

/** The session's own JSON: the option `state`, with the updates of all stored results. */
export function getState<TState>(snapshot: AgentSnapshot<TState>): TState;
export function getState({ context }: AgentSnapshot): unknown {
  return stateOf(context);
}

/** Where the playbook is, or `undefined` for an agent that has none. */
export function getPlaybookState<TPlaybook extends PlaybookTypes>(
  snapshot: AgentSnapshot<unknown, TPlaybook>,
): TPlaybook['state'] | (TPlaybook['isSet'] extends true ? never : undefined);
export function getPlaybookState({ context }: AgentSnapshot): PlaybookState | undefined {
  return standingOf(context)?.state;
}

export const getQueue = ({ context }: AgentSnapshot): readonly QueuedPrompt[] => context.session.queue;

/** What the whole session has used. A `result` has the usage of its run. */
export const getUsage = ({ context }: AgentSnapshot): Usage => context.session.usage;

export const getSessionId = ({ context }: AgentSnapshot): string => context.sessionId;

/** Whether `continue` would start a run. */
export const canContinue = ({ context: { session } }: AgentSnapshot): boolean =>
  session.queue.length > 0 || hasUnfinishedWork(session);

/** All that outlives the actor: the fold of its journal. */
export const getSession = ({ context }: AgentSnapshot): Session => context.session;

/** The active run, or the last one. Before the first, its `id` is empty, and `failure` tells of an unreadable journal. */
export const getRun = ({ context }: AgentSnapshot): Pick<Run, 'id' | 'turnCount' | 'failure'> => context.run;

/** The model that the session is set to, whatever a run has fallen back to. */
export const getModel = ({ context }: AgentSnapshot): string => chosenModel(context);

/** No run has begun, and no command waits for the journal. */
export const isUnused = ({ context }: AgentSnapshot): boolean => context.run.id === '' && context.inbox.length === 0;

/** The active run has been told to stop. */
export const isStopping = (snapshot: AgentSnapshot): boolean =>
  snapshot.matches('running') && !snapshot.matches({ running: { stop: 'going' } });

/** The active run stops so that another actor can go on with it: after `close`, or an abort for `background`. */
export const isHandingOver = (snapshot: AgentSnapshot): boolean =>
  snapshot.matches({ running: { stop: 'handingOver' } });

/** A command of this type has come, and waits for its moment. */
export const holdsCommand = ({ context }: AgentSnapshot, type: AgentCommand['type']): boolean =>
  context.inbox.some((command) => command.type === type);

/** The active run is one that `compact` began. */
export const onlyCompacts = (snapshot: AgentSnapshot): boolean =>
  snapshot.matches('running') && snapshot.context.run.task === 'compact';
