import type { BetaToolResultBlockParam } from '@anthropic-ai/sdk/resources/beta';
import { type AgentEvent, type TranscriptItem, viewOf } from '../../index.ts';

/** What the tools had done at a moment when none of them ran. */
export interface Sample {
  /** How many events had come by then. */
  events: number;
  /** What `observe` gave, as JSON. */
  world: string;
}

export interface Ending {
  /** Every call that counts, with its input and how it ended. */
  calls: string;
  world: string;
  /** The session's state as the store has it, as JSON. */
  state: string;
}

export function callsOf(transcript: readonly TranscriptItem[]): string {
  const calls = viewOf(transcript).messages.filter((item) => item.kind === 'tool');
  return JSON.stringify(calls.map(({ name, input, status }) => [name, input, status]));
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

/** Where a fault changed which calls count, the world and the state may rightly differ. */
export function differentEnding(clean: Ending, trial: Ending): string[] {
  const rule = (name: string, part: 'world' | 'state'): string[] =>
    trial.calls === clean.calls && trial[part] !== clean[part]
      ? [`${name}: the same calls as in the clean run left the ${part} as ${trial[part]}, not ${clean[part]}`]
      : [];
  return [...rule('Effects', 'world'), ...rule('State', 'state')];
}
