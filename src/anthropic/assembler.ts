import type { BetaMessage, BetaRawContentBlockDelta } from '@anthropic-ai/sdk/resources/beta';
import type { ApiUsage } from '../../machines/contract/events.ts';
import { isTooDeep } from '../../machines/messages/depth.ts';
import {
  type Block,
  isRecord,
  serverResultId,
  type StreamEvent,
  wellFormed,
} from '../../machines/messages/messages.ts';
import { NOT_AN_OBJECT } from '../../machines/messages/stand-ins.ts';
import { promptTokensOf } from '../../machines/messages/usage.ts';
import type { Draft, ReplyEnd } from '../../machines/turn/contract.ts';
import { parseExactly, TOO_DEEP_INPUT, withoutDoubtfulNumbers } from './exact-input.ts';

/** The stream broke the protocol in a way that leaves the reply in doubt. */
export class MalformedReply extends Error {
  constructor(how: string) {
    super(`The reply is broken: ${how}.`);
  }
}

type Fields = Record<string, unknown>;

interface Part {
  index: number;
  fields: Fields;
  json: string;
  closed: boolean;
}

const PLAIN_STOPS: unknown[] = ['end_turn', 'tool_use', 'stop_sequence'];

const isBlock = (value: unknown): value is Block & Fields => isRecord(value) && typeof value.type === 'string';

const withoutNulls = (fields: object | undefined): Fields =>
  Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value != null));

function append(fields: Fields, key: string, more: unknown): void {
  if (typeof more !== 'string') throw new MalformedReply(`a delta's "${key}" is not text`);
  fields[key] = (typeof fields[key] === 'string' ? fields[key] : '') + more;
}

function applyDelta(part: Part, delta: BetaRawContentBlockDelta): void {
  const { fields } = part;
  switch (delta.type) {
    case 'text_delta':
      return fields.type === 'text' ? append(fields, 'text', delta.text) : undefined;
    case 'input_json_delta':
      part.json += delta.partial_json ?? '';
      return;
    case 'thinking_delta':
      return fields.type === 'thinking' ? append(fields, 'thinking', delta.thinking) : undefined;
    case 'signature_delta':
      fields.signature = delta.signature;
      return;
    case 'citations_delta':
      fields.citations = [...(Array.isArray(fields.citations) ? fields.citations : []), delta.citation];
      return;
    case 'compaction_delta':
      fields.content = delta.content;
      if ('encrypted_content' in delta) fields.encrypted_content = delta.encrypted_content;
      return;
    default:
      return applyUnknownDelta(fields, delta);
  }
}

/** Deltas are named after their block, so one for a newer block type extends the text fields that the two share. */
function applyUnknownDelta(fields: Fields, delta: Fields): void {
  if (delta.type !== `${String(fields.type)}_delta`) return;
  for (const [key, more] of Object.entries(delta)) {
    if (key !== 'type' && typeof fields[key] === 'string' && typeof more === 'string') append(fields, key, more);
  }
}

/** Strict on purpose: a lenient parser would turn half an input into a call that looks whole. */
function parseInput(json: string, isOurs: boolean): unknown {
  try {
    return isOurs ? parseExactly(json) : JSON.parse(json);
  } catch {
    return undefined;
  }
}

function inputOf(fields: Fields, json: string): unknown {
  // A server's call has run already, on the numbers that the model wrote.
  const isOurs = fields.type === 'tool_use';
  const isStreamed = /\S/.test(json);
  const input = isStreamed ? parseInput(json, isOurs) : (fields.input ?? {});
  if (isTooDeep(input)) return TOO_DEEP_INPUT;
  return isOurs && !isStreamed ? withoutDoubtfulNumbers(input) : input;
}

/** An empty block says nothing. Thinking that has text is kept with no signature too, since gateways want theirs back. */
function finish(fields: unknown, json = ''): Block[] {
  if (!isBlock(fields)) throw new MalformedReply('a content block has no type');
  if ((fields.type === 'text' && !fields.text) || (fields.type === 'thinking' && !fields.signature && !fields.thinking))
    return [];
  if (fields.type === 'tool_use' && !(typeof fields.name === 'string' && fields.name))
    throw new MalformedReply('a call has no name');
  if (!fields.type.endsWith('tool_use') && !('input' in fields)) return [wellFormed(fields)];
  const input = inputOf(fields, json);
  const standIn = fields.type === 'tool_use' ? { input: NOT_AN_OBJECT } : {};
  return [wellFormed({ ...fields, input: isRecord(input) ? input : standIn })];
}

/** Builds one reply from its events, and never changes an event. */
export class Assembler {
  #message: Partial<BetaMessage> | undefined;
  #usage: ApiUsage = {};
  #model = '';
  /** Blocks that are open, or that closed before an earlier one did. */
  #parts: Part[] = [];
  /** An index below this one would begin a block again, which is how a replay or a second generation shows. */
  #nextIndex = 0;
  #hasStreamedBlocks = false;
  #ended = false;
  #stopped = false;
  #droppedLastBlock = false;
  #serverResults = 0;
  /** The size of the prompt, as a reply that streams tells it before any server call. */
  #firstPromptTokens = 0;
  readonly #handovers: NonNullable<ReplyEnd['handovers']> = [];

  get draft(): Draft {
    const text = this.#parts[0]?.fields.text;
    return {
      id: this.#message?.id ?? '',
      model: this.#model,
      usage: this.#usage,
      text: typeof text === 'string' ? text : '',
    };
  }

  /** Set once the reply is whole: it has its stop reason, and every block is closed. */
  get end(): ReplyEnd | undefined {
    const { stop_reason: stopReason, stop_details: details, container } = this.#message ?? {};
    if (!stopReason || !this.#ended || this.#parts.length > 0) return undefined;
    return {
      model: this.#model,
      stopReason,
      usage: this.#usage,
      stopDetails: details?.type === 'refusal' ? details : undefined,
      container: container?.id
        ? { id: container.id, ...(container.expires_at && { expires_at: container.expires_at }) }
        : undefined,
      droppedLastBlock: this.#droppedLastBlock,
      innerPromptTokens: this.#innerPromptTokens(),
      handovers: this.#handovers,
    };
  }

  /** `message_stop` has come, and nothing after it counts. */
  get stopped(): boolean {
    return this.#stopped;
  }

  /** Returns the blocks that `event` finishes, if any. */
  take(event: StreamEvent): Block[] | undefined {
    switch (event.type) {
      case 'content_block_delta':
        applyDelta(this.#openPart(event.index), event.delta);
        return undefined;
      case 'message_start':
        return this.#start(event.message);
      case 'content_block_start':
        this.#open(event.index, event.content_block);
        return undefined;
      case 'content_block_stop':
        return this.#close(event.index, event.incomplete === true);
      case 'message_delta':
        this.#update(event);
        return undefined;
      case 'message_stop':
        this.#ended = this.#stopped = true;
        return undefined;
      default:
        return undefined;
    }
  }

  /** A `message_start` can hold the whole reply, stop reason included. */
  noteEndOfBody(): void {
    this.#ended ||= this.#nextIndex > 0 && !this.#hasStreamedBlocks;
  }

  #update({ delta, usage }: Extract<StreamEvent, { type: 'message_delta' }>): void {
    const before = this.#started();
    // A gateway may add a stop reason of its own, which must not hide that the reply was cut or refused.
    const standsAlready = this.#ended && !PLAIN_STOPS.includes(before.stop_reason);
    this.#message = standsAlready
      ? { ...withoutNulls(delta), ...withoutNulls(before) }
      : { ...before, ...withoutNulls(delta) };
    this.#usage = { ...this.#usage, ...withoutNulls(usage) };
    this.#ended ||= Boolean(delta?.stop_reason);
  }

  /** The model is asked again after each server result, or after several that came together. */
  #innerPromptTokens(): number | undefined {
    if (this.#serverResults === 0) return undefined;
    return Math.max(this.#firstPromptTokens, Math.ceil(promptTokensOf(this.#usage) / (this.#serverResults + 1)));
  }

  #noteForUsage(block: Block): void {
    if (serverResultId(block)) this.#serverResults++;
    if (block.type !== 'fallback') return;
    const category = isRecord(block.trigger) ? block.trigger.category : undefined;
    this.#handovers.push({ from: block.from?.model, category: typeof category === 'string' ? category : null });
  }

  #started(): Partial<BetaMessage> {
    if (!this.#message) throw new MalformedReply('it did not begin with message_start');
    return this.#message;
  }

  #start(message: BetaMessage): Block[] {
    if (!isRecord(message)) throw new MalformedReply('message_start holds no message');
    if (this.#nextIndex > 0 || this.#hasStreamedBlocks)
      throw new MalformedReply('a second reply began inside the first');
    const content = message.content ?? [];
    this.#message = message;
    this.#model = content.findLast((block) => block.type === 'fallback')?.to.model ?? message.model ?? '';
    this.#usage = message.usage ?? {};
    this.#droppedLastBlock = Boolean(message.incomplete_content?.length);
    const blocks = content.flatMap((block) => finish(block));
    for (const block of blocks) this.#noteForUsage(block);
    if (blocks.length === 0) this.#firstPromptTokens = promptTokensOf(this.#usage);
    this.#nextIndex = blocks.length;
    return blocks;
  }

  #open(index: number, block: object): void {
    this.#started();
    if (!isBlock(block)) throw new MalformedReply('a content block has no type');
    if (index < this.#nextIndex) throw new MalformedReply(`block ${index} began twice`);
    if (block.type === 'fallback') this.#model = block.to.model;
    this.#noteForUsage(block);
    this.#parts.push({ index, fields: { ...block }, json: '', closed: false });
    this.#nextIndex = index + 1;
    this.#hasStreamedBlocks = true;
    this.#droppedLastBlock = false;
  }

  #openPart(index: number): Part {
    const part = this.#parts.find((candidate) => candidate.index === index);
    if (!part || part.closed) throw new MalformedReply(`a delta came for block ${index}, which is not open`);
    return part;
  }

  #close(index: number, incomplete: boolean): Block[] {
    const part = this.#parts.find((candidate) => candidate.index === index);
    if (!part) return [];
    part.closed = true;
    if (incomplete) {
      this.#parts = this.#parts.filter((other) => other !== part);
      this.#nextIndex = index;
    }
    this.#droppedLastBlock = incomplete;
    const firstOpen = this.#parts.findIndex(({ closed }) => !closed);
    const done = this.#parts.splice(0, firstOpen < 0 ? this.#parts.length : firstOpen);
    return done.flatMap(({ fields, json }) => finish(fields, json));
  }
}
