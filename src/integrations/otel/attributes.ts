import { type Attributes, type Span, SpanStatusCode } from '@opentelemetry/api';
import { type AgentEvent, type AgentSnapshot, type Failure, getPlaybookState, type ResultEvent } from '../../index.ts';
import { nameOfValue, resultText } from '../../integration.ts';

/** The conventions count cached tokens as part of the input, and the API does not. */
export const resultAttributes = (
  { reason, stop, turnCount, usage }: ResultEvent,
  withContent: boolean,
): Attributes => ({
  'agentchart.run.reason': reason,
  'agentchart.run.stop': withContent ? stop : undefined,
  'agentchart.run.turn_count': turnCount,
  'agentchart.usage.cost_usd': usage.costUsd,
  'gen_ai.usage.input_tokens': usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens,
  'gen_ai.usage.output_tokens': usage.output_tokens,
  'gen_ai.usage.cache_read.input_tokens': usage.cache_read_input_tokens,
  'gen_ai.usage.cache_write.input_tokens': usage.cache_creation_input_tokens,
});

/** A failure's message can quote a prompt or an answer, so it counts as content. */
const failureAttributes = ({ kind, status, requestId, message }: Failure, withContent: boolean): Attributes => ({
  'error.type': kind,
  'http.response.status_code': status,
  'anthropic.request.id': requestId,
  'agentchart.error.message': withContent ? message : undefined,
});

export function markFailed(span: Span, failure: Failure, withContent: boolean): void {
  span.setAttributes(failureAttributes(failure, withContent)).setStatus({ code: SpanStatusCode.ERROR });
}

interface HookAnswer {
  stop?: string;
  retry?: string;
  retract?: boolean;
}

export function hookAttributes(
  hook: string,
  { stop, retry, retract }: HookAnswer = {},
  withContent: boolean,
): Attributes {
  if (hook === 'before_turn') return { 'agentchart.hook.outcome': stop ? 'stop' : 'go' };
  return {
    'agentchart.hook.outcome': retry === undefined ? 'accept' : retract ? 'retract' : 'retry',
    'agentchart.review.feedback': withContent ? retry : undefined,
  };
}

export function playbookAttributes(snapshot: AgentSnapshot): Attributes {
  const state = getPlaybookState(snapshot);
  return state ? { 'agentchart.playbook.state': nameOfValue(state.value) } : {};
}

/** The attributes of the span event that stands for `event`, if one does. */
export function eventAttributes(event: AgentEvent, withContent: boolean): Attributes | undefined {
  switch (event.type) {
    case 'retry':
      return {
        'agentchart.retry.attempt': event.attempt,
        'agentchart.retry.delay_ms': event.delayMs,
        ...failureAttributes(event.error, withContent),
      };
    case 'capacity_wait':
    case 'cache_lost':
      return { [`agentchart.${event.type}.cause`]: event.cause };
    case 'fallback':
      return {
        'agentchart.fallback.kind': event.kind,
        'agentchart.fallback.from': event.from,
        'agentchart.fallback.to': event.to,
        ...failureAttributes(event.error, withContent),
      };
    case 'compaction':
      return {
        'agentchart.compaction.step': event.step,
        'agentchart.compaction.trigger': event.trigger,
        'agentchart.compaction.tokens_before': event.tokensBefore,
        'agentchart.compaction.tokens_after': event.tokensAfter,
        'agentchart.compaction.failed': event.error !== undefined,
      };
    case 'playbook_move':
      return {
        'agentchart.playbook.from': nameOfValue(event.from),
        'agentchart.playbook.to': nameOfValue(event.to),
        'agentchart.playbook.cause': event.cause,
        'agentchart.playbook.event': event.event,
        'gen_ai.tool.call.id': event.toolUseId,
      };
    case 'approval_request':
      return { 'gen_ai.tool.call.id': event.toolUseId, 'gen_ai.tool.name': event.name };
    case 'approval_resolved':
      return { 'gen_ai.tool.call.id': event.toolUseId, 'agentchart.approval.outcome': event.outcome };
    case 'late_outcome':
      return {
        'gen_ai.tool.call.id': event.toolUseId,
        'gen_ai.tool.name': event.name,
        'gen_ai.tool.call.result': withContent ? resultText(event.content) : undefined,
        'agentchart.tool.failed': event.isError,
        'agentchart.tool.given_up': event.wasGivenUp === true,
      };
    case 'user': {
      const [block] = event.message.content;
      return (
        event.synthetic && { 'agentchart.note.text': withContent && block?.type === 'text' ? block.text : undefined }
      );
    }
    default:
      return undefined;
  }
}
