import {
  ActivityCancellationType,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { type SessionActivities, type SessionWorkflowInput, WAKE_SIGNAL } from './contract.ts';

/**
 * Keeps one worker on a session for as long as it has work, and ends when it has none. Commands travel through
 * Postgres, and the signal only says that there is a new one, so the history holds nothing of the conversation.
 */
export async function agentchartSession(input: SessionWorkflowInput): Promise<void> {
  const { runAgentchartSession } = proxyActivities<SessionActivities>({
    // A run has no time limit of its own, but Temporal requires one. The heartbeat is what finds a dead worker.
    startToCloseTimeout: '365 days',
    heartbeatTimeout: input.heartbeatTimeoutMs,
    retry: { initialInterval: '250 ms', maximumInterval: '10 s' },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
  });
  let hasMail = true;
  setHandler(defineSignal(WAKE_SIGNAL), () => {
    hasMail = true;
  });
  while (hasMail) {
    if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof agentchartSession>(input);
    hasMail = false;
    await runAgentchartSession(input.key);
  }
}
