import { type Actor, createActor, waitFor } from 'xstate';
import {
  type Agent,
  type AnyTool,
  createAgent,
  getPlaybookState,
  memoryStore,
  type Playbook,
  type PlaybookState,
} from '../../index.ts';
import { getSession, resultText, sameJson } from '../../integration.ts';
import { type Step, toolUse } from '../script.ts';
import { scriptedModel } from '../scripted-model.ts';
import { callIn, FINISH, type PlaybookStep, toolsOf } from './cast.ts';
import { type HeldCall, StandIns } from './stand-ins.ts';

export interface PlaybookReplay {
  /** The playbook's state after each step that was taken. */
  states: PlaybookState[];
  /** What the loop answered to the first step that it did not allow. The replay ends there. */
  refusal?: string;
}

const ANSWER = 'Done.';

/** One session on a real agent, whose model and tools do as each step says. */
class Stage {
  readonly #standIns: StandIns;
  readonly #store = memoryStore();
  readonly #open: HeldCall[] = [];
  /** The model's next reply. A request waits for it. */
  #reply = Promise.withResolvers<Step>();
  #actor: Actor<Agent>;

  constructor(standIns: StandIns) {
    this.#standIns = standIns;
    this.#actor = this.#start();
  }

  get state(): PlaybookState | undefined {
    return getPlaybookState(this.#actor.getSnapshot());
  }

  /** Gives the loop's answer, if it refuses the step. */
  async take({ type, ...fields }: PlaybookStep): Promise<string | undefined> {
    await waitFor(this.#actor, (snapshot) => !snapshot.hasTag('restoring'));
    const { name, what } = callIn(type) ?? {};
    if (name && what === 'start') return this.#say([toolUse(name, fields.input)], name);
    if (name && what) return this.#end(name, what, fields);
    if (type === FINISH) return this.#say(ANSWER);
    if (this.#standIns.playbook.rules.moves.includes(type)) return this.#say([toolUse(type, fields)]);
    let refusal: string | undefined;
    const results = this.#actor.on('result', ({ error }) => (refusal = error?.message));
    this.#actor.send({ type: 'playbook', event: { ...fields, type } });
    results.unsubscribe();
    return refusal;
  }

  stop(): void {
    this.#actor.stop();
  }

  #start(): Actor<Agent> {
    const { playbook, tools, afterToolUse } = this.#standIns;
    // A request that a crash has cut keeps waiting for the old one.
    this.#reply = Promise.withResolvers();
    const model = scriptedModel(() => this.#nextReply(), { keepRequests: false });
    // A store of its own stands for a new process, which knows nothing of the writes that the last one left.
    const options = {
      client: model.client,
      store: { ...this.#store },
      maxReviews: 0,
      maxTurns: Number.MAX_SAFE_INTEGER,
    };
    const agent: Agent = createAgent({ model: 'scripted', playbook, tools, afterToolUse, ...options });
    return createActor(agent, { input: { sessionId: 'replay' } }).start();
  }

  async #nextReply(): Promise<Step> {
    const step = await this.#reply.promise;
    this.#reply = Promise.withResolvers();
    return step;
  }

  /** Has the model reply, and waits until `tool` runs or, without one, until the loop has answered. */
  async #say(step: Step, tool?: string): Promise<string | undefined> {
    const awaited = this.#open.find(({ isInBackground }) => !isInBackground || step === ANSWER);
    if (awaited) throw new TypeError(`The script has the model go on before its call of "${awaited.name}" has ended.`);
    const { promise, resolve } = Promise.withResolvers<string | undefined>();
    this.#standIns.onCall = (call) => resolve(void this.#open.push(call));
    const events = this.#actor.on('*', (event) => {
      const block = event.type === 'user' ? event.message.content[0] : undefined;
      if (event.type === 'result') resolve(event.error?.message);
      // The model is asked again if it has answered without knowing of an outcome.
      if (event.type === 'late_outcome' && step === ANSWER) this.#reply.resolve(step);
      if (block?.type === 'tool_result' && block.is_error) resolve(resultText(block.content));
      else if (block?.type === 'tool_result' && !tool) resolve(undefined);
    });
    // With a prompt for each call, the loop takes none for a model that repeats itself.
    if (step !== ANSWER || !this.#actor.getSnapshot().matches('running'))
      this.#actor.send({ type: 'prompt', content: 'Go on.', delivery: 'steer' });
    this.#reply.resolve(step);
    return promise.finally(() => events.unsubscribe());
  }

  async #end(name: string, what: string, { input, output }: Record<string, unknown>): Promise<undefined> {
    const at = this.#open.findIndex((call) => call.name === name && sameJson(call.input, input ?? {}));
    const [call] = at < 0 ? [] : this.#open.splice(at, 1);
    if (!call) throw new TypeError(`The script ends a call of "${name}" that it has not started.`);
    if (what === 'error') call.reject(new Error('It failed.'));
    else if (what === 'unknown' && call.isWrite && this.#open.length === 0) await this.#crash();
    else Object.assign(call, { isWithheld: what === 'unknown' }).resolve(output);
    await waitFor(this.#actor, (snapshot) => {
      const { round, background } = getSession(snapshot);
      const open = [...(round?.calls.map((it) => it.call.id) ?? []), ...background.map((it) => it.toolUseId)];
      return !open.includes(call.toolUseId);
    });
  }

  async #crash(): Promise<void> {
    this.stop();
    this.#actor = this.#start();
    this.#actor.send({ type: 'continue' });
    await waitFor(this.#actor, (snapshot) => snapshot.matches('running'));
  }
}

/** Plays a finding's `script` on a real agent, with a scripted model and with stand-ins for the tools. */
export async function replayPlaybook(
  playbook: Playbook,
  { tools, script }: { tools: readonly AnyTool<never>[]; script: readonly PlaybookStep[] },
): Promise<PlaybookReplay> {
  const stage = new Stage(new StandIns(playbook, toolsOf(playbook, tools)));
  const states: PlaybookState[] = [];
  try {
    for (const step of script) {
      const refusal = await stage.take(step);
      if (refusal !== undefined) return { states, refusal };
      states.push(...[stage.state ?? []].flat());
    }
    return { states };
  } finally {
    stage.stop();
  }
}
