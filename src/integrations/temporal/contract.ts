/** What the client, the workflow and the activity agree on. The workflow bundle includes it, so it imports nothing. */

export const WORKFLOW_TYPE = 'agentchartSession';
export const WAKE_SIGNAL = 'wake';

export interface SessionWorkflowInput {
  /** The hash of the session's id, which itself may be too long for a payload. */
  key: string;
  heartbeatTimeoutMs: number;
}

export interface SessionActivities {
  runAgentchartSession: (key: string) => Promise<void>;
}
