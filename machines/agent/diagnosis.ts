import type { Failure } from '../contract/failure.ts';
import type { TurnOutput, TurnReport } from '../turn/contract.ts';
import { revise } from './compaction.ts';
import type { AgentStep, Diagnosis } from './contract.ts';
import { changeRun } from './record.ts';

/** The one message of the request that shows whether the settings are refused whatever the history. */
export const PROBE_TEXT = 'Reply with OK.';

/** The requests that one refused request may lead to, the one that goes on included. */
export const MOST_TRIALS = 8;

const ABOUT_THE_CONTENT: unknown[] = [undefined, 400, 404, 422];
const ABOUT_THE_ACCOUNT: unknown[] = ['authentication_error', 'billing_error', 'permission_error', 'rate_limit_error'];

/** The API refused the request, and something in its history may be why. */
export function historyMayBeAtFault(failure: Failure | undefined): boolean {
  if (failure?.kind === 'media_refused' || failure?.kind === 'stale_thinking') return true;
  return (
    failure?.kind === 'rejected' &&
    ABOUT_THE_CONTENT.includes(failure.status) &&
    !ABOUT_THE_ACCOUNT.includes(failure.type)
  );
}

/** Why a probe was not accepted. A model that declines to answer was still sent a history that the API takes. */
export const failureOfProbe = ({ failure }: TurnOutput): Failure | undefined =>
  failure?.kind === 'refusal' ? undefined : failure;

export function gaveNoVerdict(probe: TurnOutput): boolean {
  const failure = failureOfProbe(probe);
  return failure !== undefined && !historyMayBeAtFault(failure) && failure.kind !== 'prompt_too_long';
}

/** A gateway can send `message_start` before it has asked the model, so only content proves that a request was accepted. */
export const showsAcceptance = ({ events }: TurnReport): boolean =>
  events.some((event) =>
    event.type === 'stream_event'
      ? event.event.type === 'content_block_start'
      : event.type === 'assistant' || event.type === 'reply',
  );

export function changeDiagnosis(step: AgentStep, change: (diagnosis: Diagnosis) => Partial<Diagnosis>): void {
  const { diagnosis } = step.context.run;
  if (diagnosis) changeRun(step, { diagnosis: { ...diagnosis, ...change(diagnosis) } });
}

export function beginDiagnosis(step: AgentStep): void {
  const { failure } = step.context.run;
  const { config } = step.context.session;
  changeRun(step, { diagnosis: failure && { failure, config, verdicts: [] } });
}

export function noteVerdict(step: AgentStep, refusal: Failure | undefined): void {
  changeDiagnosis(step, ({ verdicts }) => ({ verdicts: [...verdicts, refusal] }));
}

export function storeTrial(step: AgentStep): void {
  revise(step, step.context.run.diagnosis?.trial ?? {});
}
