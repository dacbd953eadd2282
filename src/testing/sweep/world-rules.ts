import type { BetaToolResultBlockParam } from '@anthropic-ai/sdk/resources/beta';
import type { AgentEvent, Message } from '../../index.ts';

/** What the tools had done at a moment when none of them ran. */
export interface Sample {
  /** How many events had come by then. */
  events: number;
  /** What `observe` gave, as JSON. */
  world: string;
}

export interface Ending {
  /** Every call that counts, with its input and whether it failed. */
  calls: string;
  world: string;
}

export function callsOf(messages: readonly Message[]): string {
  const blocks = messages.flatMap(({ content }) => content);
  const failed = new Set(
    blocks.flatMap((block) => (block.type === 'tool_result' && block.is_error ? block.tool_use_id : [])),
  );
  const calls = blocks.filter((block) => block.type === 'tool_use');
  return JSON.stringify(calls.map(({ id, name, input }) => [name, input, failed.has(id)]));
}

export const resultsIn = (events: readonly AgentEvent[]): BetaToolResultBlockParam[] =>
  events.flatMap((event) =>
    event.type === 'user' ? event.message.content.filter((block) => block.type === 'tool_result') : [],
  );

/** The names of the calls among `events`, if all of them were tombstoned. */
function onlyDiscardedCalls(events: readonly AgentEvent[]): string[] {
  const gone = events.flatMap((event) => (event.type === 'tombstone' ? event.message.message.content : []));
  const discarded = gone.filter((block) => block.type === 'tool_use');
  return resultsIn(events).length === discarded.length ? discarded.map(({ name }) => name) : [];
}

/** A tombstone cannot undo a write, so a request whose calls were all taken back must leave the world as it was. */
export function discardedWrites(samples: readonly Sample[], events: readonly AgentEvent[]): string[] {
  return samples.flatMap((before, at) => {
    const after = samples[at + 1];
    if (!after || after.world === before.world) return [];
    const names = [...new Set(onlyDiscardedCalls(events.slice(before.events, after.events)))].join(', ');
    return names
      ? `Effects: a discarded reply changed the world from ${before.world} to ${after.world}. A tool that writes is declared "read": one of ${names}`
      : [];
  });
}

/** Where a fault changed which calls count, the world may rightly differ. */
export const differentEnding = (clean: Ending, trial: Ending): string[] =>
  trial.calls === clean.calls && trial.world !== clean.world
    ? [`Effects: the same calls as in the clean run left the world as ${trial.world}, not ${clean.world}`]
    : [];
