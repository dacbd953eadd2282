import { ExpectedCall } from './call.ts';
import { blockLine } from './lines.ts';
import { told } from './texts.ts';

const RETRIED = ['broken_stream', 'timeout', 'unavailable', 'overloaded'];

const VOID_STOPS = {
  refusal: 'refusal',
  schema_enforcement_failed: 'unexpected_stop',
  model_context_window_exceeded: 'prompt_too_long',
};

const STOPS_THAT_RUN_CALLS = ['tool_use', 'end_turn', 'max_tokens', 'pause_turn'];

const textOf = (lines) => lines.map((line) => /^text (.*)/.exec(line)?.[1] ?? '').join('');

export const failureOf = (error) => error.failure ?? { kind: 'internal' };

/** What must happen in one turn: a request, its retries, and the calls of the reply that counts. */
export class ExpectedTurn {
  #session;
  #settings;
  #onContent;
  waits = {};
  /** The announced blocks that still count, as lines. */
  blocks: string[] = [];
  calls: ExpectedCall[] = [];
  earlierReads = {};
  retries = 0;
  shortages = 0;

  constructor(session, settings, { models, purpose, onContent }) {
    this.#onContent = onContent;
    this.#session = session;
    this.#settings = settings;
    this.models = models;
    this.purpose = purpose;
    this.isFirst = purpose !== 'summary' && !session.hasReply;
    this.readsCache = purpose === 'summary';
    if (session.round.length === 0) {
      this.#start();
      return;
    }
    this.reply = { stopReason: 'tool_use', text: '', answer: '' };
    this.replyIsStored = true;
    this.calls = session.round.filter(({ isAnnounced }) => !isAnnounced).map((record) => this.#newCall(record));
    for (const call of this.calls) if (!call.record.result) call.begin();
  }

  #newCall(record) {
    return new ExpectedCall(this.#session, this.#settings, record);
  }

  get openCalls() {
    return this.calls.filter(({ isOpen }) => isOpen);
  }

  get isOver() {
    return Object.keys(this.waits).length === 0 && this.openCalls.length === 0;
  }

  get phase() {
    if (this.isAborting) return 'aborting';
    if (!this.reply) return this.activity;
    const stages = this.openCalls.map(({ stage }) => stage);
    const onlyWaits = stages.includes('asking') && stages.every((stage) => stage === 'asking' || stage === 'queued');
    return onlyWaits && this.#session.background.length === 0 ? 'awaitingApproval' : 'toolExecuting';
  }

  /** Nothing of a summary or a probe is shown but why it takes long. */
  #show(line) {
    if (this.purpose === 'reply') this.#session.emit(line);
  }

  #start() {
    const [model, spare] = this.models;
    if (!this.#settings.crowded.includes(model) || this.#session.spent.requestsLeft === 0) return this.#request(true);
    this.activity = 'waitingForCapacity';
    this.failure = undefined;
    this.#session.emit(`waits for ${model}: cache_write`);
    const go = ({ spendsRequests }) => {
      if (spendsRequests) this.#session.spent.requestsLeft = 0;
      this.#request(true);
    };
    const giveUp = () => {
      this.waits = {};
      this.failure = { kind: 'unavailable' };
      if (spare) this.#fallBack('unavailable');
    };
    this.waits = {
      awaitCapacity: [model, go],
      'after capacityWait': [spare ? 60_000 : this.#settings.maxCapacityWaitMs, giveUp],
    };
  }

  #fallBack(kind) {
    this.#session.emit(`fallback model ${this.models[0]} ${this.models[1]} ${kind}`);
    this.models = this.models.slice(1);
    this.shortages = 0;
    this.readsCache = false;
    this.#pause('modelFallback', 'after nextTick', 0);
  }

  #request(streamed) {
    if (this.#session.spent.requestsLeft === 0) {
      this.waits = {};
      this.failure = { kind: 'over_requests' };
      return;
    }
    this.#session.spent.requestsLeft -= 1;
    this.activity = streamed ? 'streaming' : 'streamingFallback';
    this.failure = undefined;
    this.#show(`request ${this.models[0]} ${streamed}`);
    this.waits = {
      model: [
        `${this.purpose} ${this.models[0]} ${streamed} ${this.isFirst || this.readsCache}`,
        (answer) => this.#hear(answer),
      ],
    };
  }

  #hear({ send, error }) {
    if (send?.type === 'model.live') {
      this.unfinished = { text: send.draft.text, tokens: send.draft.usage.output_tokens };
      if (send.events[0].type === 'content_block_delta') this.#noteContent();
      return this.#show(`live ${send.events[0].type}`);
    }
    if (send?.type === 'model.cacheLost') return this.#session.emit(`cache of ${this.models[0]} lost: ${send.cause}`);
    if (!send) return this.#discard(error ? failureOf(error) : { kind: 'unavailable' });
    if (send.type === 'model.failed') return this.#discard({ ...send.failure, isContested: send.isContested });
    if (send.type === 'model.block') return this.#takeBlock(send.block);
    this.unfinished = { tokens: send.usage.output_tokens };
    if (send.stopReason in VOID_STOPS) this.#discard({ kind: VOID_STOPS[send.stopReason] });
    else if (
      this.readsCache &&
      (send.stopReason === 'pause_turn' || this.blocks.some((it) => it.startsWith('call ')))
    ) {
      this.readsCache = false;
      this.#discard({ kind: 'unavailable' });
    } else this.#accept(send.stopReason);
  }

  /** Only content, or a whole reply, shows that the API took the request. */
  #noteContent() {
    this.mustBeCut = this.purpose === 'probe';
    this.#onContent?.();
  }

  #announce(line) {
    this.#noteContent();
    this.blocks.push(line);
    this.#show(`assistant ${line}`);
  }

  #takeBlock(block) {
    if (this.unfinished) this.unfinished.text = '';
    if (block.type === 'fallback') {
      this.#dropThinking(0);
      this.#retract(this.calls, told.discarded);
    }
    this.#announce(blockLine(block));
    if (block.type !== 'tool_use' || this.purpose !== 'reply') return;
    const call = this.#newCall({ name: block.name, id: block.id });
    if (this.calls.some(({ cancels }) => cancels)) call.end(told.neverStarted('sibling'));
    else call.begin();
    this.calls.push(call);
  }

  #dropThinking(from) {
    for (const line of this.blocks.slice(from)) if (line === 'thinking') this.#show('tombstone assistant thinking');
    this.blocks = this.blocks.filter((line, at) => at < from || line !== 'thinking');
  }

  #retract(calls, why) {
    for (const call of calls) {
      if (call.isOpen) call.end(why);
      call.isRetracted = true;
      this.blocks = this.blocks.filter((line) => line !== `call ${call.name}`);
    }
  }

  #charge() {
    if (this.unfinished) this.#session.spend(this.models[0], this.unfinished.tokens);
    this.unfinished = undefined;
  }

  #keep(stopReason) {
    this.#charge();
    this.#dropThinking(this.blocks.findLastIndex((line) => line !== 'thinking') + 1);
    if (stopReason === 'aborted' && this.blocks.length === 0) return;
    const lastCall = this.blocks.findLastIndex((line) => line.startsWith('call '));
    this.reply = { stopReason, text: textOf(this.blocks), answer: textOf(this.blocks.slice(lastCall + 1)) };
    const isBare = stopReason === 'end_turn' && this.blocks.every((line) => line === 'fallback');
    Object.assign(this.reply, { isBare, lacksItsCall: stopReason === 'tool_use' && lastCall < 0 });
    const records = this.calls.filter(({ isRetracted }) => !isRetracted).map(({ record }) => record);
    if (this.purpose === 'reply') this.#session.addReply(stopReason, this.blocks, records, this.reply.text);
  }

  #accept(stopReason) {
    const cut = this.calls.find(({ name }) => stopReason === 'max_tokens' && this.blocks.at(-1) === `call ${name}`);
    this.#retract(STOPS_THAT_RUN_CALLS.includes(stopReason) ? [cut].filter(Boolean) : this.calls, told.cut);
    const waitsForStore = (this.#settings.hasStore || this.#settings.hasPolicy) && this.openCalls.length > 0;
    this.replyIsStored = !waitsForStore;
    this.#keep(stopReason);
    this.reply.cutCall = cut?.name;
    this.#noteContent();
    this.#show(`reply ${stopReason}`);
    const next = ({ error }) => {
      this.waits = {};
      if (error) this.failure = failureOf(error);
      if (error) this.abort('failure');
      else this.replyIsStored = true;
    };
    this.waits = waitsForStore ? { flushJournal: ['', next] } : {};
  }

  abort(cause) {
    if (this.isAborting) return;
    this.isAborting = true;
    this.waits = {};
    const wasWhole = this.reply !== undefined;
    this.hadOpenCalls = wasWhole && this.openCalls.length > 0;
    if (!wasWhole) {
      if (this.unfinished?.text) this.#announce(`text ${this.unfinished.text}`);
      this.#keep('aborted');
    }
    for (const call of this.calls) call.cancel(cause, wasWhole);
  }

  #onlyReadsUpTo(call) {
    const upTo = this.calls.slice(0, this.calls.indexOf(call) + 1);
    return upTo.every(({ tool, isChecked }) => isChecked && tool.effect === 'read');
  }

  #discard(failure) {
    this.#charge();
    for (const call of this.calls) {
      if (call.ownResult && this.#onlyReadsUpTo(call)) this.earlierReads[call.name] = call.ownResult;
      if (call.isOpen) call.end(told.discarded);
      if (!call.record.isAnnounced) this.#session.announceResult(call.record);
    }
    for (const line of this.blocks) this.#show(`tombstone assistant ${line}`);
    for (const { record } of this.calls) this.#show(`tombstone ${record.result}`);
    this.blocks = [];
    this.calls = [];
    this.waits = {};
    this.#recover(failure);
  }

  #recover({ kind, status, retryAfterMs = 0, serverMayHaveWritten, isContested }) {
    const settings = this.#settings;
    this.failure = { kind: serverMayHaveWritten && !settings.retryServerWrites ? 'outcome_unknown' : kind, status };
    this.shortages = kind === 'overloaded' || status === 503 || status === 429 ? this.shortages + 1 : 0;
    if (!RETRIED.includes(this.failure.kind) || (kind === 'overloaded' && settings.background)) return;
    if (this.#session.spent.usd >= settings.maxCostUsd) {
      this.failure = { kind: 'over_budget' };
      return;
    }
    const isExhausted = this.retries >= settings.maxRetries;
    const waitIsTooLong = retryAfterMs > 60_000;
    if (this.models.length > 1 && (waitIsTooLong || this.shortages >= (isExhausted ? 1 : status === 429 ? 5 : 3)))
      return this.#fallBack(kind);
    if (isContested && this.shortages <= 10) return this.#start();
    if (isExhausted || waitIsTooLong) return;
    this.retries += 1;
    if (kind === 'broken_stream' && settings.streamingFallback && this.#session.spent.requestsLeft > 0) {
      this.#session.emit(`fallback streaming ${this.models[0]} ${this.models[0]} ${kind}`);
      return this.#request(false);
    }
    const ms = Math.max(
      retryAfterMs,
      Math.min(settings.retryDelayMs * 2 ** (this.retries - 1), settings.maxRetryDelayMs),
    );
    this.#session.emit(`retry ${this.retries} ${ms} ${kind}`);
    this.#pause('backingOff', 'after backoff', ms);
  }

  #pause(activity, timer, ms) {
    this.activity = activity;
    this.waits = { [timer]: [ms, () => this.#start()] };
  }

  /** Draws the consequences of a move: cancelled siblings, results whose turn has come, and calls that may start. */
  advance() {
    if (this.mustBeCut) this.abort('failure');
    do {
      for (const call of this.calls) {
        if (!call.cancels || call.hasCancelled || this.isAborting) continue;
        call.hasCancelled = true;
        for (const other of this.calls.slice(call.cancels === 'later' ? this.calls.indexOf(call) : 0))
          other.cancel('sibling');
      }
      this.#publish();
    } while (!this.isAborting && this.#startOne());
  }

  #publish() {
    let isNext = true;
    // A move follows the results that were waiting behind its call's, and comes before the next call's end.
    const ended = [];
    const conclude = () => ended.splice(0).forEach((record) => this.#session.playbook.conclude(record, record.ending));
    for (const { record, isRetracted } of this.calls) {
      if (record.result && !record.isStored) conclude();
      const isStoredNow = record.result && this.reply && !record.isStored && !isRetracted;
      if (isStoredNow) this.#session.storeResult(record);
      isNext &&= Boolean(record.result);
      const isDue = isNext || (isRetracted && this.openCalls.length === 0);
      if (isDue && !record.isAnnounced) this.#session.announceResult(record);
      if (isStoredNow && !record.isDetached) ended.push(record);
    }
    conclude();
    const gone = this.calls.filter(({ isRetracted, record }) => isRetracted && record.isAnnounced);
    for (const { name, record } of gone) {
      this.#show(`tombstone assistant call ${name}`);
      this.#show(`tombstone ${record.result}`);
    }
    this.calls = this.calls.filter((call) => !gone.includes(call));
  }

  #startOne() {
    const open = this.openCalls;
    const busy = open.filter(({ stage }) => stage === 'working' || stage === 'asking').length;
    // A call whose input has not been checked yet could turn out to be exclusive.
    const isExclusive = ({ stage, tool }) => stage === 'unchecked' || tool.exclusive;
    const call = open.find(
      (it, at) =>
        it.stage === 'queued' &&
        (this.replyIsStored || it.mayGoEarly) &&
        !open.slice(0, at).some(isExclusive) &&
        (it.tool.exclusive ? at === 0 && busy === 0 : busy < this.#settings.maxConcurrency),
    );
    call?.clear(this.#onlyReadsUpTo(call) ? this.earlierReads[call.name] : undefined);
    return call !== undefined;
  }
}
