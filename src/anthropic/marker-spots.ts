import type { BetaCacheControlEphemeral } from '@anthropic-ai/sdk/resources/beta';

export type Marker = BetaCacheControlEphemeral;
export type Markable = { type?: unknown; cache_control?: Marker | null; content?: unknown };

/** Where a cache marker is or could be. `place` sorts in the order of the prompt: tools, system, then messages. */
export interface Spot {
  place: [section: number, item: number, inner?: number];
  marker: Marker;
}

export function spotsIn(items: readonly Markable[], section: number): Spot[] {
  const spots: Spot[] = [];
  items.forEach((item, at) => {
    if (item.type === 'tool_result' && Array.isArray(item.content)) {
      for (const [inner, { cache_control: marker }] of item.content.entries()) {
        if (marker) spots.push({ place: [section, at, inner], marker });
      }
    }
    if (item.cache_control) spots.push({ place: [section, at], marker: item.cache_control });
  });
  return spots;
}
