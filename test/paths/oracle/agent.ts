import { TOOLS } from '../environment/tools.ts';
import { GENERATED, outcomeLine, resultEventLine } from './lines.ts';
import { ExpectedRun } from './run.ts';
import { ExpectedSession } from './session.ts';

const AT_REST = ['idle', 'aborted', 'failed'];
const PHASES = { unreadable: 'failed', makingTools: 'preparing', recalling: 'restoring', rewinding: 'restoring' };
const BUSY = ['restoring', 'makingTools', 'recalling', 'rewinding'];
/** What the host has to tell is stored for the next actor, even after `close`. */
const TAKEN_WHILE_CLOSING = ['approve', 'deny', 'respond', 'accepted', 'note', 'playbook'];
const ENDS_THAT_HOLD_NOTHING = ['completed', 'stopped', 'max_turns', 'max_budget', 'max_requests'];

const isRewind = ({ type }) => type === 'rewind';
const outlastsStop = ({ type }) => ['configure', 'playbook', 'rewind', 'close'].includes(type);
const isConfigure = ({ type }) => type === 'configure';

/**
 * What an agent must do, as plain code that shares nothing with the charts. A wait is `[detail, next]`: what the effect
 * or timer must have been given, and what follows from its answer. Public fields are part of the state key.
 */
export class ExpectedAgent {
  #stored;
  state = 'idle';
  waits = {};
  deferred = [];
  /** The answers whose data has yet to pass its schema. */
  checks = [];
  /** The calls that have had such an answer. No later one overtakes it. */
  checked = [];
  isHeld = false;
  compactedAt = 0;

  constructor(settings, stored, restore) {
    if (restore) this.deferred.push({ type: 'restore', ...restore });
    this.settings = settings;
    this.session = new ExpectedSession(settings);
    this.#stored = stored;
    this.knowsTools = !settings.hasToolsFactory;
    if (settings.hasStore) this.#load();
    else if (restore) {
      this.session.load(stored);
      this.#replayDeferred();
    }
  }

  collect() {
    return this.session.collect();
  }

  get phase() {
    return this.run?.phase ?? PHASES[this.state] ?? this.state;
  }

  get allWaits() {
    const { run } = this;
    const owners = [this, run, run?.turn, ...(run?.turn?.calls ?? []), ...this.session.background];
    if (this.state === 'closed') return {};
    const held = { holdSession: ['', ({ send }) => this.#hearFromSession(send)] };
    if (this.checks.length > 0) held.checkAnswer = [this.checks[0].type, ({ send }) => this.#endCheck(send)];
    return Object.assign(held, ...owners.map((owner) => owner?.waits));
  }

  #hearFromSession({ outcome, state }) {
    if (outcome) this.session.postOutcome(outcomeLine(outcome), state);
    else this.run?.storeFails();
  }

  #endCheck({ problem }) {
    const answer = this.checks.shift();
    if (problem) this.#refuse('invalid_answer');
    else this.command({ type: 'accepted', answer });
  }

  answer(label, answer) {
    this.knowsTools ||= (label === 'startRun' || label === 'makeTools') && !answer.error;
    if (answer.crashes) this.run.crashTurn();
    else if (!answer.goesOn) this.allWaits[label][1](answer);
    this.run?.advance();
  }

  command(command) {
    if (BUSY.includes(this.state)) this.#deferEarly(command);
    else if (this.state === 'unreadable') this.#whileUnreadable(command);
    else if (this.state === 'running' || AT_REST.includes(this.state)) this.#obey(command);
    else if (this.state === 'closing' && TAKEN_WHILE_CLOSING.includes(command.type)) this.#obey(command);
    this.run?.advance();
  }

  #replayDeferred() {
    for (const command of this.deferred.splice(0)) this.command(command);
  }

  #takeDeferred(isWanted) {
    const taken = this.deferred.filter(isWanted);
    this.deferred = this.deferred.filter((command) => !isWanted(command));
    return taken;
  }

  replayConfiguration() {
    for (const command of this.#takeDeferred(isConfigure)) this.#configure(command);
  }

  #deferEarly(command) {
    if (command.type === 'close') this.#limitClosing();
    if (command.type === 'withdraw') this.#withdrawDeferred(command);
    this.deferred.push(command);
  }

  #withdrawDeferred(command) {
    this.deferred = this.deferred.filter(({ type, uuid }) => type === 'withdraw' || uuid !== command.uuid);
  }

  #load() {
    this.state = 'restoring';
    const next = ({ error }) => {
      this.waits = {};
      this.state = error ? 'unreadable' : 'idle';
      if (!error && this.#stored) this.session.load(this.#stored);
      if (!error) this.deferred.unshift(...(this.#stored?.unsent ?? []));
      for (const { type, uuid } of error ? this.deferred : []) {
        if (!['abort', 'withdraw', 'close'].includes(type)) this.#refuse('store', uuid);
      }
      if (error) this.deferred = this.deferred.filter(({ type }) => type === 'close');
      this.#replayDeferred();
    };
    this.waits = { loadSession: ['', next] };
  }

  #whileUnreadable(command) {
    if (command.type === 'close') return this.#close();
    if (command.type === 'abort' || command.type === 'withdraw') return;
    this.deferred.push(command);
    this.#load();
  }

  #refuse(error, uuid = GENERATED) {
    this.session.tell(uuid, `taken by ${uuid}`);
    this.session.emit(resultEventLine({ reason: 'error', text: '', turnCount: 0, tokens: 0, error }));
  }

  #obey(command) {
    const { session, run } = this;
    const waitsForRewind =
      run && this.deferred.some(isRewind) && ['prompt', 'playbook', 'close'].includes(command.type);
    if (waitsForRewind && (command.type === 'playbook' || !command.invalid)) return this.deferred.push(command);
    if (command.invalid) return this.#refuse(command.invalid, command.uuid);
    switch (command.type) {
      case 'prompt':
        return this.#prompt(command);
      case 'withdraw':
        this.#withdrawDeferred(command);
        return session.withdraw(command.uuid);
      case 'follow':
        return this.#follow(command);
      case 'configure':
        return this.#configure(command);
      case 'approve':
      case 'deny':
      case 'respond':
        return this.#takeAnswer(command);
      case 'accepted':
        return this.#answerRequest(command.answer);
      case 'note':
        return session.postNote(command.content);
      case 'playbook':
        session.playbook.send(command.event.type, 'host');
        return run?.followPlaybook();
      case 'rewind':
        this.deferred.push(command);
        return run ? this.#halt('user-cancel') : this.#rewind(command);
      case 'restore':
        return this.state === 'idle' && this.#restore(command);
      case 'compact':
        return run || session.round.length > 0 ? this.deferred.push(command) : this.#beginRun('compact').start();
      case 'continue':
        return run ? (run.stop || run.reason) && this.deferred.push(command) : this.#continue();
      case 'close':
        return run ? this.#halt('background', true) : this.#close();
      case 'abort':
        if (!run && session.round.length > 0 && command.reason !== 'background')
          this.#beginRun('converse').postLostCalls();
        return this.run && this.#halt(command.reason ?? 'user-cancel');
    }
  }

  #configure(command) {
    const { model, tools } = command;
    if (this.knowsTools && tools?.some((name) => !(name in TOOLS))) return this.#refuse('configuration');
    if ((tools && !this.knowsTools) || this.deferred.some(isConfigure)) {
      this.deferred.push(command);
      return this.run || this.#makeTools();
    }
    this.session.chosenModel = model;
    this.session.chosenTools = tools ?? this.session.chosenTools;
    this.session.store(`configured ${model}`);
    this.run?.reconfigure();
  }

  #rewind(command) {
    this.restingState = this.state;
    this.state = 'rewinding';
    const next = ({ error }) => {
      this.waits = {};
      this.deferred.splice(this.deferred.findIndex(isRewind), 1);
      this.state = error ? this.restingState : 'idle';
      if (error) this.#refuse('internal');
      else this.session.rewind();
      this.#replayDeferred();
    };
    this.waits = { planRewind: [command.before, next] };
  }

  #makeTools() {
    this.restingState = this.state;
    this.state = 'makingTools';
    const next = ({ error }) => {
      this.waits = {};
      this.state = this.restingState;
      if (error) this.#takeDeferred(isConfigure).forEach(() => this.#refuse('internal'));
      this.#replayDeferred();
    };
    this.waits = { makeTools: ['', next] };
  }

  #prompt({ uuid, id, delivery = 'queue' }) {
    const { queue, promptIds } = this.session;
    if (promptIds.includes(id)) return this.session.tell(uuid, 'repeated');
    if (id) promptIds.push(id);
    const ahead = delivery === 'interrupt' ? queue.filter((prompt) => prompt.delivery === 'interrupt') : queue;
    queue.splice(ahead.length, 0, { uuid, id, delivery });
    this.session.store(`queued ${uuid}`);
    this.isHeld = false;
    if (!this.run) this.#runNextPrompt();
    else if (delivery === 'interrupt' && !this.run.reason) this.#halt('interrupt');
  }

  #takeAnswer(command) {
    const { id } = this.session.requestFor(command) ?? {};
    const hasData = command.input !== undefined || command.output !== undefined;
    if (!id || !(hasData || this.checked.includes(id))) return this.#answerRequest(command);
    if (AT_REST.includes(this.state) && command.type !== 'deny') this.#beginRun('converse').start();
    const open = this.session.pendingApprovals().map((request) => request.id);
    this.checked = open.filter((other) => other === id || this.checked.includes(other));
    this.checks.push(command);
  }

  #answerRequest(command) {
    const request = this.session.requestFor(command);
    if (!request) return;
    if (AT_REST.includes(this.state)) this.#beginRun('converse').start();
    this.session.storeAnswer(request, command, this.run !== undefined);
    this.run?.turn?.calls.find(({ name }) => name === request.waiting).takeAnswer(request);
  }

  /** Open work goes on. A host that was waiting for a result gets one, even if the run has ended since. */
  #restore({ wasRunning }) {
    const { work, isUnfinished, queue, lastReason } = this.session;
    if (work === 'open' && isUnfinished) return this.#beginRun('converse').start();
    if (!wasRunning || this.#stored.isEmpty) return;
    if (queue.length > 0 && (work === 'open' || ENDS_THAT_HOLD_NOTHING.includes(lastReason))) this.#runNextPrompt();
    else this.#recall();
  }

  #recall() {
    const { lastReason: reason, lastError, lastText: text } = this.session;
    this.state = 'recalling';
    const next = ({ output, error }) => {
      const end = error ? { reason: 'error', error: 'internal' } : { reason, error: lastError, output: output.output };
      this.waits = {};
      this.#announce({ ...end, text, turnCount: 0, tokens: 0 });
      this.#replayDeferred();
    };
    this.waits = { recallOutput: ['', next] };
  }

  #announce(result) {
    this.session.emit(resultEventLine(result));
    this.state = result.error ? 'failed' : result.reason.startsWith('aborted') ? 'aborted' : 'idle';
  }

  /** Work that a crash or a handover left comes before waiting prompts. Work that was cancelled or failed does not. */
  get #resumes() {
    const { round, isUnfinished, work, queue } = this.session;
    return round.length > 0 || (isUnfinished && (work === 'open' || queue.length === 0));
  }

  #continue() {
    if (this.#resumes) this.#beginRun('converse').start();
    else if (this.session.queue.length > 0) this.#runNextPrompt();
  }

  /** With an id it asks after that prompt, and never takes up work that was cancelled or has failed. */
  #follow(command) {
    const { session, run } = this;
    const { uuid, id } = command;
    const tell = (fate) => session.tell(uuid, fate);
    const tellEnd = ({ reason = 'completed', output = 'none' } = {}, text = '') =>
      tell(`over as ${reason} "${text}", output ${output}`);
    if (run?.stop) return this.deferred.push(command);
    const waiting = id && session.queue.find((prompt) => prompt.id === id);
    if (waiting) {
      tell(`joined ${waiting.uuid}`);
      return run || this.#continue();
    }
    if (id && !session.promptIds.includes(id)) return tell('withdrawn');
    if (id && !session.latestIds.includes(id)) return tellEnd(session.endings[id]);
    if (id && run?.task === 'compact') return this.deferred.push(command);
    if (run) return tell(`taken by ${run.id}`);
    const goesOn = id ? session.isUnfinished && session.work === 'open' : session.isUnfinished || session.queue[0];
    if (!goesOn) return tellEnd({ reason: session.lastReason, output: session.lastOutput }, session.lastText);
    tell(this.#resumes ? `taken by ${GENERATED}` : `joined ${session.queue[0].uuid}`);
    this.#continue();
  }

  #halt(reason, closes) {
    this.willClose ||= closes;
    // What waits for the end of a run that was stopped already is left to the closed actor, which ignores it.
    for (const { type, uuid } of closes && this.run.stop ? [] : this.#takeDeferred((it) => !outlastsStop(it))) {
      if (type === 'follow' || type === 'prompt') this.session.tell(uuid, 'withdrawn');
    }
    this.isHeld = reason !== 'interrupt';
    this.run.halt(reason);
  }

  takeCompactCommand() {
    return this.#takeDeferred(({ type }) => type === 'compact').length > 0;
  }

  #beginRun(task, id = GENERATED) {
    const { session } = this;
    this.state = 'running';
    this.isHeld = task === 'compact' && session.queue.length > 0;
    session.spent = { tokens: 0, usd: 0, requestsLeft: this.settings.maxRequests ?? Infinity };
    if (session.repairs.length > 0) session.emit(`repair ${session.repairs.join()}`);
    session.repairs = [];
    this.run = new ExpectedRun(this, task, id);
    return this.run;
  }

  #runNextPrompt() {
    const [prompt] = this.session.queue;
    this.#beginRun('converse', prompt.uuid).start();
    this.session.abandonRound();
    this.session.deliver(prompt, 'delivered', prompt.uuid);
  }

  endRun(result) {
    const { stop, storeHangs } = this.run;
    this.#announce(result);
    this.session.spent = undefined;
    this.run = undefined;
    if (this.willClose && storeHangs) this.#beClosed('store');
    else if (this.willClose) this.#close();
    else if (!this.isHeld && this.session.queue.length > 0) this.#runNextPrompt();
    else if (stop !== 'background') {
      for (const { uuid } of this.session.queue) this.session.tell(uuid, `held behind ${result.reason}`);
    }
    this.#replayDeferred();
  }

  #close() {
    this.state = 'closing';
    this.waits = { closeSession: ['', ({ error }) => this.#beClosed(error?.failure.kind)] };
    this.#limitClosing();
  }

  #limitClosing() {
    this.waits['after closeWait'] = [this.settings.closeWaitMs, () => this.#beClosed('store')];
  }

  #beClosed(error) {
    this.waits = {};
    this.state = 'closed';
    this.closeError = error;
  }
}
