import type { AgentChartEvent, AgentContext } from '../../machines/agent/contract.ts';
import type { AgentEvent } from '../../machines/contract/events.ts';

/**
 * The events of a turn's report that the agent's chart would only emit. Emitting them without a macrostep halves the CPU
 * of a delta. They still come through the mailbox, so their order holds whatever a listener sends.
 */
export function eventsToPassOn(
  { value, context }: { value: unknown; context: AgentContext },
  event: AgentChartEvent,
): readonly AgentEvent[] | undefined {
  if (event.type !== 'turn.output' || event.entries?.length) return undefined;
  if (event.phase && event.phase !== context.turnPhase) return undefined;
  const isInTurn = typeof value === 'object' && value !== null && 'running' in value && value.running === 'turn';
  return isInTurn ? event.events : undefined;
}
