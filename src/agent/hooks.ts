import type { ParsedOutput, Plan, PlanInput, Review, ReviewInput } from '../../machines/agent/contract.ts';
import { problemWithSettings } from '../../machines/agent/check-command.ts';
import { describeError, FailureError } from '../../machines/contract/failure.ts';
import { isRecord, plainCopy } from '../../machines/messages/messages.ts';
import { standInProblems } from '../../machines/messages/stand-ins.ts';
import { parseExactly } from '../anthropic/exact-input.ts';
import { type Caller, callHook } from '../tools/host-code.ts';
import { baseConfig } from './request.ts';
import { resourcesOf } from './resources.ts';

const hookFailure = (name: string, problem: string): FailureError =>
  new FailureError({ kind: 'hook', message: `${name} ${problem}` });

async function attempt(name: string, call: () => unknown): Promise<unknown> {
  try {
    return await call();
  } catch (error) {
    throw hookFailure(name, `failed: ${describeError(error)}`);
  }
}

function problemWithPlan(
  { reminder, stop, ...settings }: Record<string, unknown>,
  input: PlanInput,
): string | undefined {
  if (reminder !== undefined && typeof reminder !== 'string') return '"reminder" must be a string';
  if (stop !== undefined && (typeof stop !== 'string' || !stop)) return '"stop" must be a reason';
  const { toolset } = baseConfig(input);
  const unknown = Array.isArray(settings.tools) && settings.tools.find((name) => !toolset.has(name));
  if (unknown) return `"tools" takes names, and the session has no tool ${JSON.stringify(unknown)}`;
  return problemWithSettings(settings, ['reminder', 'stop']) ?? resourcesOf(input).problemWithParams(settings.params);
}

export async function beforeTurn(input: PlanInput, signal: AbortSignal, caller: Caller): Promise<Plan> {
  const { config, facts, state } = resourcesOf(input);
  const { messages, turnCount, usage } = input;
  const info = { ...facts, messages, state, turnCount, usage, signal };
  const plan =
    (await attempt('beforeTurn', () => callHook('beforeTurn', config.options.beforeTurn, info, caller))) ?? {};
  const problem = isRecord(plan) ? problemWithPlan(plan, input) : 'it is no object';
  if (problem) throw hookFailure('beforeTurn', `gave an answer that cannot be used: ${problem}.`);
  // `undefined` in `params` removes one, and would not outlast a copy.
  const { params }: Plan = plan;
  return { ...plainCopy(plan), params };
}

export async function parseOutput(input: ReviewInput): Promise<ParsedOutput | Review> {
  const { output } = resourcesOf(input).config;
  if (!output) return {};
  try {
    const json = parseExactly(input.answer);
    const [inexact] = standInProblems(json);
    if (inexact) throw new Error(inexact);
    return { json, output: await output.parse(json) };
  } catch (error) {
    return { retry: `The answer does not match the output schema:\n${describeError(error)}`, isInvalid: true };
  }
}

/** Only nothing accepts: a hook that answers `false`, say, must not pass for one that agreed. */
export async function reviewAnswer(
  input: ReviewInput,
  signal: AbortSignal,
  caller: Caller,
): Promise<Review | undefined> {
  const { config, facts, state } = resourcesOf(input);
  const { text, output, messages, attempt: number } = input;
  const info = { ...facts, text, output, messages, state, attempt: number, signal };
  const review = await attempt('reviewAnswer', () =>
    callHook('reviewAnswer', config.options.reviewAnswer, info, caller),
  );
  if (review === undefined || review === null) return undefined;
  if (isRecord(review) && typeof review.retry === 'string' && review.retry.trim()) {
    return { retry: review.retry.toWellFormed(), retract: Boolean(review.retract) };
  }
  throw hookFailure(
    'reviewAnswer',
    'must give nothing to accept the answer, or { retry } with what to tell the model.',
  );
}
