import { PROMPT_ID } from '../environment/commands.ts';
import { callTo, TOOLS, toolOf } from '../environment/tools.ts';
import { ExpectedPlaybook } from './playbook.ts';
import { aside, resultLine, told, withState } from './texts.ts';

const nothingDue = () => ({ events: [], approvals: [], entries: [], signals: [], fates: [] });

/** What the session must remember, and the events and journal entries that are due for the current move. */
export class ExpectedSession {
  #due = nothingDue();
  queue = [];
  promptIds = [];
  /** The ids of the prompts that the latest run took, and how the run of each id ended. */
  latestIds = [];
  endings = {};
  lastReason = 'completed';
  /** The text of the last message, if that is a reply. */
  lastText = '';
  /** The calls of the last reply, while one of them lacks a result. */
  round = [];
  approvals = [];
  /** Whether the model owes a reply, and if so whether it must be asked to go on with a cut one. */
  owes = undefined;
  /** Whether the history has a reply to the latest prompt. */
  hasReply = false;
  work = 'done';
  repairs: string[] = [];
  chosenModel = undefined;
  /** What the current run has used. */
  spent = undefined;
  state = undefined;
  /** What the model has yet to be told: notes, and the outcomes of calls that have had a result already. */
  mail = [];
  /** The calls that run in the background, and the names of those that died there with an earlier actor. */
  background = [];
  lostCalls: string[] = [];
  /** The blocks that a review would retract. */
  answerBlocks: string[] = [];
  /** The answer that has yet to pass, and how many have been sent back. */
  proposal = undefined;
  reviews = 0;

  constructor({ hasPlaybook }) {
    this.playbook = new ExpectedPlaybook(this, hasPlaybook);
  }

  load({ stopReason, waiting, imported, proposed, ended, ...stored }) {
    if (stored.isEmpty) return;
    const calls = stored.calls ?? [];
    this.promptIds = imported ? [] : [PROMPT_ID];
    this.latestIds = [...this.promptIds];
    this.hasReply = Boolean(stopReason) || calls.length > 0;
    this.lastText = this.hasReply ? 'Hallo.' : '';
    this.repairs = stored.repairs ?? [];
    this.queue = waiting ? [{ uuid: 'prompt 0', delivery: 'queue' }] : [];
    this.round = calls.map(({ name, started, settled }) => ({
      name,
      id: callTo(name, 0).id,
      started: started || imported,
      isImported: imported,
      result: settled && resultLine(name, `${name} ran`),
      isStored: settled,
    }));
    this.playbook.admitted = this.round.filter((_, at) => calls[at].admitted);
    this.playbook.state = stored.playbook ?? (this.playbook.admitted.length > 0 ? 'busy' : this.playbook.state);
    const firstOpen = calls.findIndex(({ settled }) => !settled);
    for (const call of this.round.slice(0, firstOpen)) call.isAnnounced = true;
    this.approvals = calls.flatMap(({ name, asked, answer, requested, response }) => {
      const request = { id: callTo(name, 0).id, waiting: name };
      return [
        ...(asked ? [{ ...request, kind: 'approval', answer }] : []),
        ...(requested ? [{ ...request, kind: 'tool', answer: response }] : []),
      ];
    });
    const lost = calls.filter(({ name, settled }) => settled && TOOLS[name].answeredBy === 'background');
    this.lostCalls = lost.map(({ name }) => name);
    if (calls.length > 0 && firstOpen < 0) Object.assign(this, { round: [], lastText: '' });
    if (stopReason && calls.length === 0) this.answerBlocks = ['text Hallo.'];
    if (proposed) this.proposal = { text: 'Hallo.', answer: 'Hallo.' };
    this.#noteReply(stopReason ?? 'none', calls.length > 0 || !stopReason);
    if (ended) this.#noteEnd(ended);
  }

  due(channel, line) {
    this.#due[channel].push(line);
  }

  emit(line) {
    this.due('events', line);
  }

  store(line) {
    this.due('entries', line);
  }

  tell(uuid, fate) {
    this.due('fates', `${uuid} ${fate}`);
  }

  collect() {
    const due = this.#due;
    this.#due = nothingDue();
    return due;
  }

  spend(model, tokens) {
    this.store(`spent ${tokens} on ${model}`);
    this.spent.tokens += tokens;
    if (model === 'unpriced') this.spent.isUnpriced = true;
    else if (model !== 'sub') this.spent.usd += 1;
  }

  addUserMessage(entry, event) {
    this.store(entry);
    this.emit(event);
    this.owes = 'a reply';
    this.work = 'open';
    this.lastText = '';
    this.isPaused = false;
    this.proposal = undefined;
  }

  postNote(text) {
    this.store(`posted ${text}`);
    this.mail.push({ line: aside.note(text) });
  }

  postOutcome(line, state) {
    this.store(withState(`posted ${line}`, state));
    this.state = state ?? this.state;
    this.mail.push({ line: `late ${line}`, isOutcome: true });
  }

  get hasOutcomes() {
    return this.mail.some(({ isOutcome }) => isOutcome);
  }

  /** A paused reply must stay the last message. */
  relayMail() {
    if (this.isPaused) return;
    if (this.hasOutcomes) this.answerBlocks = [];
    for (const { line } of this.mail.splice(0)) this.addUserMessage('relayed', line);
  }

  remind(text) {
    if (!text || text === this.reminder || this.isPaused) return;
    this.reminder = text;
    this.addUserMessage('noted', aside.reminder(text));
  }

  sendBack(retracts) {
    const retracted = retracts ? this.answerBlocks : [];
    this.store(`returned, retracting ${retracted.length}`);
    for (const line of retracted) this.emit(`tombstone assistant ${line}`);
    if (retracts) Object.assign(this, { owes: 'a reply', lastText: '', hasReply: this.hadReplyBeforeAnswer });
    Object.assign(this, { answerBlocks: [], proposal: undefined, reviews: this.reviews + 1 });
  }

  deliver(prompt, how, runId) {
    this.tell(prompt.uuid, `taken by ${runId}`);
    this.hasReply &&= how === 'steered';
    this.answerBlocks = [];
    if (how !== 'steered') this.reviews = 0;
    this.latestIds = (how === 'steered' ? this.latestIds : []).concat(prompt.id ?? []);
    this.queue = this.queue.filter((queued) => queued !== prompt);
    this.addUserMessage(`${how} ${prompt.uuid}`, `prompt ${prompt.uuid}`);
  }

  withdraw(uuid) {
    const prompt = this.queue.find((queued) => queued.uuid === uuid);
    if (!prompt) return;
    this.store(`withdrawn ${uuid}`);
    this.tell(uuid, 'withdrawn');
    this.queue = this.queue.filter((queued) => queued !== prompt);
    this.promptIds = this.promptIds.filter((id) => id !== prompt.id);
  }

  endWork(work, reason, output) {
    this.store(`ended ${work} ${reason}, output ${output ?? 'none'}`);
    this.#noteEnd({ work, reason, output });
  }

  #noteEnd({ work, reason, output, error }) {
    Object.assign(this, { work, lastReason: reason, lastOutput: output, lastError: error?.kind });
    if (work === 'done') this.proposal = undefined;
    if (work !== 'open') this.reviews = 0;
    for (const id of this.latestIds) this.endings[id] = { reason, output };
  }

  get isUnfinished() {
    const hasMore = Boolean(this.owes ?? this.proposal) || this.hasOutcomes || this.lostCalls.length > 0;
    return this.round.length > 0 || (hasMore && this.work !== 'done');
  }

  #noteReply(stopReason, endsWithUser) {
    this.work = 'open';
    this.isPaused = stopReason === 'pause_turn';
    if (stopReason === 'max_tokens') this.owes = 'the rest after the limit';
    else if (endsWithUser || stopReason === 'pause_turn') this.owes = 'a reply';
    else this.owes = stopReason === 'aborted' ? 'the rest after an abort' : undefined;
  }

  addReply(stopReason, blocks, calls, text) {
    this.lastReason = 'completed';
    if (this.answerBlocks.length === 0) this.hadReplyBeforeAnswer = this.hasReply;
    this.answerBlocks = calls.length > 0 ? [] : [...this.answerBlocks, ...blocks];
    if (blocks.length > 0) Object.assign(this, { lastText: text, hasReply: true });
    this.store(`replied ${stopReason}: ${blocks.join(', ')}`);
    this.round = calls;
    this.approvals = [];
    this.#noteReply(stopReason, calls.length > 0 || blocks.length === 0);
  }

  pendingApprovals() {
    return this.approvals.filter(
      ({ waiting, answer }) => !answer && this.round.some(({ name, isStored }) => name === waiting && !isStored),
    );
  }

  /** A call can ask for an `approval`, and then for the output of a host's `tool`. */
  approval(id, kind = 'approval') {
    return this.approvals.find((approval) => approval.id === id && approval.kind === kind);
  }

  storeRequest(id, waiting, kind = 'approval') {
    this.store(`asked ${toolOf(id)} ${kind}`);
    if (!this.approval(id, kind)) this.approvals.push({ id, waiting, kind });
  }

  /** The open request that the command answers, if there is one. */
  requestFor({ type, toolUseId }) {
    const request = this.approval(toolUseId, type === 'respond' ? 'tool' : 'approval');
    return this.pendingApprovals().includes(request) ? request : undefined;
  }

  storeAnswer(request, { type, input, output, error, message = error }, isInRun) {
    request.answer = { approved: type !== 'deny' && !error, input, output, message };
    this.store(`answered ${toolOf(request.id)} ${request.kind}`);
    const outcome = { approve: 'approved', deny: 'denied', respond: 'answered request of' }[type];
    if (isInRun) this.due('approvals', `${outcome} ${toolOf(request.id)}`);
  }

  storeResult(call) {
    for (const { id, waiting, kind } of this.pendingApprovals()) {
      if (waiting === call.name)
        this.due('approvals', `withdrawn ${kind === 'tool' ? 'request of ' : ''}${toolOf(id)}`);
    }
    this.store(withState(`${call.isDetached ? 'detached' : 'settled'} ${call.result}`, call.state));
    this.state = call.state ?? this.state;
    call.isStored = true;
    if (!this.round.every(({ isStored }) => isStored)) return;
    this.round = [];
    this.approvals = [];
    this.lastText = '';
  }

  announceResult(call) {
    this.emit(call.result);
    call.isAnnounced = true;
  }

  /** Calls that nobody will run any more. */
  abandonRound() {
    const { round } = this;
    for (const call of round) {
      const approval = this.approval(call.id);
      const unstarted = approval && !approval.answer?.approved ? told.notApproved : told.notCompleted;
      const mayHaveRun = call.started || this.approval(call.id, 'tool');
      call.result ||= resultLine(call.name, mayHaveRun ? told.unknown : unstarted, true);
      if (!call.isStored) this.storeResult(call);
      if (!call.isAnnounced) this.announceResult(call);
    }
    for (const call of round) this.playbook.conclude(call);
  }

  /** To before the first prompt. What it has had to answer on the way is taken back too. */
  rewind() {
    const answered = this.round.filter(({ isAnnounced }) => !isAnnounced);
    this.playbook.floor = undefined;
    this.abandonRound();
    for (const { uuid } of this.queue) this.withdraw(uuid);
    this.store('rewound');
    this.postNote('Writes ran.');
    if (this.playbook.state) this.playbook.moveTo(this.playbook.floor ?? 'open', 'rewind');
    for (const { result } of answered) this.emit(`tombstone ${String(result)}`);
    this.emit('rewound');
    const { promptIds, latestIds, endings, lastReason, lastText, owes, hasReply, work, answerBlocks } =
      new ExpectedSession({});
    Object.assign(this, { promptIds, latestIds, endings, lastReason, lastText, owes, hasReply, work, answerBlocks });
  }
}
