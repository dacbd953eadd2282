import type { Block, JournalEntry, JournalRecord, Message, ResultEvent } from '../../../index.ts';
import type { Mark, PriceList, Spend } from '../../../integration.ts';
import { type Cost, type Head, isTimed, type RunRow } from '../rows.ts';
import { Blocks } from './blocks.ts';
import { Calls, type EntryOf } from './calls.ts';
import { Charts } from './charts.ts';
import { addCost } from './cost.ts';
import { PlaybookTrack } from './playbook.ts';
import { Requests } from './requests.ts';
import { Sheet } from './sheet.ts';
import { describeContent, describeFailure, titleFrom } from './words.ts';

/** These happen only in a run, so they begin one that `continue` or an answer began. */
const OF_A_RUN: JournalEntry['type'][] = ['noted', 'relayed', 'replied', 'settled', 'started', 'asked', 'spent'];

/** Turns a session's entries into rows, whether they come from a store or from a running actor. */
export class Story {
  readonly sheet: Sheet = new Sheet();
  readonly requests: Requests;
  readonly calls: Calls;
  readonly blocks: Blocks;
  readonly charts: Charts = new Charts(this.sheet);
  readonly playbook: PlaybookTrack = new PlaybookTrack(this.sheet, this.charts);
  readonly #price: PriceList;
  readonly #prompts = new Map<string, Block[]>();
  /** When each prompt was delivered, by its uuid. */
  readonly #delivered = new Map<string, number>();
  #storesPlaybook: PlaybookTrack['machine'];
  #title = '';
  #cost: Cost | undefined;
  #run: RunRow | undefined;
  #isPaused = false;

  constructor(price: PriceList, playbook?: PlaybookTrack['machine']) {
    this.#storesPlaybook = playbook;
    this.#price = price;
    this.requests = new Requests(this.sheet, price);
    this.calls = new Calls(this.sheet, price);
    this.blocks = new Blocks(this.sheet, this.requests, this.calls);
  }

  get summary(): Pick<Head, 'title' | 'state' | 'cost'> {
    const open = this.calls.waitForHost ? 'waiting' : this.#isPaused ? 'paused' : 'running';
    return { title: this.#title, state: this.#run ? (this.#run.outcome ?? open) : 'new', cost: this.#cost };
  }

  /** A record is stamped when it is sent, which can be after a mark that follows an entry in it. */
  read({ time = 0, entries }: JournalRecord): void {
    let latest = time;
    const times = entries.toReversed().map((entry) => {
      if (entry.type === 'traced') latest = Math.min(latest, entry.marks[0]?.at ?? latest);
      return latest;
    });
    for (const entry of entries) this.take(entry, times.pop() ?? time);
  }

  take(entry: JournalEntry, time: number): void {
    if (entry.type === 'traced') return entry.marks.forEach((mark) => this.#mark(mark));
    if (entry.type === 'claimed') this.leave();
    // A failed request's cost comes between its end and its tombstones.
    if (entry.type !== 'spent') this.blocks.finishFailure();
    this.sheet.clock = entry.type === 'spent' ? this.sheet.clock : time;
    if (OF_A_RUN.includes(entry.type)) this.goOn();
    this.#enter(entry);
  }

  /** Work is under way, in the open run or in one that no prompt began. */
  goOn(): void {
    this.#isPaused = false;
    if (!this.#run || this.#run.outcome) this.#beginRun('');
  }

  /** For a run that stores no end: a compaction, or one whose store has failed. */
  noteResult({ reason, error }: ResultEvent): void {
    if (!this.#isPaused && this.#run?.outcome !== reason) this.#end({ reason, error, work: 'done' });
  }

  /** What an actor had under way ends where its record does, and not when the next actor comes. */
  leave(): void {
    this.requests.stop();
    this.calls.leave();
  }

  /** The host has stopped the actor. */
  stop(): void {
    if (this.#isPaused || this.#run?.outcome) return;
    this.calls.stop();
    this.#endRun('unfinished');
  }

  #enter(entry: JournalEntry): void {
    const { sheet, requests, calls, blocks } = this;
    switch (entry.type) {
      case 'claimed':
        if (this.#run && !this.#run.outcome) sheet.say('resumed', 'notice', 'Another actor took up the run');
        return;
      case 'labelled':
        this.#title = entry.title ?? this.#title;
        // The playbook that the viewer was given for a store's sessions is not their sub-agents'.
        if (entry.subAgent) this.#storesPlaybook = undefined;
        return;
      case 'seeded':
        return this.#seed(entry.messages);
      case 'checkpoint':
        // One with `previous` only restates what came before it.
        return entry.previous === undefined ? this.#seed(entry.session.messages ?? []) : undefined;
      case 'configured':
        return void sheet.say('configure', 'quiet', JSON.stringify(entry.config));
      case 'queued':
        return void this.#prompts.set(entry.prompt.uuid, entry.prompt.content);
      case 'withdrawn':
        return void (sheet.say('withdrawn', 'plain', this.#takePrompt(entry.uuid)).isRetracted = true);
      case 'delivered':
        return this.#deliver(entry);
      case 'noted':
        return void sheet.say('note', 'notice', entry.text);
      case 'posted': {
        if ('note' in entry.mail) return void sheet.say('note', 'notice', entry.mail.note);
        const { toolUseId, name, content, isError } = entry.mail.outcome;
        return calls.end('late_outcome', calls.laneOf(toolUseId, name), content, isError);
      }
      case 'replied':
        requests.noteReply(entry.model, entry.stopReason);
        calls.forgetEnded();
        return entry.content.forEach((block, at) => blocks.close(entry.uuids[at] ?? '', block));
      case 'spent':
        return this.#spend(entry.spend);
      case 'asked':
        return calls.ask(entry);
      case 'answered':
        return calls.answer(entry);
      case 'started':
        return calls.start(entry.toolUseId);
      case 'settled':
        return calls.settle(entry);
      case 'edited':
        if (entry.edit.tokens === undefined) return;
        requests.cache.cause ??= 'compaction';
        // Later formats have a mark that says more.
        if (!isTimed(sheet.clock))
          sheet.say('compaction', 'notice', `The history was edited down to ${entry.edit.tokens} tokens`);
        return;
      case 'returned':
        entry.retracted.forEach((uuid) => blocks.strike(uuid));
        return void sheet.say('review', 'notice', 'The answer was sent back');
      case 'moved':
        this.playbook.machine ??= this.#storesPlaybook;
        return this.playbook.move(entry, entry.toolUseId === undefined ? undefined : calls.find(entry.toolUseId));
      case 'rewound':
        return this.#rewind(entry.before);
      case 'ended':
        return this.#end(entry);
    }
  }

  #mark(mark: Mark): void {
    const { sheet, requests, calls, blocks } = this;
    if (mark.type !== 'retracted') blocks.finishFailure();
    sheet.clock = mark.at;
    if (mark.type !== 'repair') this.goOn();
    switch (mark.type) {
      case 'request':
        blocks.endAttempt();
        calls.forgetEnded();
        return requests.begin(mark);
      case 'response':
        requests.end(mark);
        return blocks.noteResponse(mark);
      case 'tool_start':
        return calls.start(mark.toolUseId);
      case 'tool_end':
        return calls.noteReturn(mark.toolUseId);
      case 'retracted':
        return blocks.takeBack(mark);
      case 'retry': {
        const text = `Retry ${mark.attempt} follows in ${Math.round(mark.delayMs)} ms`;
        return void sheet.say('retry', 'notice', text, requests.wait('backoff', 'backoff'));
      }
      case 'capacity_wait': {
        const why = mark.cause === 'rate_limit' ? 'its rate limit' : 'another request to fill the cache';
        return void sheet.say(
          'capacity',
          'notice',
          `${mark.model} waits for ${why}`,
          requests.wait('capacity', 'capacity'),
        );
      }
      case 'cache_lost':
        requests.cache.cause = mark.cause;
        return;
      case 'fallback':
        if (mark.kind === 'model') return void sheet.say('new_model', 'notice', `${mark.from} → ${mark.to}`);
        return void sheet.say('fallback', 'notice', 'The same request, without streaming');
      case 'compaction': {
        const { step, trigger, tokensBefore, tokensAfter, error } = mark;
        sheet.say(
          'compaction',
          'notice',
          `${step} (${trigger}): ${error ?? `${tokensBefore} → ${tokensAfter} tokens`}`,
        );
        // A run that only compacts stores no end.
        if (trigger === 'manual' && this.#run?.title === '') this.#endRun(error ? 'error' : 'completed');
        return;
      }
      case 'repair':
        return void sheet.say('repair', 'notice', mark.changes.join('\n'));
    }
  }

  #seed(messages: readonly Message[]): void {
    for (const { role, content } of messages) this.sheet.say(role, 'quiet', describeContent(content));
  }

  #takePrompt(uuid: string): string {
    const text = describeContent(this.#prompts.get(uuid) ?? []);
    this.#prompts.delete(uuid);
    return text;
  }

  #deliver({ uuid, steered }: EntryOf<'delivered'>): void {
    const text = this.#takePrompt(uuid);
    this.#title ||= titleFrom(text);
    if (steered) this.goOn();
    else this.#beginRun(titleFrom(text));
    this.playbook.machine ??= this.#storesPlaybook;
    this.playbook.begin();
    this.#delivered.set(uuid, this.sheet.say(steered ? 'steer' : 'prompt', 'prompt', text).at);
  }

  #rewind(before: string): void {
    this.blocks.strikeFrom(this.#delivered.get(before) ?? 0);
    this.requests.cache.cause = 'rewind';
    if (this.#run && !this.#run.outcome) this.#endRun('rewound');
    this.sheet.say('rewind', 'notice', 'The session went back to before an earlier prompt');
  }

  #spend(spend: Spend): void {
    this.#cost = addCost(this.#cost, spend, this.#price);
    if (spend.toolUseId === undefined) this.requests.spend(spend, this.calls.areOpen);
    else this.calls.spend(spend.toolUseId, spend);
  }

  #end({ work, reason, error }: Omit<EntryOf<'ended'>, 'type'>): void {
    const outcome = reason ?? (work === 'done' ? 'completed' : 'aborted_streaming');
    this.blocks.endAttempt();
    this.leave();
    this.#isPaused = work === 'open' && !error;
    if (this.#isPaused) return void this.sheet.say('paused', 'notice', 'The run is left for another actor');
    if (error) this.sheet.say('result', 'bad', describeFailure(error));
    else this.sheet.say('result', outcome === 'completed' ? 'quiet' : 'notice', outcome);
    this.#endRun(outcome);
  }

  #beginRun(title: string): void {
    if (!this.#run?.outcome) this.#endRun('unfinished');
    this.#isPaused = false;
    this.#run = this.sheet.add<RunRow>({ kind: 'run', ...this.sheet.place(), title });
  }

  #endRun(outcome: string): void {
    this.blocks.endAttempt();
    this.requests.stop();
    if (this.#run) this.sheet.change(this.#run, { outcome, endedAt: this.sheet.tick() });
  }
}
