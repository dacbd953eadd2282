import { PROMPT_ID } from '../environment/commands.ts';
import { callTo, toolOf } from '../environment/tools.ts';
import { resultLine, told } from './texts.ts';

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

  load({ stopReason, waiting, imported, ...stored }) {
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
    const firstOpen = calls.findIndex(({ settled }) => !settled);
    for (const call of this.round.slice(0, firstOpen)) call.isAnnounced = true;
    this.approvals = calls
      .filter(({ asked }) => asked)
      .map(({ name, answer }) => ({ id: callTo(name, 0).id, waiting: name, answer }));
    this.#noteReply(stopReason ?? 'none', calls.length > 0 || !stopReason);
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
  }

  deliver(prompt, how, runId) {
    this.tell(prompt.uuid, `taken by ${runId}`);
    this.hasReply &&= how === 'steered';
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

  endWork(work, reason) {
    this.store(`ended ${work} ${reason}`);
    this.work = work;
    this.lastReason = reason;
    for (const id of this.latestIds) this.endings[id] = reason;
  }

  get isUnfinished() {
    return this.round.length > 0 || (this.owes !== undefined && this.work !== 'done');
  }

  #noteReply(stopReason, endsWithUser) {
    this.work = 'open';
    if (stopReason === 'max_tokens') this.owes = 'the rest after the limit';
    else if (endsWithUser || stopReason === 'pause_turn') this.owes = 'a reply';
    else this.owes = stopReason === 'aborted' ? 'the rest after an abort' : undefined;
  }

  addReply(stopReason, blocks, calls, text) {
    this.lastReason = 'completed';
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

  approval(id) {
    return this.approvals.find((approval) => approval.id === id);
  }

  storeRequest(id, waiting) {
    this.store(`asked ${toolOf(id)}`);
    if (!this.approval(id)) this.approvals.push({ id, waiting });
  }

  /** Gives the request that the command answers, if there is one. */
  storeAnswer({ type, toolUseId, input, message }) {
    const approval = this.pendingApprovals().find(({ id }) => id === toolUseId);
    if (!approval) return undefined;
    approval.answer = { approved: type === 'approve', input, message };
    this.store(`answered ${toolOf(toolUseId)}`);
    this.due('approvals', `${type === 'approve' ? 'approved' : 'denied'} ${toolOf(toolUseId)}`);
    return approval;
  }

  storeResult(call) {
    for (const { id, waiting } of this.pendingApprovals()) {
      if (waiting === call.name) this.due('approvals', `withdrawn ${toolOf(id)}`);
    }
    this.store(`settled ${call.result}`);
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
    for (const call of this.round) {
      const approval = this.approval(call.id);
      const unstarted = approval && !approval.answer?.approved ? told.notApproved : told.notCompleted;
      call.result ||= resultLine(call.name, call.started ? told.unknown : unstarted, true);
      if (!call.isStored) this.storeResult(call);
      if (!call.isAnnounced) this.announceResult(call);
    }
  }
}
