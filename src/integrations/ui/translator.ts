import type { BetaRawMessageStreamEvent } from '@anthropic-ai/sdk/resources/beta';
import type { AgentEvent, ApprovalRequest, Block, ResultEvent, UserEvent } from '../../index.ts';
import { isBackgroundResult, withoutEditNote } from '../../integration.ts';
import { deltaText, itemFor, outputOf, readResult, shownProgress, sourcesOf } from './blocks.ts';
import { type ErrorTextOptions, toolErrorText } from './error-text.ts';
import {
  answerChunks,
  type Call,
  chunksOf,
  closingChunk,
  deltaChunk,
  isSettled,
  outcomeChunks,
  type Prose,
  requestChunks,
} from './items.ts';
import { promptParts } from './prompt-parts.ts';
import type { Chunk, Outcome } from './protocol.ts';
import { type Asked, Requests } from './requests.ts';
import { Steps } from './steps.ts';

/** Prose shows once it has text: the API can leave it empty, and then no `assistant` event follows. */
const isShown = (item: Prose | Call): boolean => item.kind === 'call' || item.text !== '';

const isStartOf = (whole: Prose | Call, live: Prose | Call): boolean =>
  whole.kind === 'call'
    ? live.kind === 'call' && live.fields.toolCallId === whole.fields.toolCallId
    : live.kind === whole.kind && isShown(live) && whole.text.startsWith(live.text);

const RUNNING: Outcome = { output: 'Running in the background.', preliminary: true };

/** Turns what an agent does into the parts of one assistant message. */
export class Translator {
  readonly steps: Steps;
  readonly requests = new Requests();
  readonly #send: (chunks: Chunk[]) => void;
  readonly #options: ErrorTextOptions;
  /** The blocks that are being streamed, by index. Only an `assistant` event makes one last. */
  readonly #live = new Map<number, Prose | Call>();
  readonly #calls = new Map<string, Call>();
  /** The journal and the live events can both have a move or the output. */
  readonly #moves: string[] = [];
  #hasOutput = false;
  #proseCount = 0;

  constructor(send: (chunks: Chunk[]) => void, options: ErrorTextOptions) {
    this.steps = new Steps(send);
    this.#send = send;
    this.#options = options;
  }

  hasCall(toolUseId: string): boolean {
    return this.#calls.has(toolUseId);
  }

  take(event: AgentEvent): void {
    switch (event.type) {
      case 'stream_event':
        return this.#takeLive(event.event);
      case 'assistant':
        return this.addBlock(event.uuid, event.message.content[0]);
      case 'user':
        return this.#takeUser(event);
      case 'progress': {
        const output = shownProgress(event.data);
        if (output !== undefined) this.#setOutcome(event.toolUseId, () => ({ output, preliminary: true }));
        return;
      }
      case 'approval_request':
        return this.#ask('approval', event);
      case 'approval_resolved':
        return this.#answer(event.toolUseId, event.outcome === 'approved', event.input);
      case 'tool_request':
        return this.#ask('output', event);
      case 'tool_request_resolved':
        return this.#respond(event.toolUseId, event.outcome === 'answered');
      case 'late_outcome': {
        const { toolUseId, content, isError } = event;
        return this.addLateResult({ type: 'tool_result', tool_use_id: toolUseId, content, is_error: isError });
      }
      case 'playbook_move':
        return this.#addMove(event);
      case 'tombstone':
        return this.#bury(event.message.uuid, event.message.message.content[0]);
      case 'stream_request_start':
      case 'reply':
      case 'retry':
      case 'fallback':
        return this.endReply();
      case 'result':
        return this.#takeResult(event);
    }
  }

  endReply(): void {
    for (const item of this.#live.values()) this.steps.retract(item);
    this.#live.clear();
    this.steps.applyRetractions();
    this.steps.endReply();
  }

  addBlock(uuid: string, block: Block): void {
    if ('tool_use_id' in block) return this.addResult(block);
    const whole = itemFor(block, String(this.#proseCount++));
    if (!whole || !isShown(whole)) return;
    const [index = -1, live] = [...this.#live].find(([, item]) => isStartOf(whole, item)) ?? [];
    this.#live.delete(index);
    const item = live ?? whole;
    if (live && whole.text.length > live.text.length) this.#extend(live, whole.text.slice(live.text.length));
    Object.assign(item, { uuid, text: whole.text });
    if (item.kind === 'call' && 'input' in block) {
      item.input = block.input;
      this.#calls.set(item.fields.toolCallId, item);
      this.requests.forget(item.fields.toolCallId);
    }
    if (live) this.#send([closingChunk(item)]);
    else this.steps.addToReply(item);
    for (const part of sourcesOf(block, uuid)) this.steps.add({ kind: 'whole', uuid, part });
  }

  addResult(block: Block): void {
    if (!('tool_use_id' in block)) return;
    // A stored session has no record of a withdrawn request but the result that follows it.
    for (const { kind, toolUseId } of this.requests.of(block.tool_use_id)) {
      if (kind === 'approval') this.#answer(toolUseId, false);
      else this.#respond(toolUseId, false);
    }
    if (isBackgroundResult(block)) return this.#setOutcome(block.tool_use_id, ({ outcome = RUNNING }) => outcome);
    const result = readResult(this.#calls.get(block.tool_use_id)?.wasEdited ? withoutEditNote(block) : block);
    this.#setOutcome(block.tool_use_id, ({ name }) =>
      'error' in result ? { errorText: toolErrorText(this.#options, name, result.error) } : result,
    );
  }

  /** It takes the place of what the call showed. */
  addLateResult(block: Block & { type: 'tool_result' }): void {
    Object.assign(this.#calls.get(block.tool_use_id) ?? {}, { outcome: undefined, mayDiffer: true });
    this.addResult(block);
  }

  /** Shows `outcome` for a call that has none yet. With `undefined`, it takes that back. */
  presume(toolUseId: string, outcome: Outcome | undefined): void {
    Object.assign(this.#calls.get(toolUseId) ?? {}, { outcome });
  }

  #takeResult(event: ResultEvent): void {
    this.endReply();
    if (event.output === undefined || this.#hasOutput) return;
    this.#hasOutput = true;
    this.steps.add({ kind: 'whole', part: { type: 'data-output', id: 'output', data: outputOf(event) } });
  }

  #addMove({ from, to, cause, event, toolUseId }: AgentEvent & { type: 'playbook_move' }): void {
    const data = { from, to, cause, ...(event !== undefined && { event }) };
    const key = JSON.stringify([data, toolUseId]);
    if (toolUseId === undefined ? this.#moves.at(-1) === key : this.#moves.includes(key)) return;
    this.steps.add({ kind: 'whole', part: { type: 'data-playbook', id: `move-${this.#moves.push(key)}`, data } });
  }

  #takeUser({ uuid: id, runId, synthetic, message: { content } }: UserEvent): void {
    if (content[0]?.type === 'tool_result') return this.addResult(content[0]);
    if (synthetic || id === runId) return;
    this.steps.add({ kind: 'whole', part: { type: 'steering-message', id, parts: promptParts(content) } });
  }

  /** A sub-agent's call is no part of this reply, so its request brings a part of its own. */
  #ask(kind: Asked['kind'], request: Omit<ApprovalRequest, 'kind'>): void {
    const { toolUseId, name, input, message, parentToolUseId, assignee } = request;
    const isAssigned = assignee !== undefined;
    if (!this.requests.add({ kind, toolUseId, callId: parentToolUseId ?? toolUseId, isAssigned })) return;
    const fields = { toolCallId: toolUseId, ...(parentToolUseId && { toolMetadata: { parentToolUseId } }) };
    const known = this.#calls.get(toolUseId);
    const call: Call = known ?? { kind: 'call', uuid: toolUseId, name, input, fields, text: '' };
    const asksVisitor = kind === 'approval' && !isAssigned;
    if (asksVisitor) call.approval = { id: toolUseId, ...(message && { requestReason: message }) };
    if (kind === 'output') call.mayDiffer = true;
    const hadOutcome = call.outcome !== undefined;
    call.outcome = undefined;
    this.#calls.set(toolUseId, call);
    if (known) this.#send(hadOutcome ? chunksOf(call) : asksVisitor ? requestChunks(call) : []);
    else this.steps.add(call);
  }

  #answer(toolUseId: string, approved: boolean, input?: unknown): void {
    const call = this.#calls.get(toolUseId);
    if (!call || !this.requests.close('approval', toolUseId)) return;
    // The visitor has not seen a request that was for someone else, and never sees its message.
    const request = call.approval ? [] : requestChunks(Object.assign(call, { approval: { id: toolUseId } }));
    call.approved = approved;
    // The result of a sub-agent's call goes to the sub-agent, so its part would stay open for ever.
    if (approved && call.fields.toolMetadata) call.outcome = { output: { approved } };
    if (input === undefined) return this.#send([...request, ...answerChunks(call), ...outcomeChunks(call)]);
    this.#send(chunksOf(Object.assign(call, { input, wasEdited: true })));
  }

  #respond(toolUseId: string, answered: boolean): void {
    const isOfSubAgent = this.#calls.get(toolUseId)?.fields.toolMetadata !== undefined;
    if (!this.requests.close('output', toolUseId) || !isOfSubAgent) return;
    this.#setOutcome(toolUseId, () => (answered ? { output: { answered } } : { errorText: 'It was not answered.' }));
  }

  #setOutcome(toolUseId: string, outcomeOf: (call: Call) => Outcome): void {
    const call = this.#calls.get(toolUseId);
    if (!call || isSettled(call)) return;
    if (this.requests.find('approval', toolUseId)?.state === 'open') return;
    call.outcome = outcomeOf(call);
    this.#send(outcomeChunks(call));
  }

  #bury(uuid: string, block: Block | undefined): void {
    this.steps.retract(uuid);
    if (block && 'id' in block) this.#calls.delete(block.id);
    // A server call of an earlier reply outlives the attempt that answered it, and the next attempt answers it again.
    const answered =
      block && block.type !== 'tool_result' && 'tool_use_id' in block && this.#calls.get(block.tool_use_id);
    if (answered) answered.outcome = undefined;
  }

  #takeLive(event: BetaRawMessageStreamEvent): void {
    if (!('index' in event)) return;
    const live = this.#live.get(event.index);
    if (event.type === 'content_block_delta') return live && this.#extend(live, deltaText(event.delta, live));
    if (live && (event.type === 'content_block_start' || event.incomplete)) {
      this.steps.retract(live);
      this.#live.delete(event.index);
    }
    if (event.type === 'content_block_stop') {
      if (live && !isShown(live)) this.#live.delete(event.index);
      return;
    }
    const item = itemFor(event.content_block, String(this.#proseCount++));
    if (item) this.#live.set(event.index, item);
    if (item && isShown(item)) this.steps.addToReply(item);
  }

  #extend(item: Prose | Call, text: string): void {
    if (!text) return;
    const wasShown = isShown(item);
    item.text += text;
    if (wasShown) this.#send([deltaChunk(item, text)]);
    else this.steps.addToReply(item);
  }
}
