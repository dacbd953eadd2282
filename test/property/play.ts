import { setImmediate, setTimeout } from 'node:timers/promises';
import { createActor } from 'xstate';
import {
  canContinue,
  createAgent,
  emptyView,
  getPendingApprovals,
  getPhase,
  loadSession,
  memoryStore,
  reduceView,
  viewOf,
} from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { inChunks, stepMaker } from './model.ts';
import { answerTo, canUseTool, toolsThat } from './tools.ts';

export const SESSION = 'session';
const AT_REST = ['idle', 'aborted', 'failed', 'awaitingApproval'];

/** Plays a scenario as a host would, and keeps what it saw. */
export class Play {
  log = [];
  /** Each run's events, and how it may begin and end. */
  runs = new Map();
  toolRuns = [];
  prompts = [];
  /** What was not yet stored when something that depends on it happened. */
  tooEarly = [];
  disk = memoryStore();
  /** The text of all that is stored. */
  journal = '';
  view = emptyView;
  #accepted = new Set();
  #isCalm = false;
  #steps = 0;
  #down;
  #continues;
  #appendFault;
  #hasFailedAppends = false;
  #handsOver = false;
  #mayResume = false;

  constructor(scenario) {
    const { replies, actions, window, chunkBytes } = scenario;
    this.scenario = scenario;
    this.replies = [...replies];
    this.actions = [...actions];
    const stepFor = stepMaker();
    const script = (request) => {
      const next = this.#isCalm ? undefined : this.replies.shift();
      this.client.streamIdleTimeout = next?.fault?.how === 'stall' ? 2 : null;
      for (const [prompt] of JSON.stringify(request.messages).matchAll(/prompt-\d+\./g)) this.#needStored(prompt);
      this.#step('request');
      return stepFor(request, next);
    };
    const split = chunkBytes && ((bytes) => inChunks(bytes, chunkBytes));
    this.model = scriptedModel(script, { contextWindow: window && 16_000, split, keepRequests: false });
  }

  async run(client = this.model.client) {
    this.client = client;
    this.store = this.#openStore();
    await this.#start();
    for (let left = this.replies.length; left >= 0; left = Math.min(left, this.replies.length) - 1) {
      this.#act({ type: 'prompt' });
      await this.#rest();
    }
    this.#isCalm = true;
    this.actions = [];
    this.#appendFault = undefined;
    for (let tries = 0; tries < 10 && canContinue(this.actor.getSnapshot()); tries++) {
      this.#act({ type: 'continue' });
      await this.#rest();
    }
    this.#act({ type: 'prompt' });
    await this.#rest();
  }

  /** One process's connection to the disk. */
  #openStore() {
    if (this.scenario.store === 'none') return undefined;
    const lag = () => (this.scenario.store === 'slow' ? setImmediate() : undefined);
    const append = async (sessionId, position, record) => {
      this.#step(`append ${record.entries.map(({ type }) => type).join(' ')}`);
      await lag();
      const fault = this.#appendFault;
      this.#appendFault = undefined;
      if (store.isDead || fault === 'failedAppend') throw new Error('The disk is gone');
      await this.disk.append(sessionId, position, record);
      this.journal += JSON.stringify(record);
      await lag();
      if (store.isDead || (fault && !this.#isCalm)) throw new Error('No acknowledgement came');
    };
    const store = { ...this.disk, append, isDead: false };
    return store;
  }

  #needStored(text) {
    if (this.store && !this.journal.includes(text)) this.tooEarly.push(text);
  }

  async #start() {
    const { options, window } = this.scenario;
    const tools = toolsThat((run) => {
      this.toolRuns.push(run);
      if (run.effect !== 'read') this.#needStored(`"started","toolUseId":"${run.toolUseId}"`);
      this.#step(`${run.effect} ${run.serial}`);
    });
    const agent = createAgent({
      ...{ model: 'main', maxTokens: 1000, client: this.client, store: this.store, tools, canUseTool },
      ...{ retryDelayMs: 0, toolTimeoutMs: 4, cancelGraceMs: 2, lingeringWriteWaitMs: 2 },
      contextWindow: window === 'known' ? 16_000 : undefined,
      ...options,
    });
    const actor = createActor(agent, { input: { sessionId: SESSION } });
    actor.on('*', (event) => this.#take(event));
    actor.subscribe({ error: (error) => (this.crash = error) });
    this.actor = actor.start();
    this.#handsOver = false;
    while (getPhase(actor.getSnapshot()) === 'restoring') await setImmediate();
    this.view = viewOf((await loadSession(this.disk, SESSION))?.transcript ?? []);
  }

  async #restart() {
    for (const run of this.runs.values()) {
      if (run.events.at(-1).type === 'result') continue;
      run.events.push({ type: 'result', runId: run.events[0].runId, reason: 'aborted_streaming' });
      run.handedOver = true;
    }
    // Prompts that may not have reached the disk are sent again, under their ids.
    const mayHaveLost = this.#down === 'kill' || this.#hasFailedAppends;
    if (this.#down === 'kill') this.store = this.#openStore();
    await this.#start();
    this.#down = undefined;
    if (this.#continues) this.#act({ type: 'continue' });
    for (const prompt of this.prompts) if (mayHaveLost || !this.#accepted.has(prompt.id)) this.actor.send(prompt);
  }

  #take(event) {
    // A run takes its prompt's id, so one whose start was lost in a crash comes again under that id.
    const key = `${this.actor.sessionId} ${event.runId}`;
    const run = this.runs.get(key) ?? { events: [], resumed: this.#mayResume };
    this.runs.set(key, run);
    run.events.push(event);
    this.view = reduceView(this.view, event);
    if (event.type === 'result') {
      run.handedOver = this.#handsOver;
      this.#handsOver = this.#down !== undefined;
      this.result = event;
    }
    const about = event.type === 'tombstone' ? event.message : event;
    const detail = about.message?.content?.[0].type ?? about.event?.type ?? about.step ?? about.reason ?? '';
    this.#step(`${event.type} ${detail} ${event.error?.message ?? ''}`.trim());
    if (event.type === 'approval_request' && event.input.policy !== 'wait') this.#answer(event);
  }

  #step(what) {
    this.log.push(what);
    const [next] = this.actions;
    if (!next || this.#down) return;
    if (next.after === 'write' ? !what.startsWith('write') : this.#steps++ < next.after) return;
    this.#steps = 0;
    this.actions.shift();
    if (next.at === 'once') this.#act(next.does);
    else queueMicrotask(() => this.#act(next.does));
  }

  /** A bad edit leaves the request open, for the denial that follows it. */
  #answer(request) {
    this.#send(answerTo(request));
    if (request.input.policy === 'badEdit') this.#send({ type: 'deny', toolUseId: request.toolUseId });
  }

  #send(command) {
    if (!this.#down) this.actor.send(command);
  }

  #act(action) {
    if (this.#down) return;
    this.log.push(`>>> ${JSON.stringify(action)}`);
    const { type } = action;
    const endsActor = type === 'stop' || type === 'kill' || type === 'close';
    if (endsActor || action.reason === 'background') this.#handsOver = this.#mayResume = true;
    if (type === 'prompt') {
      const id = `prompt-${this.prompts.length}.`;
      this.prompts.push({ ...action, id, content: id });
      this.#send(this.prompts.at(-1));
    } else if (type === 'failedAppend' || type === 'lostAck') {
      this.#appendFault = type;
      this.#hasFailedAppends = true;
    } else if (endsActor) {
      this.#down = type;
      this.#continues = action.continues;
      this.#accepted = new Set(this.actor.getSnapshot().context.session.promptIds);
      this.store.isDead = type === 'kill';
      if (type === 'close') this.actor.send(action);
      else this.actor.stop();
    } else this.#send(action);
  }

  /** An action that waits for a write is kept for as long as a later reply can bring one. */
  #mayStillWrite(snapshot) {
    const isBusy = getPhase(snapshot) === 'awaitingApproval';
    return this.actions[0]?.after === 'write' && this.replies.length > 0 && !isBusy;
  }

  /** Goes on until nothing moves and the host has nothing left to do. */
  async #rest() {
    for (let idle = 0, seen = 0; idle < 3000; idle = seen === this.log.length ? idle + 1 : 0) {
      seen = this.log.length;
      await (idle < 3 ? setImmediate() : setTimeout(1));
      if (this.crash) throw this.crash;
      const snapshot = this.actor.getSnapshot();
      if (snapshot.status !== 'active') await this.#restart();
      else if (this.#down || !AT_REST.includes(getPhase(snapshot))) continue;
      else if (this.#mayStillWrite(snapshot)) return;
      else if (this.actions.length > 0) this.#act(this.actions.shift().does);
      else if (getPendingApprovals(snapshot).length > 0) this.#answer(getPendingApprovals(snapshot)[0]);
      else if (getPhase(snapshot) !== 'awaitingApproval') return;
    }
    throw new Error(`The actor hangs in ${JSON.stringify(this.actor.getSnapshot().value)}`);
  }
}
