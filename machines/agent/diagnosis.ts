import type { Failure } from '../contract/failure.ts';
import type { TurnOutput, TurnReport } from '../turn/contract.ts';
import { revise } from './compaction.ts';
import type { AgentStep, Diagnosis, Run } from './contract.ts';
import { changeRun } from './record.ts';

/** The one message of the request that shows whether the settings are refused whatever the history. */
export const PROBE_TEXT = 'Reply with OK.';

/** The requests that one refused request may lead to, the one that goes on included. */
export const MOST_TRIALS = 8;

const ABOUT_THE_CONTENT: unknown[] = [undefined, 400, 404, 422];
const ABOUT_THE_ACCOUNT: unknown[] = ['authentication_error', 'billing_error', 'permission_error', 'rate_limit_error'];
/** Some servers give these a 400, and let a request through if it is small enough. */
const ABOUT_MONEY =
  /credit balance|(insufficient|not enough|out of|more) (credit|fund|balance|quota)|(quota|budget) (has been |is )?exceeded|exceeded (your )?(current )?(quota|budget)|(spend|spending|usage) limit|billing (details|hard limit)|payment required/i;

/** The API refused the request, and something in its history may be why. */
export function historyMayBeAtFault(failure: Failure | undefined): boolean {
  if (failure?.kind === 'media_refused' || failure?.kind === 'stale_thinking') return true;
  return (
    failure?.kind === 'rejected' &&
    ABOUT_THE_CONTENT.includes(failure.status) &&
    !ABOUT_THE_ACCOUNT.includes(failure.type) &&
    !ABOUT_MONEY.test(failure.message)
  );
}

export const gaveNoVerdict = ({ failure }: TurnOutput): boolean =>
  failure !== undefined && !historyMayBeAtFault(failure) && !['prompt_too_long', 'refusal'].includes(failure.kind);

/** A `refusal` is a verdict only in the search for the cause of one. */
export const trialWasRefused = ({ diagnosis, failure }: Run): boolean =>
  diagnosis !== undefined &&
  (historyMayBeAtFault(failure) || (failure?.kind === 'refusal' && diagnosis.failure.kind === 'refusal'));

/** A gateway can begin a message, and a block, before it has asked the model. Only content proves acceptance. */
export const showsAcceptance = ({ events }: TurnReport): boolean =>
  events.some((event) =>
    event.type === 'stream_event'
      ? event.event.type === 'content_block_delta'
      : event.type === 'assistant' || event.type === 'reply',
  );

export function changeDiagnosis(step: AgentStep, change: (diagnosis: Diagnosis) => Partial<Diagnosis>): void {
  const { diagnosis } = step.context.run;
  if (diagnosis) changeRun(step, { diagnosis: { ...diagnosis, ...change(diagnosis) } });
}

/**
 * An error inside a 200 that returns after a search has ended in acceptance is about what the model writes. No probe
 * can see that, so it counts as a refusal, and gets no second search.
 */
function failureToDiagnose({ failure, recoveries: { repair = 0, compact } }: Run): Failure | undefined {
  const isAboutOutput = failure?.kind === 'rejected' && failure.status === undefined && repair > 1 && !compact;
  return isAboutOutput ? { ...failure, kind: 'refusal' } : failure;
}

export function beginDiagnosis(step: AgentStep): void {
  const failure = failureToDiagnose(step.context.run);
  const { config } = step.context.session;
  changeRun(step, { diagnosis: failure && { failure, config, verdicts: [] } });
}

export function noteVerdict(step: AgentStep, refusal: Failure | undefined): void {
  changeDiagnosis(step, ({ verdicts }) => ({ verdicts: [...verdicts, refusal] }));
}

export function storeTrial(step: AgentStep): void {
  revise(step, step.context.run.diagnosis?.trial ?? {});
}
