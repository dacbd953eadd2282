import type { Activity, LaneRow } from '../rows.ts';

export const ACTIVITY_NAMES: Record<Activity, string> = {
  waiting: 'waits for the first token',
  thinking: 'thinks',
  text: 'writes text',
  input: 'writes a call',
  writing: 'writes',
  unstreamed: 'not streamed',
  backoff: 'waits to retry',
  capacity: 'waits for capacity',
  queued: 'waits to run',
  approval: 'waits for approval',
  host: 'waits for the host',
  running: 'runs',
  unattended: 'between two actors',
};

const WORK = 'agent.running.work';
const STREAMING = [`${WORK}.turn.requesting.streaming`, 'turn.attempt.model.streaming'];
const ASKING = [`${WORK}.turn.awaitingApproval.still`, 'turn.attempt.tools.toolExecuting.awaitingApproval'];

/** A journal holds no states, but what a lane was doing says which they were. */
export const STATES_DURING: Record<Activity, string[]> = {
  waiting: STREAMING,
  thinking: STREAMING,
  text: STREAMING,
  input: STREAMING,
  writing: STREAMING,
  unstreamed: [`${WORK}.turn.requesting.streamingFallback`, 'turn.attempt.model.streamingFallback'],
  backoff: [`${WORK}.turn.requesting.backingOff`, 'turn.backingOff'],
  capacity: [`${WORK}.turn.requesting.waitingForCapacity`, 'turn.waitingForCapacity'],
  queued: ['toolCall.queued'],
  approval: [...ASKING, 'toolCall.awaitingApproval'],
  host: [...ASKING, 'toolCall.awaitingHost'],
  running: [`${WORK}.turn.toolExecuting`, 'turn.attempt.tools.toolExecuting', 'toolCall.running.active'],
  unattended: [],
};

/** The agent's state during a request that is no part of the conversation. */
export const STATE_OF_ASIDE: Partial<Record<LaneRow['of'], string>> = {
  summary: `${WORK}.compacting.summarising`,
  probe: `${WORK}.recovering.repairing.probing`,
};

/** The states that last an instant, by the type of the line that tells of one. */
export const STATE_AT_LINE: Partial<Record<string, string>> = {
  error: 'turn.discarding',
  new_model: 'turn.modelFallback',
  compaction: `${WORK}.compacting`,
  review: `${WORK}.reviewing`,
};
