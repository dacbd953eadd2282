export const PHASES = [
  'restoring',
  'idle',
  'preparing',
  'resuming',
  'streaming',
  'streamingFallback',
  'toolExecuting',
  'awaitingApproval',
  'waitingForCapacity',
  'backingOff',
  'modelFallback',
  'recovering',
  'compacting',
  'reviewing',
  'aborting',
  'finishing',
  'aborted',
  'failed',
  'closing',
  'closed',
] as const;

/** What an agent is doing. Its snapshot has exactly one of these as a tag. */
export type Phase = (typeof PHASES)[number];
