import type { BetaTextBlockParam, BetaToolUnion } from '@anthropic-ai/sdk/resources/beta';
import {
  type Block,
  isThinking,
  isToolResult,
  isToolUse,
  type Message,
  serverResultId,
} from '../../machines/messages/messages.ts';
import { indexOf } from './history-index.ts';
import { type Markable, type Marker, type Spot, spotsIn } from './marker-spots.ts';
import { keyOfTool } from './tool-mentions.ts';

export type CacheTtl = '5m' | '1h';

export interface Prompt {
  tools: readonly BetaToolUnion[];
  system: readonly BetaTextBlockParam[];
  messages: readonly Message[];
}

/** A deferred tool is no part of the prompt until a search loads it. */
export const isLoaded = (tool: BetaToolUnion): boolean => !('defer_loading' in tool && tool.defer_loading);

/** The tools that the model reads: a deferred one only once `messages` has loaded it. */
export function toolsRead(tools: Prompt['tools'], messages: Prompt['messages']): BetaToolUnion[] {
  return tools.filter((tool) => isLoaded(tool) || indexOf(messages).neededTools.has(keyOfTool(tool)));
}

const MOST_MARKERS = 4;
/** A lookup goes back 20 blocks from a marker, so a longer round needs one where the last request ended. */
const LOOKBACK = 18;

const TOOLS = -2;
const SYSTEM = -1;

const hostSpots = ({ tools, system, messages }: Prompt): Spot[] => [
  ...spotsIn(tools, TOOLS),
  ...spotsIn(system, SYSTEM),
  ...indexOf(messages).spots,
];

/** The API refuses a marker on thinking, on a call that code made or its result, and in a message that clears. */
function takesMarker({ tools, messages }: Prompt, [section, at]: Spot['place']): boolean {
  if (section < 0) return section === SYSTEM || tools.every((tool, index) => index !== at || isLoaded(tool));
  const message = messages[section];
  const block = message?.content[at];
  if (!block || isThinking(block) || message.clear_at === 'next_user_message') return false;
  const id = isToolUse(block) ? block.id : isToolResult(block) ? block.tool_use_id : '';
  return !indexOf(messages).callIdsFromCode.has(id);
}

/** Of a reply, only these are sure to take a marker. */
const isMarkableInReply = (block: Block): boolean =>
  block.type === 'text' ||
  (serverResultId(block) !== undefined && !('caller' in block && block.caller?.type !== 'direct'));

/** The last block that takes a marker, in the message at `from` or in the user's messages before it. */
function lastPlace(prompt: Prompt, from: number): Spot['place'] {
  for (let at = from; at >= 0; at--) {
    const message = prompt.messages[at];
    if (!message || (message.role !== 'user' && at < from)) continue;
    const item = message.content.findLastIndex(
      (block, index) => (message.role === 'user' || isMarkableInReply(block)) && takesMarker(prompt, [at, index]),
    );
    if (item >= 0) return [at, item];
  }
  return [from, -1];
}

/** In order of worth: the end of the prompt, the end of the last request if it is out of reach, the fixed prefix. */
function wantedPlaces(prompt: Prompt, endIsMarked: boolean, worthCaching: number): Spot['place'][] {
  const { tools, system, messages } = prompt;
  // A request ends with the user's turn, or with a paused reply that is to go on.
  const last = messages.findLastIndex(({ role }, at) => role !== 'system' && at < worthCaching);
  const reply = messages.findLastIndex(({ role }, at) => role === 'assistant' && at <= last);
  const before = messages.findLastIndex(({ role }, at) => role !== 'system' && at < reply);
  const blocksSince = messages.slice(before + 1).reduce((sum, { content }) => sum + content.length, 0);
  const lastTool = tools.findLastIndex(isLoaded);
  const [end, lastEnd] = [lastPlace(prompt, last), lastPlace(prompt, before)];
  const places: Spot['place'][] = [
    ...(endIsMarked ? [] : [end]),
    ...(blocksSince > LOOKBACK && lastEnd[0] !== end[0] ? [lastEnd] : []),
    system.length > 0 ? [SYSTEM, system.length - 1] : [TOOLS, lastTool],
  ];
  return places.filter(([, item]) => item >= 0);
}

const byPlace = ({ place: a }: Spot, { place: b }: Spot): number =>
  a[0] - b[0] || a[1] - b[1] || (a[2] ?? Number.MAX_SAFE_INTEGER) - (b[2] ?? Number.MAX_SAFE_INTEGER);

function marked<T extends Markable>(items: readonly T[], at: number, inner: number | undefined, marker?: Marker): T[] {
  return items.map((item, index) => {
    if (index !== at) return item;
    if (inner === undefined || !Array.isArray(item.content)) return { ...item, cache_control: marker };
    return { ...item, content: marked(item.content, inner, undefined, marker) };
  });
}

function setMarker(prompt: Prompt, [section, at, inner]: Spot['place'], marker: Marker | undefined): Prompt {
  if (section === TOOLS) return { ...prompt, tools: marked(prompt.tools, at, inner, marker) };
  if (section === SYSTEM) return { ...prompt, system: marked(prompt.system, at, inner, marker) };
  const message = prompt.messages[section];
  if (!message) return prompt;
  return {
    ...prompt,
    messages: prompt.messages.with(section, { ...message, content: marked(message.content, at, inner, marker) }),
  };
}

/**
 * Adds the loop's markers to copies, within the limit that the host's own markers share. Markers go on blocks, since
 * the top-level form is rejected on older Bedrock models. `topLevel` is the host's use of that form. No later
 * request will repeat more than the first `worthCaching` messages.
 */
export function withCacheMarkers(
  prompt: Prompt,
  ttl: CacheTtl | false,
  topLevel: Marker | null | undefined,
  worthCaching: number,
): Prompt {
  const room = MOST_MARKERS - (topLevel ? 1 : 0);
  const given = hostSpots(prompt);
  const host = given.filter(({ place }) => takesMarker(prompt, place));
  // Markers in prompts and results pile up as the history grows, and the oldest are worth least.
  const surplus = host.filter(({ place }) => place[0] >= 0).slice(0, Math.max(0, host.length - room));
  const kept = host.filter((spot) => !surplus.includes(spot));
  const marker: Marker = ttl === '1h' ? { type: 'ephemeral', ttl } : { type: 'ephemeral' };
  const own = (ttl ? wantedPlaces(prompt, Boolean(topLevel), worthCaching) : [])
    .map((place) => ({ place, marker }))
    .filter((spot) => !kept.some((other) => byPlace(spot, other) === 0))
    .slice(0, Math.max(0, room - kept.length));
  const spots = [...kept, ...own].sort(byPlace);
  // The API wants every one-hour marker before any five-minute one.
  const lastLong = topLevel?.ttl === '1h' ? spots.length : spots.findLastIndex((spot) => spot.marker.ttl === '1h');
  const dropped = given.filter((spot) => !kept.includes(spot));
  let result = dropped.reduce((sofar, { place }) => setMarker(sofar, place, undefined), prompt);
  for (const [at, spot] of spots.entries()) {
    if (at < lastLong) result = setMarker(result, spot.place, { ...spot.marker, ttl: '1h' });
    else if (own.includes(spot)) result = setMarker(result, spot.place, spot.marker);
  }
  return result;
}
