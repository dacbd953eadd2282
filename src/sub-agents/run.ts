import { createActor, waitFor } from 'xstate';
import type { PromptContent } from '../../machines/contract/commands.ts';
import type { AgentEvent, ResultEvent } from '../../machines/contract/events.ts';
import type { Session } from '../../machines/journal/session.ts';
import type { CallLink, ToolContext } from '../tools/tool.ts';
import { agentFrom } from '../agent/create-agent.ts';
import { query } from '../query/query.ts';
import type { AgentConfig } from '../agent/config.ts';
import { resourcesOf } from '../agent/resources.ts';
import { subSessionId } from '../stores/sub-sessions.ts';
import { lineageBelow, lineages, inheritOptions, roundMark, sharedBudget } from './inherit.ts';
import { requestRelay, spendRelay } from './relay.ts';
import { answerText } from '../../machines/journal/answer.ts';

export interface Task {
  config: AgentConfig;
  maxDepth: number;
  prompt: PromptContent;
}

/** Deltas are too many to copy upwards, and approvals reach the host as the parent's own. */
const NOT_PROGRESS: AgentEvent['type'][] = [
  'stream_event',
  'approval_request',
  'approval_resolved',
  'tool_request',
  'tool_request_resolved',
];

type Ending = Pick<ResultEvent, 'reason' | 'error' | 'output'>;

/** A child that had ended before a crash is not continued, which would give it its limits afresh. */
const hasEnded = ({ latestPromptIds, work }: Session, promptId: string): boolean =>
  latestPromptIds.includes(promptId) && work !== 'open';

async function conclude({ reason, error, output }: Ending, session: Session, config: AgentConfig): Promise<unknown> {
  // Read from the session, since a run's `text` lacks what an earlier actor wrote of the same answer.
  const answer = answerText(session.answer);
  if (reason !== 'completed') {
    const soFar = answer && `\n\nIts answer so far:\n${answer}`;
    throw new Error(`The sub-agent did not finish (${reason}).${error ? ` ${error.message}` : ''}${soFar}`);
  }
  return config.output ? (output ?? config.output.parse(session.lastOutput ?? JSON.parse(answer))) : answer;
}

/** Runs one call's child to its answer, from the start or from wherever its journal ends. */
export async function runSubAgent(task: Task, call: ToolContext, link: CallLink): Promise<unknown> {
  const parent = resourcesOf(link);
  const lineage = lineageBelow(parent, task.maxDepth);
  if (lineage.ancestors.length > lineage.maxDepth) {
    throw new Error(
      `No sub-agent was started: they may be nested only ${lineage.maxDepth} deep. Do this work yourself.`,
    );
  }
  const config = inheritOptions(parent, task.config, link.call.name, sharedBudget(lineage));
  const input = { sessionId: subSessionId(call.sessionId, call.toolUseId), context: call.context };
  const child = createActor(agentFrom(config), { parent: link.self, id: link.call.name, input });
  const resources = resourcesOf(child.getSnapshot().context);
  lineages.set(resources, lineage);
  resources.belongTo(parent, call.toolUseId);
  const stop = (): void => link.stopChild(child);

  const relays = [spendRelay(child, link), requestRelay(child, link)];
  const onEnd = (): void => resources.lateWrites.leaveTo(parent.lateWrites);
  child.subscribe({ next: () => relays.forEach((relay) => relay()), complete: onEnd, error: onEnd });
  // The signal cannot tell of a stop that follows a cancel, as it fires only once.
  link.self.subscribe({ complete: stop, error: stop });

  const cancel = new AbortController();
  call.signal.addEventListener('abort', () => {
    const cause: unknown = call.signal.reason.cause;
    if (cause !== 'stopped') cancel.abort(cause);
  });
  // A spent budget bars requests only: a resumed child may hold an answer or an approved call. This one has not left yet.
  let ranDry = false;
  child.on('stream_request_start', () => {
    ranDry = sharedBudget(lineage) <= 0;
    if (ranDry) cancel.abort();
  });

  const id = roundMark(parent.snapshot.context.session);
  try {
    const { session } = (await waitFor(child.start(), (snapshot) => !snapshot.matches('restoring'))).context;
    if (hasEnded(session, id))
      return await conclude({ reason: session.lastReason, error: session.lastError }, session, config);
    for await (const event of query(child, task.prompt, { id, signal: cancel.signal })) {
      if (!NOT_PROGRESS.includes(event.type)) call.progress({ sessionId: input.sessionId, event });
      if (event.type !== 'result') continue;
      const result: ResultEvent = ranDry ? { ...event, reason: 'max_budget' } : event;
      return await conclude(result, child.getSnapshot().context.session, config);
    }
  } finally {
    stop();
  }
}
