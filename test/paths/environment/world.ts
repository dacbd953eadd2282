import { applyEntries } from '../../../machines/journal/fold.ts';
import { EMPTY_SESSION } from '../../../machines/journal/session.ts';
import { memoryStore } from '../../../src/stores/memory-store.ts';
import { COMMANDS } from './commands.ts';
import { EFFECTS, WAITS_FOR_STORE } from './effects.ts';
import { LIVE_STEPS, modelStep } from './model.ts';
import { playbook } from './playbook.ts';
import { storedJournal } from './stored.ts';
import { TOOLS } from './tools.ts';

const EXTRA_DETOURS = Number(process.env.EXTRA_DETOURS ?? 0);

const SETTINGS = {
  model: 'main',
  fallbackModels: [],
  maxTurns: 10,
  maxCostUsd: undefined,
  maxRequests: undefined,
  maxRetries: 1,
  retryDelayMs: 500,
  maxRetryDelayMs: 1500,
  maxCapacityWaitMs: 90_000,
  /** The models for which each request has to wait. */
  crowded: [],
  streamingFallback: true,
  background: false,
  retryServerWrites: false,
  maxConcurrency: 10,
  cancelGraceMs: 2000,
  closeWaitMs: 3000,
  lingeringWriteWaitMs: 7000,
  hasPolicy: false,
  hasStore: false,
  hasToolsFactory: false,
  hasBeforeTurn: false,
  hasOutput: false,
  hasReviewer: false,
  hasPlaybook: false,
  maxReviews: 1,
};

/** These do nothing in an ordinary run. They act only as a detour that the scenario explores. */
export const USUALLY_SILENT = new Set([
  'holdSession',
  'after toolTimeout',
  'after lingeringWriteWait',
  'after closeWait',
  'after capacityWait',
]);

/** A host's answer to a request is no detour, since the run cannot go on without it. */
const ANSWERS = new Set(['approve', 'edit', 'deny', 'respond', 'respond with an error']);

const price = (spend) => (spend.model === 'unpriced' ? spend : { ...spend, costUsd: 1 });

/** Says which moves are possible now, and what each one sends. Its public fields are part of the state key. */
export class World {
  #scenario;
  #uuids = 0;
  #request;
  #updating = new Set();
  /** Counts the moves of the opening that have been made. */
  opened = 0;
  /** The reply of the script that is being given, and how far it has come. */
  reply = -1;
  step = 0;
  storeIsBroken = false;
  isClosed = false;

  constructor(scenario) {
    this.#scenario = scenario;
    this.detours = (scenario.detours ?? 1) + EXTRA_DETOURS;
    this.tokens = scenario.tokens ?? 30_000;
    const hasStore = scenario.stored !== undefined || 'flushJournal' in scenario.explore;
    this.settings = { ...SETTINGS, hasStore, ...scenario.settings };
    this.knowsTools = !this.settings.hasToolsFactory;
  }

  /** Stands in for the price list, for chance, and for what the real `startRun` and `makeTools` keep. */
  get resources() {
    return {
      price,
      random: () => 0,
      hasRequestsLeft: () => this.requestsLeft > 0,
      countRequest: () => (this.requestsLeft -= 1),
      reasonToWait: ({ model }) => (this.settings.crowded.includes(model) ? 'cache_write' : undefined),
      knowsTools: () => this.knowsTools,
      problemWithTools: (names) => names.find((name) => !(name in TOOLS)),
    };
  }

  get journal() {
    return this.#scenario.stored ? storedJournal(this.#scenario.stored) : [];
  }

  get restored() {
    const { repairs = [], unsent: inbox } = this.#scenario.stored ?? {};
    return { session: applyEntries(EMPTY_SESSION, this.journal), repairs, inbox };
  }

  /** The options of `createAgent` that mean these settings. The store, the hooks and the schema are never reached. */
  get options() {
    const { fallbackModels, background, hasPolicy, hasStore, hasToolsFactory: _, ...rest } = this.settings;
    const { hasBeforeTurn, hasOutput, hasReviewer, hasPlaybook, crowded: _crowded, ...same } = rest;
    return {
      ...same,
      fallbackModel: fallbackModels,
      priority: background ? 'background' : 'foreground',
      canUseTool: hasPolicy ? () => 'deny' : undefined,
      beforeTurn: hasBeforeTurn ? () => undefined : undefined,
      reviewAnswer: hasReviewer ? () => undefined : undefined,
      output: hasOutput ? { type: 'object', properties: { answer: { type: 'string' } } } : undefined,
      // A factory's tools are checked against the playbook only by an effect.
      ...(hasPlaybook && { playbook, tools: () => [] }),
      store: hasStore ? memoryStore() : undefined,
    };
  }

  asksFor(tool) {
    return this.#scenario.asks?.includes(tool) ?? false;
  }

  #nextStep(wait) {
    const { replies = ['text, end_turn'], summary = 'text, end_turn', probe = 'begins, text' } = this.#scenario;
    const { purpose, stream, model } = wait.input;
    if (wait !== this.#request?.wait) {
      const number = (this.#request?.number ?? 0) + 1;
      this.#request = { wait, number, id: `msg_${number}`, model };
      this.step = 0;
      if (purpose === 'reply') this.reply = Math.min(this.reply + 1, replies.length - 1);
    }
    const script = { reply: replies[this.reply], summary, probe }[purpose];
    return script.split(', ').filter((step) => stream || !(step in LIVE_STEPS))[this.step];
  }

  #usualAnswer(wait) {
    if (USUALLY_SILENT.has(wait.name)) return undefined;
    if (wait.name === 'model') return this.#nextStep(wait);
    if (wait.clock) return 'fires';
    if (this.#updating.has(wait)) return { cleared: 'updates the state', cancel: 'fails' }[wait.firstSignal];
    return this.storeIsBroken && WAITS_FOR_STORE.has(wait.name) ? 'store fails' : 'ok';
  }

  #move(wait, name, cost) {
    return { type: `${wait?.label ?? 'host'}: ${name}`, wait, name, cost };
  }

  /** The moves of the opening come as soon as they can. An effect that is not explored gets its usual answer at once. */
  forcedMove(waits) {
    const { opening = ['prompt'], explore } = this.#scenario;
    const [name, label] = opening[this.opened]?.split(': ').reverse() ?? [];
    const opened = waits.find((wait) => wait.label === label);
    if (name && (opened || !label)) return { ...this.#move(opened, name, 0), opens: true };
    const isForced = (wait) =>
      !USUALLY_SILENT.has(wait.name) && (name || (!explore[wait.name] && wait.name !== 'after cancelGrace'));
    const wait = waits.find(isForced);
    return wait && this.#move(wait, this.#usualAnswer(wait), 0);
  }

  choices(waits, isAsked) {
    const { explore, commands = [] } = this.#scenario;
    const answers = waits.flatMap((wait) => {
      const usual = this.#usualAnswer(wait);
      const needsStore = WAITS_FOR_STORE.has(wait.name) || wait.name === 'holdSession';
      const isBound = (this.storeIsBroken && needsStore) || this.#updating.has(wait);
      const others = (isBound ? [] : (explore[wait.name] ?? [])).filter((name) => name !== usual);
      return [...(usual ? [this.#move(wait, usual, 0)] : []), ...others.map((name) => this.#move(wait, name, 1))];
    });
    // A host that has sent `close` sends no more prompts.
    const sendable = commands.filter((name) => !this.isClosed || COMMANDS[name]({}).type !== 'prompt');
    const sent = sendable.map((name) => this.#move(undefined, name, isAsked && ANSWERS.has(name) ? 0 : 1));
    return waits.length === 0 ? [] : [...answers, ...sent].filter(({ cost }) => cost <= this.detours);
  }

  /** Makes a move, and gives the command or the effect's answer. */
  take({ wait, name, cost, opens }, pending) {
    this.detours -= cost;
    if (opens) this.opened += 1;
    if (!wait) return this.#command(name, pending);
    if (wait.clock) return {};
    if (wait.name === 'model') {
      this.step += 1;
      return modelStep(name, this.#request);
    }
    if (name === 'store fails' && wait.name !== 'loadSession') this.storeIsBroken = true;
    // Sub-agents draw on the same requests meanwhile.
    if (name === 'comes too late') this.requestsLeft = 0;
    if (name === 'has an update') this.#updating.add(wait);
    if (wait.name === 'startRun') {
      this.storeIsBroken = false;
      this.requestsLeft = this.settings.maxRequests ?? Infinity;
    }
    const answer = EFFECTS[wait.name][name](wait.input, this);
    this.knowsTools ||= (wait.name === 'startRun' || wait.name === 'makeTools') && !answer.error;
    this.tokens = answer.output?.shrinkage?.tokensAfter ?? this.tokens;
    return answer;
  }

  #command(name, pending) {
    const command = COMMANDS[name]({
      uuid: `prompt ${this.#uuids + 1}`,
      lastUuid: `prompt ${this.#uuids}`,
      pending,
    });
    if (command.type === 'prompt' || command.type === 'follow') this.#uuids += 1;
    this.isClosed ||= command.type === 'close';
    return command;
  }
}
