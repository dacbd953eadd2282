import type { PromptContent } from '../../index.ts';
import type { Script } from '../script.ts';
import { describeInjection, type Injection, planInjections, SWEEP_FAULTS, type SweepFault } from './injections.ts';
import { type SweepSubject, Trial } from './trial.ts';
import { differentEnding } from './world-rules.ts';

export interface SweepOptions<TContext = unknown> {
  prompt: PromptContent;
  /** What the model says when nothing goes wrong. */
  script: Script;
  /** Called for each trial, one trial at a time. */
  setup(): SweepSubject<TContext> | Promise<SweepSubject<TContext>>;
  /** Default: all. */
  faults?: readonly SweepFault[] | undefined;
  /** A trial that takes longer has hung, and is a finding. Default: 10,000. */
  trialTimeoutMs?: number | undefined;
}

export interface SweepFinding {
  /** Such as `cut in request 1, after 4 events`. */
  fault: string;
  rules: string[];
  /** All that happened in the trial. `>>>` marks the fault. */
  steps: string[];
}

export interface SweepReport {
  /** How many runs had a fault injected. */
  trials: number;
  findings: SweepFinding[];
}

async function runTrial(options: SweepOptions, injection?: Injection): Promise<Trial> {
  const { prompt, script, trialTimeoutMs = 10_000 } = options;
  const subject = await options.setup();
  if (typeof subject?.observe !== 'function') throw new TypeError('setup must return { agent, observe }.');
  const trial = new Trial(subject, { prompt, script, injection });
  const hung = Promise.withResolvers<true>();
  const timer = setTimeout(hung.resolve, trialTimeoutMs, true);
  try {
    if (await Promise.race([trial.run(), hung.promise]))
      trial.broken.push(`Hang: the run or one of its tools had not ended after ${trialTimeoutMs} ms`);
    return trial;
  } finally {
    clearTimeout(timer);
    trial.end();
    await subject.close?.();
  }
}

/** Without a sound run to compare with, a report of no findings would mean nothing. */
async function cleanRun(options: SweepOptions): Promise<Trial> {
  const trial = await runTrial(options);
  const problems = trial.result?.reason === 'completed' ? trial.broken : [...trial.broken, trial.steps.at(-1)];
  if (problems.length > 0) throw new Error(`The run must complete when no fault is injected. ${problems.join('. ')}`);
  const { onlyRefusals, served } = trial;
  if (onlyRefusals.length > 0) throw new Error(`No call of the script reached its tool: ${onlyRefusals.join(' ')}`);
  if (typeof options.script !== 'function' && served.length < options.script.length)
    throw new Error(`The run completed after ${served.length} of the script's ${options.script.length} steps.`);
  return trial;
}

/** Runs the prompt once for each fault at each place where it can strike, and reports the rules that broke. */
export function faultSweep<TContext = unknown>(options: SweepOptions<TContext>): Promise<SweepReport>;
export async function faultSweep(options: SweepOptions): Promise<SweepReport> {
  const { faults = SWEEP_FAULTS } = options;
  if (!options.prompt) throw new TypeError('prompt is required.');
  if (faults.length === 0) throw new TypeError('faults is empty. Leave it out to inject them all.');
  const unknown = faults.find((fault) => !SWEEP_FAULTS.includes(fault));
  if (unknown) throw new TypeError(`faults has "${unknown}", which is not one of ${SWEEP_FAULTS.join(', ')}`);
  const clean = await cleanRun(options);
  const again = await cleanRun(options);
  for (const part of ['world', 'state'] as const) {
    const [first, second] = [clean.ending?.[part], again.ending?.[part]];
    if (first !== second)
      throw new Error(
        `setup must make the same fresh ${part} each time, but two clean runs left ${first} and ${second}.`,
      );
  }
  const injections = planInjections(clean.served, clean.steps.length).filter(({ fault }) => faults.includes(fault));
  const findings: SweepFinding[] = [];
  for (const injection of injections) {
    const { broken, ending, steps } = await runTrial(options, injection);
    const rules = [...broken, ...(clean.ending && ending ? differentEnding(clean.ending, ending) : [])];
    if (rules.length > 0) findings.push({ fault: describeInjection(injection), rules, steps: [...steps] });
  }
  return { trials: injections.length, findings };
}
