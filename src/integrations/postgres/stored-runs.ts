import type { Block, JournalEntry, ResultEvent, UserEvent } from '../../index.ts';
import { isToolUse, textOf, userText } from '../../../machines/messages/messages.ts';
import { addSpend, NO_USAGE } from '../../../machines/messages/usage.ts';
import type { MessageEvent } from './open-run.ts';

/** A run as the journal has it, however many actors took part. */
export interface StoredRun {
  /** In the order in which an actor announces them, up to the first call without a result. */
  messages: MessageEvent[];
  /** As far as the journal tells: it does not keep `output`. */
  result: ResultEvent;
  hasEnded: boolean;
}

export const emptyResult = (runId: string): ResultEvent => ({
  type: 'result',
  runId,
  reason: 'aborted_streaming',
  text: '',
  usage: NO_USAGE,
  turnCount: 0,
});

export function storedRuns(entries: readonly JournalEntry[]): StoredRun[] {
  const runs: StoredRun[] = [];
  const prompts = new Map<string, Block[]>();
  const answers = new Map<string | undefined, UserEvent>();
  let openCalls: string[] = [];
  const begin = (runId: string): StoredRun => {
    const last = runs.at(-1);
    if (last) last.hasEnded = true;
    const run = { messages: [], result: emptyResult(runId), hasEnded: false };
    runs.push(run);
    return run;
  };
  /** A run that `continue` began has no prompt to name it. */
  const current = (): StoredRun => {
    const last = runs.at(-1);
    return last && !last.hasEnded ? last : begin(crypto.randomUUID());
  };
  const userEvent = (uuid: string, content: Block[]): UserEvent => {
    return { type: 'user', runId: current().result.runId, uuid, message: { role: 'user', content } };
  };

  for (const entry of entries) {
    if (entry.type === 'queued') {
      prompts.set(entry.prompt.uuid, entry.prompt.content);
    } else if (entry.type === 'delivered') {
      const run = entry.steered ? current() : begin(entry.uuid);
      run.messages.push(userEvent(entry.uuid, prompts.get(entry.uuid) ?? []));
    } else if (entry.type === 'noted') {
      current().messages.push({ ...userEvent(entry.uuid, userText(entry.text).content), synthetic: true });
    } else if (entry.type === 'replied') {
      const { messages, result } = current();
      const { content, uuids, model } = entry;
      for (const [at, block] of content.entries()) {
        const message = { id: uuids[0] ?? '', model, role: 'assistant' as const, content: [block] satisfies [Block] };
        messages.push({ type: 'assistant', runId: result.runId, uuid: uuids[at] ?? '', message });
      }
      // Only results that go back to the model begin a new turn.
      if (result.turnCount === 0 || answers.size > 0) result.turnCount += 1;
      openCalls = content.filter(isToolUse).map(({ id }) => id);
      answers.clear();
      result.text = textOf(content);
    } else if (entry.type === 'settled') {
      answers.set(entry.result.tool_use_id, userEvent(entry.uuid, [entry.result]));
      for (let answer = answers.get(openCalls[0]); answer; answer = answers.get(openCalls[0])) {
        current().messages.push(answer);
        openCalls.shift();
      }
    } else if (entry.type === 'spent') {
      const { result } = current();
      result.usage = addSpend(result.usage, entry.spend);
    } else if (entry.type === 'ended' && entry.work !== 'open') {
      const run = current();
      run.hasEnded = true;
      run.result.reason = entry.reason ?? (entry.work === 'done' ? 'completed' : 'aborted_streaming');
      if (entry.error) run.result.error = entry.error;
    }
  }
  return runs;
}
