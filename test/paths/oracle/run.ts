import { aside, resultLine, told } from './texts.ts';
import { ExpectedTurn, failureOf } from './turn.ts';

/** The failures that are withheld, with their remedy and how often it is tried. */
const REMEDIES = {
  max_tokens: ['continue', 3],
  prompt_too_long: ['compact', 3],
  request_too_large: ['compact', 3],
  empty_reply: ['continue', 3],
  refusal: ['repair', 4],
};

const blamesHistory = ({ kind, status }) => kind === 'media_refused' || kind === 'stale_thinking' || status === 400;

/** A run that reaches one has not failed. */
const LIMITS = { over_budget: 'max_budget', over_requests: 'max_requests' };

const REASONS = {
  max_tokens: 'max_output_tokens',
  prompt_too_long: 'prompt_too_long',
  request_too_large: 'prompt_too_long',
  refusal: 'refusal',
};

const LIGHT_STEPS = ['snip', 'microcompact', 'collapse'];
const MOST_PAUSES = 20;

/** What must happen from the start of a run to its result. */
export class ExpectedRun {
  #agent;
  #session;
  #settings;
  waits = {};
  turnCount = 0;
  text = '';
  pauses = 0;
  tries = {};

  constructor(agent, task, id) {
    this.#agent = agent;
    this.#session = agent.session;
    this.#settings = agent.settings;
    this.task = task;
    this.id = id;
  }

  get phase() {
    return this.turn?.purpose === 'reply' ? this.turn.phase : this.activity;
  }

  get #chosenModel() {
    return this.plan?.model ?? this.#session.chosenModel ?? this.#settings.model;
  }

  get #models() {
    const chosen = this.#chosenModel;
    const all = [chosen, ...this.#settings.fallbackModels.filter((model) => model !== chosen)];
    return this.fallback?.from === chosen ? all.slice(all.indexOf(this.fallback.to)) : all;
  }

  #wait(phase, name, detail, next) {
    this.activity = phase;
    this.isPreparing = false;
    this.waits = { [name]: [detail, ({ output, error }) => (error ? this.#release(failureOf(error)) : next(output))] };
  }

  start() {
    this.isStarting = true;
    this.#session.playbook.migrate();
    this.postLostCalls();
    this.#wait('preparing', 'startRun', '', () => {
      if (this.#session.round.length > 0) this.#wait('resuming', 'after nextTick', 0, () => this.#beginTurn());
      else if (this.task === 'converse' && this.#session.proposal) this.#review();
      else if (this.task === 'converse' && this.#session.owes?.startsWith('the rest')) this.#askToGoOn();
      else this.prepare();
    });
  }

  postLostCalls() {
    for (const name of this.#session.lostCalls.splice(0))
      this.#session.postOutcome(resultLine(name, told.unknown, true));
  }

  #askToGoOn(about = this.#session.owes.endsWith('abort') ? 'an abort' : 'the limit') {
    this.#session.addUserMessage('noted', `note about ${about}`);
    this.#wait('recovering', 'flushJournal', '', () => this.prepare());
  }

  get #steering() {
    return this.#session.queue.filter(({ delivery }) => delivery === 'steer');
  }

  get #nextTurnCount() {
    return this.turnCount + Number(this.resultsGoBack || this.turnCount === 0);
  }

  #consult() {
    this.#wait(
      'preparing',
      'beforeTurn',
      `turn ${this.#nextTurnCount}, tokens ${this.#session.spent.tokens}`,
      (plan) => {
        this.plan = plan;
        if (plan.stop) this.#finish('stopped');
        else this.prepare();
      },
    );
  }

  prepare() {
    const { plan } = this;
    if (this.task === 'converse') {
      this.#session.relayMail();
      // The model is sent no prompt that `beforeTurn` has not seen.
      for (const prompt of plan ? [] : this.#steering) this.#session.deliver(prompt, 'steered', this.id);
      if (this.#settings.hasBeforeTurn && !plan) return this.#consult();
      this.#session.remind(plan?.reminder);
    }
    const wish = plan?.instructions ? ` ${plan.tools} ${plan.instructions}` : '';
    this.#wait('preparing', 'prepareRequest', this.#models[0] + wish, (preparation) => {
      const { tokens, threshold, window, cannotFit } = this.#notePreparation(preparation);
      const { maxCostUsd } = this.#settings;
      const hasGrown = tokens > this.#agent.compactedAt + window / 20;
      if (maxCostUsd && this.#session.spent.isUnpriced) this.#release({ kind: 'configuration' });
      else if (this.#session.spent.usd >= maxCostUsd) this.#finish('max_budget');
      else if (preparation.repeats >= 10 && this.turnCount > 0) this.#release({ kind: 'repeating' });
      else if (preparation.repeats === 4 && this.task === 'converse') this.#warnOfRepeats();
      else if (this.#agent.takeCompactCommand() || this.task === 'compact') this.#compact('manual', 'autocompact');
      else if (tokens > threshold && hasGrown && !cannotFit) this.#compact('threshold', 'snip');
      else this.#beginTurn();
    });
    this.isPreparing = true;
  }

  #warnOfRepeats() {
    this.#session.addUserMessage('noted', 'note about repeats');
    this.prepare();
  }

  #notePreparation(preparation) {
    this.#revise(preparation, 'threshold');
    this.measure = { ...preparation.measure };
    if (this.measure.tokens <= this.measure.threshold) this.#agent.compactedAt = 0;
    return this.measure;
  }

  #revise({ edit, repairs, shrinkage }, trigger) {
    if (edit && this.mayUndo) this.hasEditsToUndo = true;
    if (edit) this.#session.store(`edited ${edit.parts[0].content[0].text}`);
    if (repairs) this.#session.emit(`repair ${repairs}`);
    if (!shrinkage) return;
    this.#session.emit(`compaction ${shrinkage.step} ${trigger} ${shrinkage.tokensAfter} ${Boolean(shrinkage.error)}`);
  }

  #beginTurn(onContent) {
    this.turnCount = this.#nextTurnCount;
    this.#openTurn('reply', this.#models, onContent);
  }

  #openTurn(purpose, models, onContent) {
    this.waits = {};
    this.isPreparing = false;
    this.firstModel = models[0];
    this.turn = new ExpectedTurn(this.#session, this.#settings, { models, purpose, onContent });
  }

  /** Draws the consequences of a move. */
  advance() {
    if (this.isStarting && !this.waits.startRun) {
      this.isStarting = false;
      this.#agent.replayConfiguration();
    }
    this.#followBackground();
    const { turn } = this;
    turn?.advance();
    if (!turn?.isOver) return;
    this.turn = undefined;
    if (turn.purpose === 'reply') this.#afterTurn(turn);
    else if (this.stop) this.#finish('aborted_streaming');
    else if (this.storeFailed) this.#release({ kind: 'store' });
    else if (turn.purpose === 'probe') this.#afterProbe(turn);
    else this.#afterSummary(turn);
  }

  #followBackground() {
    const session = this.#session;
    for (const { record } of session.background.filter(({ isOpen }) => !isOpen)) {
      session.postOutcome(record.result, record.state);
      session.playbook.conclude(record, record.ending);
    }
    session.background = session.background.filter(({ isOpen }) => isOpen);
    if (this.awaits === 'an outcome') this.#conclude();
    if (this.awaits === 'the last outcome' && session.background.length === 0) this.#storeEnd();
  }

  #cancelBackground(cause) {
    for (const call of this.#session.background) call.cancel(cause, false);
  }

  crashTurn() {
    this.turn = undefined;
    this.#session.abandonRound();
    this.#release({ kind: 'internal' });
  }

  storeFails() {
    if (this.awaits === 'an outcome') this.#release({ kind: 'store' });
    if (!this.turn) return;
    this.storeFailed = true;
    this.turn.abort('failure');
  }

  #failureOfReply({ stopReason }, isEmpty) {
    if (isEmpty) return { kind: 'empty_reply' };
    if (stopReason === 'max_tokens') return { kind: 'max_tokens' };
    return stopReason === 'something_new' || this.pauses > MOST_PAUSES ? { kind: 'unexpected_stop' } : undefined;
  }

  #afterTurn({ reply, models, calls, failure: turnFailure, hadOpenCalls }) {
    if (models[0] !== this.firstModel && this.firstModel === this.#models[0]) {
      this.fallback = { from: this.#chosenModel, to: models[0] };
    }
    this.resultsGoBack = calls.length > 0;
    if (this.resultsGoBack) this.plan = undefined;
    const goesOn = this.pauses > 0 || this.tries.continue;
    this.text = (goesOn ? this.text : '') + (reply?.text ?? '');
    const isEmpty = reply?.lacksItsCall || (reply?.isBare && !(goesOn && this.answer));
    if (reply) {
      const isPaused = reply.stopReason === 'pause_turn' && !this.resultsGoBack;
      const stoppedShort = reply.stopReason === 'max_tokens' || isEmpty;
      this.answer = (goesOn && !this.resultsGoBack ? this.answer : '') + reply.answer;
      this.pauses = isPaused ? this.pauses + 1 : stoppedShort ? this.pauses : 0;
      this.tries = isPaused || stoppedShort ? { continue: this.tries.continue } : {};
      this.mayUndo = this.hasEditsToUndo = false;
    }
    const failure = this.storeFailed
      ? { kind: 'store' }
      : (turnFailure ?? calls.find((call) => call.failure)?.failure ?? (reply && this.#failureOfReply(reply, isEmpty)));
    const isAtLimit = this.resultsGoBack && this.turnCount >= this.#settings.maxTurns;
    if (this.stop) this.#finish(hadOpenCalls ? 'aborted_tools' : 'aborted_streaming');
    else if (isAtLimit && (!failure || failure.kind === 'max_tokens')) this.#finish('max_turns');
    else if (failure) this.#recover(failure, reply);
    else if (this.resultsGoBack || reply.stopReason === 'pause_turn') this.prepare();
    else this.#conclude();
  }

  /** The model would finish. */
  #conclude() {
    const session = this.#session;
    const isWaiting = session.background.length > 0;
    if (session.hasOutcomes || (isWaiting && this.#steering.length > 0)) return this.#sendBack();
    if (isWaiting) return Object.assign(this, { awaits: 'an outcome', activity: 'toolExecuting' });
    if (!this.#settings.hasOutput && !this.#settings.hasReviewer && session.playbook.mayFinish)
      return this.#finish('completed');
    session.proposal = { text: this.text, answer: this.answer };
    session.store(`proposed "${this.text}" with the answer "${this.answer}"`);
    this.#review();
  }

  #sendBack() {
    this.awaits = this.plan = undefined;
    this.prepare();
  }

  #review() {
    const { proposal, reviews } = this.#session;
    this.text = proposal.text;
    if (!this.#session.playbook.mayFinish) return this.#rejectAsEarly();
    this.#wait('reviewing', 'parseOutput', proposal.answer, (parsed) => {
      const judge = (review) => (review?.retry ? this.#reject(review) : this.#finish('completed', parsed));
      if (parsed.retry || !this.#settings.hasReviewer) return judge(parsed);
      const detail = `"${this.text}", output ${parsed.output ?? 'none'}, attempt ${reviews + 1}`;
      this.#wait('reviewing', 'reviewAnswer', detail, (review) =>
        !review?.retry && this.#session.hasOutcomes ? this.#sendBack() : judge(review),
      );
    });
  }

  #rejectAsEarly() {
    this.#reject({ retry: `The work is not at a point where you may finish. ${this.#session.playbook.offer}` });
  }

  /** The host has moved the playbook. */
  followPlaybook() {
    if (this.isPreparing) this.prepare();
    else if (this.phase === 'reviewing' && !this.#session.playbook.mayFinish) this.#rejectAsEarly();
  }

  #reject(review) {
    const session = this.#session;
    session.sendBack(review.retract);
    if (review.retract) this.text = '';
    if (session.reviews > this.#settings.maxReviews)
      return this.#release({ kind: review.isInvalid ? 'invalid_output' : 'rejected_answer' });
    session.addUserMessage('noted', aside.review(review));
    this.#sendBack();
  }

  #recover(failure, reply) {
    const isRefusedAgain = failure.kind === 'refusal' && this.withheld?.kind === 'refusal';
    if (this.search && (blamesHistory(failure) || isRefusedAgain)) return this.#plan(failure.kind);
    this.search = undefined;
    // What came with an empty reply is no part of the answer that is asked for.
    if (failure.kind === 'empty_reply') this.text = this.answer = '';
    const [remedy, most] = REMEDIES[blamesHistory(failure) ? 'refusal' : failure.kind] ?? [];
    if (!remedy || this.tries[remedy] === most) return this.#release(failure);
    this.tries[remedy] = (this.tries[remedy] ?? 0) + 1;
    this.withheld = failure;
    if (remedy === 'compact') return this.#overflow();
    if (remedy === 'continue')
      return this.#askToGoOn(failure.kind === 'empty_reply' ? 'an empty reply' : reply.cutCall);
    this.search = { verdicts: [] };
    this.#plan(failure.kind);
  }

  #plan(verdict) {
    const { search } = this;
    search.verdicts.push(verdict);
    this.#wait('recovering', 'mendHistory', search.verdicts.join(), (mend) => {
      if (search.isOutdated) {
        this.search = undefined;
        this.prepare();
      } else if (mend.next === 'compact') this.#recover({ kind: 'prompt_too_long' });
      else if (mend.next === 'fail') this.#giveUp(mend);
      else if (this.#session.spent.usd >= this.#settings.maxCostUsd) this.#finish('max_budget');
      else if (mend.next === 'probe') this.#openTurn('probe', this.#models.slice(0, 1));
      else this.#beginTurn(() => this.#keepTrial(mend));
    });
  }

  #keepTrial(mend) {
    if (this.search) this.#revise(mend);
    this.search = undefined;
  }

  #afterProbe({ failure }) {
    if (!failure) this.#plan('accepted');
    else if (blamesHistory(failure) || ['prompt_too_long', 'refusal'].includes(failure.kind)) this.#plan(failure.kind);
    else this.#release(failure);
  }

  #giveUp(mend) {
    this.#revise(mend);
    this.lostItsPrompt = mend.edit !== undefined;
    if (this.lostItsPrompt) this.#session.lastText = '';
    this.#release(this.withheld);
  }

  /** Verdicts on other settings say nothing about the history. */
  reconfigure() {
    if (this.search) this.search.isOutdated = true;
    if (this.isPreparing) this.prepare();
  }

  #overflow() {
    this.mayUndo ||= !this.#session.hasReply;
    this.#session.store('overflowed');
    this.#wait('recovering', 'prepareRequest', this.#models[0], (preparation) => {
      if (preparation.measure.cannotFit) return this.#release(this.withheld);
      const { tokens, threshold } = this.#notePreparation(preparation);
      if (preparation.edit && tokens <= threshold) this.prepare();
      else this.#compact('overflow', 'snip');
    });
  }

  #compact(trigger, firstStep) {
    const { tokens, target } = this.measure;
    const goal = Math.min(target, Math.floor(trigger === 'threshold' ? tokens : tokens * 0.6));
    this.compaction = { trigger, goal, overflows: 0 };
    this.#compactionStep(firstStep);
  }

  #noteStep(output) {
    this.#revise(output, this.compaction.trigger);
    if (output.edit) this.compaction.gained = true;
    if (output.shrinkage) this.measure.tokens = output.shrinkage.tokensAfter;
    if (output.shrinkage?.error) this.compaction.failed = true;
  }

  #compactionStep(step, summary = '') {
    const { trigger, goal, overflows } = this.compaction;
    this.#wait('compacting', 'compactHistory', `${step} ${trigger} ${goal} ${overflows} ${summary}`, (output) => {
      this.#noteStep(output);
      const writer = output.plan?.model;
      if (writer && this.#session.spent.usd >= this.#settings.maxCostUsd) this.#finish('max_budget');
      else if (writer) this.#openTurn('summary', [writer, ...this.#models]);
      else if (step === 'autocompact') this.#truncateIfRefused();
      else if (step === 'truncate' || output.shrinkage?.tokensAfter <= goal) this.#endCompaction();
      else this.#compactionStep(LIGHT_STEPS[LIGHT_STEPS.indexOf(step) + 1] ?? 'autocompact');
    });
  }

  #afterSummary({ reply, failure }) {
    if (failure?.kind === 'over_requests') return this.#release(failure);
    if (REASONS[failure?.kind] === 'prompt_too_long' && this.compaction.overflows < 2) {
      this.compaction.overflows += 1;
      return this.#compactionStep('autocompact');
    }
    if (reply?.stopReason === 'end_turn' && reply.text) return this.#compactionStep('autocompact', reply.text);
    this.#noteStep({ shrinkage: { step: 'autocompact', tokensAfter: this.measure.tokens, error: true } });
    this.#truncateIfRefused();
  }

  #truncateIfRefused() {
    const { trigger, gained } = this.compaction;
    const isTooLong = !gained || this.measure.tokens > this.measure.threshold;
    if (trigger === 'overflow' && isTooLong) this.#compactionStep('truncate');
    else this.#endCompaction();
  }

  #endCompaction() {
    const { trigger, gained, failed } = this.compaction;
    this.#agent.compactedAt = this.measure.tokens;
    if (this.task === 'compact') return failed ? this.#release({ kind: 'unexpected_stop' }) : this.#finish('completed');
    if (trigger === 'overflow' && !gained) this.#release(this.withheld);
    else this.prepare();
  }

  /** `abort`, `close`, or a prompt that interrupts. The first reason stands. */
  halt(reason) {
    this.stop ??= reason;
    this.#cancelBackground(this.stop);
    if (this.reason) return this.awaits || this.#hurryIfStopped();
    if (this.turn) return this.turn.abort(this.stop);
    const hasOpenCalls = this.#session.round.length > 0;
    if (this.stop !== 'background') this.#session.abandonRound();
    this.#finish(hasOpenCalls ? 'aborted_tools' : 'aborted_streaming');
  }

  #noteFailure({ kind }) {
    this.error = kind;
    if (!this.stop) this.#agent.isHeld = true;
    return REASONS[kind] ?? 'error';
  }

  #release(failure) {
    if (REASONS[failure.kind] === 'prompt_too_long' && this.hasEditsToUndo) {
      this.#session.store('edited back');
      this.#session.emit('repair Undid the compaction, which did not make the request fit.');
    }
    this.#finish(LIMITS[failure.kind] ?? this.#noteFailure(failure));
  }

  #finish(reason, parsed) {
    Object.assign(this, { reason, parsed, activity: 'finishing', isPreparing: false, waits: {} });
    this.#cancelBackground('failure');
    if (this.#session.background.length > 0) this.awaits = 'the last outcome';
    else this.#storeEnd();
  }

  #storeEnd() {
    const { reason } = this;
    this.awaits = undefined;
    if (this.task === 'converse') {
      const isDone = reason === 'completed' || reason === 'refusal' || this.lostItsPrompt;
      const isLeftOpen = this.stop === 'background' && reason.startsWith('aborted');
      this.#session.endWork(isDone ? 'done' : isLeftOpen ? 'open' : 'cancelled', reason, this.parsed?.json);
    }
    const next = ({ error }) => {
      if (error) this.reason = this.#noteFailure(failureOf(error));
      this.#end();
    };
    this.waits = { finishRun: ['', next] };
    this.#hurryIfStopped();
  }

  #hurryIfStopped() {
    const { cancelGraceMs, closeWaitMs } = this.#settings;
    if (this.stop === 'background') this.waits['after closeWait'] = [closeWaitMs, () => this.#endWithHungStore()];
    else if (this.stop) this.waits['after cancelGrace'] = [cancelGraceMs, () => this.#end()];
  }

  #endWithHungStore() {
    this.storeHangs = true;
    this.reason = this.#noteFailure({ kind: 'store' });
    this.#end();
  }

  #end() {
    const { reason, text, turnCount, error } = this;
    const output = reason === 'completed' ? this.parsed?.output : undefined;
    const stop = reason === 'stopped' ? this.plan.stop : undefined;
    this.#agent.endRun({ reason, text, turnCount, tokens: this.#session.spent.tokens, output, error, stop });
  }
}
