import { TOOL_TIMEOUT_MS, TOOLS, toolOf } from '../environment/tools.ts';
import { resultLine, told } from './texts.ts';

/** What must happen to one call. `record` is the part that outlives its turn. */
export class ExpectedCall {
  #session;
  #settings;
  waits = {};
  /** `unchecked`, `queued`, `working`, `asking`, and `over` once it has a result or is left open. */
  stage = 'over';

  constructor(session, settings, record) {
    this.#session = session;
    this.#settings = settings;
    this.record = record;
    this.startedEarlier = record.started;
    this.mustAsk = session.approval(record.id) !== undefined;
    this.wasRequested = session.approval(record.id, 'tool') !== undefined;
  }

  get name() {
    return this.record.name;
  }

  get tool() {
    return TOOLS[this.name];
  }

  get isOpen() {
    return this.stage !== 'over';
  }

  /** Whether it may take its next step while its reply can still be taken back. */
  get mayGoEarly() {
    return this.#startsUnrecorded && !this.tool.answeredBy && !this.isQueuedToAsk && !this.isUpdating;
  }

  /** An imported call is not known to be a write until its input has been checked. */
  get #isStartedWrite() {
    return this.startedEarlier && this.tool.effect === 'write' && !this.record.isImported;
  }

  get #startsUnrecorded() {
    return this.tool.effect === 'read' && !this.tool.forPlaybook;
  }

  get #path() {
    return this.editedPath ?? this.name;
  }

  get #bar() {
    return !this.wasRequested && this.#session.playbook.whyBarred(this.record);
  }

  #wait(waits) {
    this.waits = Object.fromEntries(Object.entries(waits).map(([name, wait]) => [`${name}(${this.name})`, wait]));
  }

  end(text, isError = true) {
    this.stage = 'over';
    this.waits = {};
    if (text) this.record.result = resultLine(this.name, text, isError);
  }

  /** The call fails without running, which stops only the calls after it. */
  #refuse(text) {
    this.end(this.startedEarlier && text !== told.unknown ? `${text}\n\n${told.ranBefore}` : text);
    if (this.tool.cancelsSiblings) this.cancels = 'later';
  }

  begin() {
    this.stage = 'unchecked';
    this.#validate();
  }

  #validate() {
    const next = ({ output, error }) => {
      if (error) this.cancel('failure');
      else if (this.#isStartedWrite || (this.startedEarlier && output.ok && this.tool.effect === 'write'))
        this.#refuse(told.unknown);
      else if (!output.ok) this.#refuse(output.problem);
      else this.#queue();
    };
    this.#wait({ validateInput: [this.#path, next] });
  }

  #queue() {
    this.stage = 'queued';
    this.isChecked = true;
    this.waits = {};
  }

  /** The turn lets it go ahead. */
  clear(earlierResult) {
    this.stage = 'working';
    if (this.isUpdating) return this.#session.due('signals', `runTool(${this.name}) cleared to update`);
    this.earlierResult = earlierResult;
    // Once the host has the call, it is too late for the policy to refuse it.
    if (!this.#settings.hasPolicy || this.isAuthorised || this.wasRequested || this.#bar) return this.#proceed();
    const next = ({ output = { decision: 'deny', message: 'The permission check failed.' } }) => {
      if (output.decision === 'deny') return this.#refuse(told.denied(output.message));
      this.isAuthorised = true;
      this.mustAsk ||= output.decision === 'ask' && !this.isApproved;
      this.#proceed();
    };
    this.#wait({ authorize: [this.#path, next] });
  }

  #proceed() {
    const { earlierResult } = this;
    if (this.#bar) return this.#refuse(this.#bar);
    this.isQueuedToAsk = this.mustAsk && !this.isQueuedToAsk;
    if (this.isQueuedToAsk) return this.#queue();
    if (this.mustAsk) return this.#request('approval');
    if (this.wasRequested) return this.#request('tool');
    if (earlierResult && !this.editedPath) return this.#finish(earlierResult, false);
    if (this.#startsUnrecorded) return this.#start();
    this.#wait({
      awaitLingeringWrites: this.#orFail((hasMissed) => (hasMissed ? this.#holdBack(told.overtaken) : this.#start())),
      'after lingeringWriteWait': [this.#settings.lingeringWriteWaitMs, () => this.#block()],
    });
  }

  #start() {
    if (this.#bar) return this.#refuse(this.#bar);
    if (this.tool.forPlaybook?.isMove) {
      this.record.ending = 'move';
      return this.end('Done.', false);
    }
    if (this.tool.answeredBy === 'host') this.#request('tool');
    else if (this.#startsUnrecorded) this.#launch();
    else this.#storeStart();
    this.#session.playbook.admit(this.record);
  }

  #request(kind) {
    this.#session.storeRequest(this.record.id, this.name, kind);
    this.#wait({ flushJournal: this.#orFail(() => this.#ask(this.record.id, kind)) });
  }

  #holdBack(text) {
    this.#refuse(text);
    this.cancels = 'later';
  }

  #block() {
    this.#holdBack(told.blocked);
    this.failure = { kind: 'write_still_running' };
  }

  #orFail(next) {
    return ['', ({ error, output }) => (error ? this.cancel('failure') : next(output))];
  }

  #ask(id, kind = 'approval') {
    this.wasRequested ||= kind === 'tool';
    this.stage = 'asking';
    if (!this.isRunning) this.waits = {};
    const approval = this.#session.approval(id, kind);
    if (approval.answer) this.takeAnswer(approval);
    else this.#session.due('approvals', kind === 'tool' ? `requests ${this.name} ${this.#path}` : `asks ${toolOf(id)}`);
  }

  takeAnswer({ id, kind, answer }) {
    const isOwn = id === this.record.id;
    if (isOwn ? this.stage !== 'asking' : !this.isRunning || this.cause) return;
    this.stage = 'working';
    if (!isOwn) return this.#session.due('signals', `runTool(${this.name}) answer ${answer.approved}`);
    if (kind === 'tool') {
      this.response = answer.output ?? answer.message;
      return this.#run();
    }
    if (!answer.approved) return this.#refuse(told.denied(answer.message));
    this.mustAsk = false;
    this.isApproved = true;
    if (!answer.input) return this.#proceed();
    this.editedPath = answer.input.path;
    this.isAuthorised = false;
    this.#validate();
  }

  #storeStart() {
    this.hasStoredStart = true;
    this.record.started = this.tool.effect !== 'read';
    if (this.record.started) this.#session.store(`started ${this.name} ${this.tool.effect}`);
    this.#wait({ flushJournal: this.#orFail(() => (this.#bar ? this.#refuseAfterAll() : this.#launch())) });
  }

  #refuseAfterAll() {
    this.#session.store(`unstarted ${this.name}`);
    Object.assign(this.record, { started: false, ending: 'error' });
    this.#refuse(this.#bar);
  }

  /** A background call has its result at once, and goes on as a call that belongs to no turn. */
  #launch() {
    if (this.tool.answeredBy !== 'background') return this.#run();
    this.end(told.inBackground, false);
    this.record.isDetached = true;
    const detached = new ExpectedCall(this.#session, this.#settings, { name: this.name, id: this.record.id });
    Object.assign(detached, { stage: 'working', editedPath: this.editedPath }).#run();
    this.#session.background.push(detached);
  }

  #run() {
    this.isRunning = true;
    this.#waitForTool({ 'after toolTimeout': [TOOL_TIMEOUT_MS, () => this.cancel('timeout')] });
  }

  #waitForTool(timer) {
    this.#wait({ runTool: [this.response ?? this.#path, (answer) => this.#hearFromTool(answer)], ...timer });
  }

  #hearFromTool({ send, error }) {
    if (error) return this.#finish(error.message, true);
    if (send.type === 'tool.progress') return this.#session.emit(`progress ${this.name} ${send.data}`);
    if (send.type === 'tool.spent') return this.#session.spend(send.spend.model, send.spend.output_tokens);
    if (send.type === 'tool.finished') {
      this.record.state = send.state;
      return this.cause && send.isError ? this.#stop(send.content) : this.#finish(send.content, send.isError);
    }
    if (this.cause) return;
    if (send.type === 'tool.updating') return Object.assign(this, { isUpdating: true, stage: 'queued' });
    this.#session.storeRequest(send.request.toolUseId, this.name);
    this.#ask(send.request.toolUseId);
  }

  #finish(text, isError) {
    const note = this.editedPath ? `The approval changed this call's input to {"path":"${this.editedPath}"}\n\n` : '';
    this.end(note + text, isError);
    this.record.ending = isError ? 'error' : 'done';
    if (isError && this.tool.cancelsSiblings) this.cancels = 'all';
    if (!isError && !note) this.ownResult = text;
  }

  /** Only `background` can leave a call open, and only if the turn `mayLeaveOpen`. */
  cancel(cause, mayLeaveOpen = true) {
    if (!this.isOpen || this.cause) return;
    this.cause = cause;
    this.staysOpen = cause === 'background' && mayLeaveOpen;
    if (this.isRunning) {
      this.stage = 'working';
      this.#session.due(
        'signals',
        `runTool(${this.name}) cancel ${mayLeaveOpen || cause !== 'background' ? cause : 'paused'}`,
      );
      return this.#waitForTool({ 'after cancelGrace': [this.#settings.cancelGraceMs, () => this.#stop()] });
    }
    // What an earlier actor started may have taken effect, so only this actor's own start is taken back.
    if (this.hasStoredStart && !this.startedEarlier) {
      this.#session.store(`unstarted ${this.name}`);
      this.record.started = false;
    }
    if (!this.wasRequested && !this.startedEarlier) this.record.ending = 'error';
    if (this.staysOpen) this.end();
    else if (this.wasRequested) this.end(told.unanswered(cause));
    else if (!this.startedEarlier) this.end(told.neverStarted(cause));
    else this.end(this.#isStartedWrite ? told.unknown : told.interruptedWrite(cause));
  }

  #stop(lastWords) {
    const { cause, tool } = this;
    if (this.staysOpen && tool.effect !== 'write') return this.end();
    const what = tool.effect === 'read' ? told.interruptedRead : lastWords ? told.interruptedWrite : told.stillRunning;
    const limit = cause === 'timeout' ? ` Its time limit is ${TOOL_TIMEOUT_MS} ms.` : '';
    this.end(`${what(cause)}${limit}${lastWords ? `\n\nThe tool reported: ${lastWords}` : ''}`);
    if (cause === 'timeout' && tool.cancelsSiblings) this.cancels = 'all';
  }
}
