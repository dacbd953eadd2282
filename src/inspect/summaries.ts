import type { EventObject } from 'xstate';
import type { AgentEvent, AgentParentEvent, ApprovalRequest, Failure } from '../index.ts';
import {
  type ChartEvent,
  getCall,
  getRun,
  getSession,
  getTurn,
  isAgentSnapshot,
  problemWith,
  resultText,
} from '../integration.ts';
import { type MachineActor, runsOwnChart } from './actors.ts';
import { shorten, textOf } from './text.ts';

/**
 * This file is the allow-list: what it does not name stays in the process. Conversation text goes only under `text`,
 * as a function, which is called only if the host has asked for text.
 */
export interface Summary {
  facts?: Record<string, unknown>;
  text?: () => string;
}

type KnownEvent = ChartEvent | AgentParentEvent;

/** The message stays out even with text: an error from a client or a store can quote a key or a connection string. */
const failureFacts = (failure: Failure | undefined): object | undefined =>
  failure && { kind: failure.kind, status: failure.status };

const requestSummary = ({ kind, name, toolUseId, input }: ApprovalRequest): Summary => ({
  facts: { kind, name, toolUseId },
  text: () => shorten(JSON.stringify(input) ?? ''),
});

const isFrequent = ({ type }: AgentEvent): boolean => type === 'stream_event' || type === 'progress';

const TO_PARENT: Record<AgentParentEvent['type'], true> = {
  'agent.result': true,
  'agent.approval_request': true,
  'agent.tool_request': true,
  'agent.invalid_answer': true,
  'agent.phase': true,
};

/** Of a host's other events only the type is told, even if one of these charts has an event of that name. */
export const isKnown = (event: EventObject, receiver: MachineActor): event is KnownEvent =>
  runsOwnChart(receiver) || Object.hasOwn(TO_PARENT, event.type);

/** Deltas and progress, which change no state and can come by the thousand. */
export function isChatter(event: KnownEvent): boolean {
  if (event.type !== 'turn.output') {
    return event.type === 'model.live' || event.type === 'tool.progress' || event.type === 'call.progress';
  }
  return event.entries.length === 0 && event.events.every(isFrequent);
}

export function summariseEvent(event: KnownEvent): Summary {
  switch (event.type) {
    case 'prompt':
      return { text: () => (problemWith(event) ? '' : textOf(event.content)) };
    case 'note':
      return { text: () => (problemWith(event) ? '' : shorten(event.content)) };
    case 'turn.detached':
      return { facts: { name: event.call.call.name, toolUseId: event.call.call.id } };
    case 'write.ended': {
      const { name, toolUseId, isError, content } = event.outcome;
      return { facts: { name, toolUseId, isError }, text: () => shorten(resultText(content)) };
    }
    case 'agent.phase':
      return { facts: { phase: event.phase } };
    case 'model.block':
      return { facts: { block: event.block.type }, text: () => textOf([event.block]) };
    case 'model.done':
      return { facts: { model: event.model, stopReason: event.stopReason } };
    case 'model.failed':
    case 'store.failed':
      return { facts: { failure: failureFacts(event.failure) } };
    case 'turn.output':
      return { facts: { emits: event.events.map(({ type }) => type) } };
    case 'turn.asking':
    case 'call.asking':
    case 'tool.asking':
      return requestSummary(event.request);
    case 'agent.approval_request':
    case 'agent.tool_request':
      return requestSummary(event);
    case 'answer':
      return { facts: { approved: event.answer.approved } };
    case 'cancel':
      return { facts: { cause: event.cause } };
    case 'tool.finished':
      return { facts: { isError: event.isError }, text: () => shorten(resultText(event.content)) };
    case 'agent.result':
      return {
        facts: { reason: event.reason, turnCount: event.turnCount, error: failureFacts(event.error) },
        text: () => shorten(event.text),
      };
    default:
      return {};
  }
}

/** Nothing, for a host's machine. */
export function summariseContext(snapshot: unknown): Summary {
  if (isAgentSnapshot(snapshot)) {
    const [session, run] = [getSession(snapshot), getRun(snapshot)];
    const { input_tokens, output_tokens, costUsd } = session.usage;
    return {
      facts: {
        messages: session.messages.length,
        queuedPrompts: session.queue.length,
        backgroundCalls: session.background.length,
        turnCount: run.turnCount,
        usage: { input_tokens, output_tokens, costUsd },
        failure: failureFacts(run.failure),
      },
    };
  }
  const turn = getTurn(snapshot);
  if (turn) {
    const { model, purpose, retries, failure } = turn;
    return { facts: { model, purpose, retries, calls: turn.calls.length, failure: failureFacts(failure) } };
  }
  const context = getCall(snapshot);
  if (!context) return {};
  const { call, traits } = context;
  return { facts: { name: call.name, toolUseId: call.id, effect: traits.effect } };
}
