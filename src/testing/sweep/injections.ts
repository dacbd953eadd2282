import { composeReply } from '../compose-reply.ts';
import { faults } from '../faults.ts';
import { replyEvents } from '../reply-events.ts';
import type { ModelRequest, WireBlock } from '../request.ts';
import { isWireBlock, type Pause, type Reply, reply, type Step } from '../script.ts';

const STATUS_FAULTS = ['overloaded', 'rateLimited', 'unreachable'] as const;
const STREAM_FAULTS = ['cut', 'stall', 'endEarly', 'errorEvent'] as const;
const STOP_FAULTS = ['maxTokens', 'refusal'] as const;
const STOPS = ['user-cancel', 'interrupt', 'background', 'crash'] as const;

export const SWEEP_FAULTS = [...STATUS_FAULTS, ...STREAM_FAULTS, ...STOP_FAULTS, ...STOPS] as const;

export type SweepFault = (typeof SWEEP_FAULTS)[number];

/** One fault and where it strikes. Requests and steps count from 1. */
export type Injection =
  | { fault: (typeof STATUS_FAULTS)[number]; request: number }
  | { fault: (typeof STREAM_FAULTS)[number]; request: number; afterEvents: number }
  | { fault: (typeof STOP_FAULTS)[number]; request: number; afterBlocks: number }
  | { fault: (typeof STOPS)[number]; step: number };

export interface Served {
  request: ModelRequest;
  step: Step;
}

/** The step as a reply that nothing has spoiled yet, if it is one. */
export function soundReply(step: Step): Reply | undefined {
  if (typeof step === 'string' || !('kind' in step)) return reply(step);
  return step.kind === 'reply' && !step.fault ? step : undefined;
}

/** One place inside a block's deltas stands for all, so that long text adds no trials. */
function streamPositions(step: Reply, request: ModelRequest): number[] {
  if (!request.stream) return [0];
  const usage = { input_tokens: 0, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 };
  const events = [...replyEvents(composeReply(step, request, 0, usage), step)].filter(isWireBlock);
  const isDelta = (event: WireBlock | undefined): boolean => event?.type === 'content_block_delta';
  return [...events.keys()].filter((at) => !(isDelta(events[at - 2]) && isDelta(events[at])));
}

function injectionsAt(request: number, served: Served): Injection[] {
  const step = soundReply(served.step);
  const positions = step ? streamPositions(step, served.request) : [];
  const boundaries = step ? Array.from({ length: step.blocks.length + 1 }, (_, at) => at) : [];
  // Only a stream has an idle timeout that can be made short.
  const breaks = STREAM_FAULTS.filter((fault) => fault !== 'stall' || served.request.stream);
  return [
    ...STATUS_FAULTS.map((fault) => ({ fault, request })),
    ...breaks.flatMap((fault) => positions.map((afterEvents) => ({ fault, request, afterEvents }))),
    ...STOP_FAULTS.flatMap((fault) => boundaries.map((afterBlocks) => ({ fault, request, afterBlocks }))),
  ];
}

/** Every fault at every place of the clean run. */
export const planInjections = (served: readonly Served[], steps: number): Injection[] => [
  ...served.flatMap((exchange, at) => injectionsAt(at + 1, exchange)),
  ...STOPS.flatMap((fault) => Array.from({ length: steps }, (_, at) => ({ fault, step: at + 1 }))),
];

/** `toolsEnd` follows each block, so that a call that starts in mid-stream has done its work before the fault strikes. */
export function spoil(step: Step, injection: Extract<Injection, { request: number }>, toolsEnd: Pause): Step {
  if (!('afterEvents' in injection || 'afterBlocks' in injection)) return faults[injection.fault]();
  const { blocks, ...options } = soundReply(step) ?? reply([]);
  if ('afterEvents' in injection) {
    // A stall waits for nothing, so it is the fault that finds tools still running.
    const paced = injection.fault === 'stall' ? blocks : blocks.flatMap((block) => [block, toolsEnd]);
    return faults[injection.fault](paced, { ...options, afterEvents: injection.afterEvents });
  }
  const stopReason = injection.fault === 'maxTokens' ? 'max_tokens' : 'refusal';
  return reply([...blocks.slice(0, injection.afterBlocks), toolsEnd], { ...options, stopReason });
}

export function describeInjection(injection: Injection): string {
  if ('step' in injection) return `${injection.fault} at step ${injection.step}`;
  const where = `${injection.fault} in request ${injection.request}`;
  if ('afterEvents' in injection) return `${where}, after ${injection.afterEvents} events`;
  return 'afterBlocks' in injection ? `${where}, after ${injection.afterBlocks} blocks` : where;
}
