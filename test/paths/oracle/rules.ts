import { isDeepStrictEqual } from 'node:util';
import { applyEntries } from '../../../machines/journal/fold.ts';
import { EMPTY_SESSION } from '../../../machines/journal/session.ts';
import { brokenHistoryRule } from '../../../src/testing/history-rules.ts';
import { SESSION_ID } from '../environment/commands.ts';
import { WAITS_FOR_STORE } from '../environment/effects.ts';
import { TOOLS } from '../environment/tools.ts';
import { OpenLoopRules } from './open-loop-rules.ts';

const blocksOf = (messages) => messages.flatMap(({ content }) => content);

/** What a host would have seen of a stored session. A result is announced only after those of the calls before it. */
function storedTranscript(journal) {
  const { messages, round } = applyEntries(EMPTY_SESSION, journal);
  const announced =
    round?.calls.slice(
      0,
      round.calls.findIndex(({ settled }) => !settled),
    ) ?? [];
  return [...blocksOf(messages), ...announced.map(({ settled }) => settled.result)].map((block) => ({ block }));
}

/** The model reads a late outcome as the result of a call that the loop makes. */
function blocksOfOutcome({ uuid, toolUseId, name, content, isError }) {
  const id = `late_outcome_${uuid.replaceAll('-', '')}`;
  return [
    { type: 'tool_use', id, name: 'late_outcome', input: { tool: name, tool_use_id: toolUseId } },
    { type: 'tool_result', tool_use_id: id, content, ...(isError && { is_error: true }) },
  ];
}

/** A review may retract what an earlier run or actor announced. */
const isTakenBackBy = ({ message }, { event, block }) =>
  event
    ? isDeepStrictEqual({ ...event, runId: message.runId }, message)
    : isDeepStrictEqual([block], message.message.content);

const TOLD_TO_PARENT = ['result', 'approval_request', 'tool_request'];

const showsContent = (sent) =>
  sent?.type === 'model.block' ||
  sent?.events?.[0].type === 'content_block_delta' ||
  (sent?.type === 'model.done' && sent.stopReason !== 'refusal');

/** The promises that hold on every path, checked on what the host, the store and the tools see, with no model of the loop. */
export class Rules {
  #settings;
  #journal;
  #hasParent;
  #toldPhase;
  #openLoop;
  /** How many entries of the journal a flush has confirmed. */
  #durable;
  #flushes = new Map();
  /** The announced blocks that no tombstone has taken back. */
  #transcript;
  #uuids = new Set();
  #callsRun = new Set();
  #prompts = new Set();
  #openRun;
  #endedRuns = new Set();
  /** The runs that a fate has named, until their result. */
  #promisedRuns = new Set();
  /** The last probe or retry that was planned, until its edit is stored or something else is sent. */
  #trial;
  #unchecked = [];
  #isRewinding = false;
  #problems = [];

  constructor(settings, journal, hasParent) {
    this.#hasParent = hasParent;
    this.#openLoop = new OpenLoopRules(settings, journal, (holds, rule) => this.#require(holds, rule));
    this.#settings = settings;
    this.#journal = journal;
    this.#durable = journal.length;
    this.#transcript = storedTranscript(journal);
  }

  #require(holds, rule) {
    if (!holds) this.#problems.push(`broken rule: ${rule}`);
  }

  noteMove(wait, answer) {
    this.#openLoop.noteMove(wait, answer);
    if (wait && !answer.error) this.#durable = Math.max(this.#durable, this.#flushes.get(wait) ?? 0);
    if (wait?.name === 'mendHistory') this.#trial = answer.output?.messages && { ...answer.output };
    if (wait?.name === 'prepareRequest') this.#trial = undefined;
    if (wait?.name === 'model' && this.#trial) this.#trial.isAccepted ||= showsContent(answer.send);
    this.#isRewinding = wait?.name === 'planRewind';
    if (answer.type === 'prompt') this.#prompts.add(answer.uuid);
    if (answer.type === 'withdraw') this.#prompts.delete(answer.uuid);
  }

  follow({ events, entries, fates, toParent, started }, waits) {
    for (const { fate } of fates) if (fate.type === 'taken') this.#promisedRuns.add(fate.runId);
    for (const { uuid, fate } of fates)
      if (fate.type === 'repeated' || (fate.type === 'withdrawn' && this.#isRewinding)) this.#prompts.delete(uuid);
    if (this.#hasParent) this.#checkParent(events, toParent);
    this.#journal.push(...entries);
    this.#openLoop.follow(entries, events, waits);
    for (const { edit } of entries) if (edit) this.#noteEdit(edit);
    for (const event of events) this.#hear(event);
    for (const effect of started) {
      if (WAITS_FOR_STORE.has(effect.name)) this.#flushes.set(effect, this.#journal.length);
      if (effect.name === 'runTool') this.#checkStart(effect.input.call, waits);
    }
    this.#unchecked = started.filter(({ name }) => name === 'model');
    return this.#problems;
  }

  #noteEdit(edit) {
    const [block] = edit.parts[0].content;
    if (/^(probe|retry) /.test(block.text)) {
      const { next, isAccepted, edit: tried } = this.#trial ?? {};
      this.#require(
        next === 'retry' && isAccepted && edit === tried,
        'of the edits that are tried, only that of an accepted retry is stored',
      );
      this.#trial = undefined;
    }
    this.#transcript.unshift({ block });
    if (block.text !== 'no prompt') return;
    this.#transcript.length = blocksOf(applyEntries(EMPTY_SESSION, this.#journal).messages).length;
  }

  #checkParent(events, toParent) {
    const due = events
      .filter(({ type }) => TOLD_TO_PARENT.includes(type))
      .map((event) => ({ ...event, type: `agent.${event.type}`, sessionId: SESSION_ID }));
    const others = toParent.filter(({ phase }) => !phase);
    this.#toldPhase = toParent.findLast(({ phase }) => phase)?.phase ?? this.#toldPhase;
    this.#require(isDeepStrictEqual(others, due), 'a parent gets each result and each request');
  }

  get #unanswered() {
    const blocks = this.#transcript.map(({ block }) => block);
    return blocks.filter(({ type, id }) => type === 'tool_use' && !blocks.some((it) => it.tool_use_id === id));
  }

  #hear(event) {
    const { type, runId } = event;
    const isBetweenRuns = runId === '' && !this.#openRun && (type === 'playbook_move' || this.#isRewinding);
    this.#require(runId || isBetweenRuns, 'every event but those of a rewind, or of a move at rest, names its run');
    this.#require(!this.#endedRuns.has(runId), 'a run has one result, and it is the last event');
    const isOfOpenRun = type === 'result' || isBetweenRuns || runId === (this.#openRun ??= runId);
    this.#require(isOfOpenRun, 'a run ends before the next begins');
    if (type === 'rewound') this.#transcript = [];
    if (type === 'assistant' || type === 'user') this.#announce(event);
    if (type === 'late_outcome') this.#transcript.push(...blocksOfOutcome(event).map((block) => ({ block })));
    if (type === 'tombstone') {
      const at = this.#transcript.findLastIndex((it) => isTakenBackBy(event, it));
      this.#require(at >= 0, 'a tombstone repeats an event that still counts');
      this.#transcript.splice(at, 1);
    }
    if (type === 'approval_request' || type === 'tool_request') {
      this.#require(
        this.#replyIsDurable(event.parentToolUseId ?? event.toolUseId),
        'a call asks only once its reply is stored',
      );
    }
    if (type !== 'result') return;
    this.#endedRuns.add(runId);
    this.#promisedRuns.delete(runId);
    this.#prompts.delete(runId);
    if (runId === this.#openRun) this.#openRun = undefined;
  }

  #announce(event) {
    const [block] = event.message.content;
    this.#require(!this.#uuids.has(event.uuid), 'no message is announced twice');
    this.#uuids.add(event.uuid);
    this.#prompts.delete(event.uuid);
    if (block.type === 'tool_result') {
      this.#require(
        this.#unanswered.some(({ id }) => id === block.tool_use_id),
        'a result answers an open call',
      );
    }
    // The history holds one whole reply and then its results, though results can come while the reply still streams.
    const last = this.#transcript.findLastIndex((it) => it.block.type !== 'tool_result');
    const joinsReply = event.type === 'assistant' && this.#transcript[last]?.event?.message.id === event.message.id;
    this.#transcript.splice(joinsReply ? last + 1 : this.#transcript.length, 0, { event, block });
  }

  #isDurable(isWanted) {
    return this.#journal.slice(0, this.#durable).some(isWanted);
  }

  #replyIsDurable(callId) {
    return this.#isDurable(({ content, messages = [] }) =>
      (content ?? blocksOf(messages)).some(({ id }) => id === callId),
    );
  }

  #checkStart({ id, name }, waits) {
    const { effect, exclusive, answeredBy } = TOOLS[name];
    const tools = waits.filter((wait) => wait.name === 'runTool').map(({ input }) => TOOLS[input.call.name]);
    const running = tools.filter((tool) => tool.answeredBy !== 'background');
    const later = this.#transcript.slice(this.#transcript.findIndex(({ block }) => block.id === id) + 1);
    const ahead = later.filter(
      ({ block }) => this.#callsRun.has(block.id) && (exclusive || TOOLS[block.name].exclusive),
    );
    const ranBefore = this.#callsRun.has(id);
    this.#callsRun.add(id);
    this.#require(running.length <= this.#settings.maxConcurrency, 'no more calls run than the limit allows');
    this.#require(running.length <= 1 || !running.some((tool) => tool.exclusive), 'an exclusive call runs alone');
    this.#require(ahead.length === 0, 'no call overtakes an exclusive one, and an exclusive one overtakes none');
    const leavesTurn = answeredBy && this.#settings.hasStore;
    this.#require(!leavesTurn || this.#replyIsDurable(id), 'no call leaves its turn before its reply is stored');
    if (effect === 'read' || answeredBy === 'host') return;
    const isStart = ({ type, toolUseId }) => type === 'started' && toolUseId === id;
    this.#require(
      this.#replyIsDurable(id) && this.#isDurable(isStart),
      'no write runs before its reply and its start are stored',
    );
    if (effect !== 'write') return;
    const count = (type) => this.#journal.filter((entry) => entry.type === type && entry.toolUseId === id).length;
    this.#require(!ranBefore && count('started') - count('unstarted') === 1, 'no write runs twice');
  }

  #checkRequest({ purpose, messages }) {
    const problem = brokenHistoryRule(messages);
    this.#require(!problem, `every request is valid (${problem})`);
    if (purpose === 'summary') return;
    const marker = this.#trial?.edit.parts[0].content ?? [];
    const shown = [...marker, ...this.#transcript.map(({ block }) => block)];
    this.#require(isDeepStrictEqual(blocksOf(messages), shown), 'the history is what was announced and not taken back');
    const isPrompt = ({ type }) => type === 'delivered';
    this.#require(!this.#journal.slice(this.#durable).some(isPrompt), 'a prompt is stored before its request goes out');
  }

  /** The checks that cost more, for the last move only. */
  audit({ value, tags, context: { session, inbox } }) {
    // After a result, the phase is told in a microtask, and no path waits for one.
    const phaseIsDue = this.#toldPhase && this.#endedRuns.size === 0;
    this.#require(!phaseIsDue || tags.has(this.#toldPhase), 'a parent knows the phase');
    for (const { input } of this.#unchecked) this.#checkRequest(input);
    const isWaiting = (uuid) => [...session.queue, ...inbox].some((it) => it.uuid === uuid);
    this.#require([...this.#prompts].every(isWaiting), 'no prompt is lost');
    if (session === EMPTY_SESSION) return this.#problems;
    const reloaded = applyEntries(EMPTY_SESSION, JSON.parse(JSON.stringify(this.#journal)));
    this.#require(isDeepStrictEqual(reloaded, session), 'the journal folds to the live session');
    if (value.running) return this.#problems;
    const leftOpen = reloaded.round?.calls.map(({ call }) => call.id) ?? [];
    this.#require(this.#openRun === undefined, 'every run ends in a result');
    this.#require(this.#promisedRuns.size === 0, 'whoever is told that a run took them hears its result');
    this.#require(
      this.#unanswered.every(({ id }) => leftOpen.includes(id)),
      'every call has a result, or is open in the journal',
    );
    return this.#problems;
  }
}
