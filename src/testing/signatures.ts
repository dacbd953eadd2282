import { fingerprint, mix } from './fingerprint.ts';
import { isRecord } from '../integration.ts';
import { blocksOf, isThinking, type ModelRequest, type WireBlock } from './request.ts';

/** Where a thinking block stands. A signature spells this out, so any process can verify it. */
export interface ThinkingPlace {
  /** System, tools and the turns before this one, without their thinking. */
  prefix: number;
  /** The signature of the thinking block before it, hashed. A gap in this chain is a removal from the middle. */
  previous: number;
  /** How many thinking blocks come before it. It may fall, but a rise means that removed thinking came back. */
  count: number;
}

export function sign(thinking: unknown, { prefix, previous, count }: ThinkingPlace): string {
  return ['sig', prefix, previous, count, fingerprint([thinking, prefix, previous, count])].join('_');
}

export const placeAfter = (place: ThinkingPlace, signature: unknown): ThinkingPlace => ({
  prefix: place.prefix,
  previous: fingerprint(signature),
  count: place.count + 1,
});

/** The API's own signatures are opaque, as is one that a script gives. Only a missing one is known to be wrong. */
const isForeign = (signature: unknown): boolean =>
  typeof signature === 'string' && signature !== '' && !/^sig_\d+_/.test(signature);

function signedPlace(block: WireBlock): ThinkingPlace | undefined {
  const [, prefix = 0, previous = 0, count = 0] = String(block.signature).split('_').map(Number);
  const place = { prefix, previous, count };
  return sign(block.thinking, place) === block.signature ? place : undefined;
}

/** Visits each thinking block of the request, and gives the place of the first one in the reply to it. */
export function walkThinking(
  request: ModelRequest,
  visit?: (block: WireBlock, place: ThinkingPlace, path: string) => void,
): ThinkingPlace {
  let hash = fingerprint([blocksOf(request.system), (request.tools ?? []).filter((tool) => !tool.defer_loading)]);
  let place = { prefix: hash, previous: 0, count: 0 };
  for (const [m, { role, content }] of request.messages.entries()) {
    const speaker = fingerprint(role);
    for (const [b, block] of blocksOf(content).entries()) {
      if (!isThinking(block)) hash = mix(mix(hash, speaker), fingerprint(block));
      if (block.type !== 'thinking') continue;
      visit?.(block, place, `messages.${m}.content.${b}`);
      place = placeAfter(place, block.signature);
    }
    if (role !== 'assistant') place = { ...place, prefix: hash };
  }
  return place;
}

const holds = (request: ModelRequest, type: string): boolean =>
  request.messages.some(({ content }) => Array.isArray(content) && content.some((block) => block.type === type));

/** Thinking stays valid across a server-side compaction, whose original prefix the request no longer shows. */
function bindingApplies(request: ModelRequest): boolean {
  const binding = isRecord(request.thinking) ? request.thinking.block_binding : undefined;
  return !(isRecord(binding) && binding.prefix_mismatch_behavior === 'drop_block') && !holds(request, 'compaction');
}

export function brokenSignature(request: ModelRequest): string | undefined {
  if (!holds(request, 'thinking')) return undefined;
  const bound = bindingApplies(request);
  let problem: string | undefined;
  walkThinking(request, (block, now, path) => {
    if (isForeign(block.signature)) return;
    const then = signedPlace(block);
    if (!then) problem ??= `${path}: Invalid \`signature\` in \`thinking\` block`;
    else if (bound && !stillFits(then, now))
      problem ??= `${path}: this \`thinking\` block is bound to a different conversation: the system prompt, the tools or an earlier message changed`;
  });
  return problem;
}

const stillFits = (then: ThinkingPlace, now: ThinkingPlace): boolean =>
  then.prefix === now.prefix && now.count <= then.count && (now.count === 0 || now.previous === then.previous);
