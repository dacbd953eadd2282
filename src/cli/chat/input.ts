import type { AgentCommand } from '../../index.ts';
import { LineEditor } from '../terminal/line-editor.ts';

/** Longer than the gap between the keys of someone typing, and than it takes to notice a question. */
export const QUIET_MS = 600;

function answerTo(toolUseId: string, line: string): AgentCommand {
  if (/^y(es)?$/i.test(line)) return { type: 'approve', toolUseId };
  const message = /^no?$/i.test(line) ? 'The user said no.' : `The user said no, and wrote: ${line}`;
  return { type: 'deny', toolUseId, message };
}

/**
 * Turns typed lines into prompts and answers. An answer has a line of its own, which opens only when the keyboard has
 * been quiet with the question on the screen. Until then keys go on into the draft, and the draft is kept for later.
 */
export class Input {
  readonly #draft: LineEditor;
  readonly #answer: LineEditor;
  readonly #onOpen: () => void;
  #question: string | undefined;
  #isAnswering = false;
  #quiet: NodeJS.Timeout | undefined;

  constructor(send: (command: AgentCommand) => void, onOpen: () => void) {
    this.#onOpen = onOpen;
    this.#draft = new LineEditor((line) => {
      if (line.trim()) send({ type: 'prompt', content: line, delivery: 'steer' });
      else if (this.#question === undefined) send({ type: 'continue' });
    });
    this.#answer = new LineEditor((line) => {
      const toolUseId = this.#question;
      if (toolUseId === undefined || !line.trim()) return;
      this.ask(undefined);
      send(answerTo(toolUseId, line.trim()));
    });
  }

  get isAnswering(): boolean {
    return this.#isAnswering;
  }

  get editor(): LineEditor {
    return this.#isAnswering ? this.#answer : this.#draft;
  }

  /** Says which call's question is on the screen, if any. */
  ask(toolUseId: string | undefined): void {
    if (toolUseId === this.#question) return;
    this.#question = toolUseId;
    this.#isAnswering = false;
    this.#answer.clear();
    this.noteTyping();
  }

  noteTyping(): void {
    clearTimeout(this.#quiet);
    this.#quiet = undefined;
    if (this.#question === undefined || this.#isAnswering) return;
    // Timers run before input is read, so keys that came while the process was busy get one more turn to count.
    const quiet = setTimeout(() => setImmediate(() => this.#quiet === quiet && this.#open()), QUIET_MS);
    this.#quiet = quiet;
  }

  #open(): void {
    this.#isAnswering = true;
    this.#onOpen();
  }
}
