import type { AnyMachineSnapshot } from 'xstate';
import type { AgentEvent, JournalEntry, JournalRecord } from '../../../index.ts';
import { describeError, isRecord } from '../../../integration.ts';
import type { Activity, Head, LineRow, StepRow } from '../rows.ts';
import type { Story } from '../story/story.ts';
import { describeFailure } from '../story/words.ts';
import type { Step } from './steps.ts';

export const MAX_SESSION_BYTES: number = 32 * 2 ** 20;

const activityOf = (type: string): Activity =>
  type === 'text' || type === 'thinking' ? type : type.endsWith('tool_use') ? 'input' : 'writing';

/** A sub-agent reports each of its events as progress, and has a log of its own. */
const isSubAgentEvent = (data: unknown): boolean => isRecord(data) && 'sessionId' in data && isRecord(data.event);

/** A story, and what only a running actor can add to it: text as it streams, progress, and the steps of its charts. */
export class LiveSession {
  readonly story: Story;
  readonly id: string;
  readonly parent: string | undefined;
  hasActor = true;
  readonly #startedAt = Date.now();
  readonly #progress = new Map<number, LineRow>();
  /** The turns and calls that have an active state. */
  readonly #lit = new Map<string, Step>();
  /** What waits until the stored part of the session has been read. */
  #backlog: (() => void)[] | undefined;
  #runId = '';

  constructor(story: Story, id: string, parent: string | undefined) {
    this.story = story;
    this.id = id;
    this.parent = parent;
  }

  get head(): Head {
    return { id: this.id, parent: this.parent, time: this.#startedAt, ...this.story.summary };
  }

  /** Puts what earlier actors stored ahead of what this one does. */
  async recall(load: () => Promise<JournalRecord[]>): Promise<void> {
    const backlog: (() => void)[] = [];
    this.#backlog = backlog;
    try {
      for (const record of await load()) this.story.read(record);
      this.story.leave();
    } catch (error) {
      this.story.sheet.say('store', 'bad', `What was stored before could not be read: ${describeError(error)}`);
    }
    this.#backlog = undefined;
    for (const write of backlog) write();
  }

  takeEntry(entry: JournalEntry): void {
    this.#write((time) => this.story.take(entry, time));
  }

  takeEvent(event: AgentEvent): void {
    this.#write(() => this.#hear(event));
  }

  takeStep(step: Step, time?: number): void {
    this.#write(() => this.#addStep(step), time);
  }

  /** Its moves are told by their entries, which a stored session has too. */
  showPlaybook({ machine, value }: AnyMachineSnapshot): void {
    this.story.playbook.machine = { root: machine.root, initial: value };
    this.#write(() => this.story.playbook.begin());
  }

  noteRun(runId: string): void {
    this.#write(() => {
      if (runId !== this.#runId) this.story.goOn();
      this.#runId = runId;
    });
  }

  stop(): void {
    this.hasActor = false;
    this.#write(() => {
      this.story.stop();
      this.#dimChildren();
      this.#runId = '';
    });
  }

  #write(change: (time: number) => void, time = Date.now()): void {
    if (this.#backlog) return void this.#backlog.push(() => this.#write(change, time));
    const { sheet } = this.story;
    sheet.clock = time;
    change(time);
    if (sheet.size > MAX_SESSION_BYTES) sheet.shrinkTo(MAX_SESSION_BYTES * 0.9);
  }

  #addStep(step: Step): void {
    const { sheet } = this.story;
    const { picture, ...fields } = step;
    const chart = picture && this.story.charts.show(picture);
    sheet.add<StepRow>({ kind: 'step', ...sheet.place(), ...fields, chart });
    if (!picture && /^(turn|toolCall)\./.test(step.active[0] ?? '')) this.#lit.set(step.actor, step);
    else this.#lit.delete(step.actor);
  }

  /** An actor that ends by a throw sends no last snapshot, and would stay lit. */
  #dimChildren(): void {
    for (const step of this.#lit.values()) this.#addStep({ ...step, active: [], edges: [] });
    this.#progress.clear();
  }

  #hear(event: AgentEvent): void {
    const { sheet, blocks } = this.story;
    switch (event.type) {
      case 'stream_event':
        return this.#stream(event.event);
      case 'assistant':
        return blocks.close(event.uuid, event.message.content[0]);
      case 'progress':
        return isSubAgentEvent(event.data) ? undefined : this.#noteProgress(event.toolUseId, event.data);
      case 'result':
        // A refused command has a result of its own, even in the middle of a run.
        if (event.runId === this.#runId) {
          this.story.noteResult(event);
          this.#dimChildren();
        } else if (event.error) sheet.say('refused', 'bad', describeFailure(event.error));
    }
  }

  #noteProgress(toolUseId: string, data: unknown): void {
    const { sheet, calls } = this.story;
    const lane = calls.laneOf(toolUseId);
    const line = this.#progress.getOrInsertComputed(lane.id, () => sheet.say('progress', 'quiet', '', lane));
    sheet.change(line, { text: typeof data === 'string' ? data : (JSON.stringify(data) ?? '') });
  }

  #stream(event: Extract<AgentEvent, { type: 'stream_event' }>['event']): void {
    const { sheet, requests, blocks } = this.story;
    if (event.type === 'content_block_start') {
      const block = event.content_block;
      if (requests.lane && !requests.lane.outcome) sheet.advance(requests.lane, activityOf(block.type));
      blocks.begin(block.type, 'name' in block ? `${block.name} ` : '');
    }
    if (event.type !== 'content_block_delta') return;
    const { delta } = event;
    if (delta.type === 'text_delta') blocks.grow(delta.text);
    if (delta.type === 'thinking_delta') blocks.grow(delta.thinking);
    if (delta.type === 'input_json_delta') blocks.grow(delta.partial_json);
  }
}
