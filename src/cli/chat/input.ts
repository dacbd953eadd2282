import type { AgentCommand } from '../../index.ts';
import { LineEditor } from '../terminal/line-editor.ts';
import { Answers, type Question } from './answers.ts';

/** Longer than the gap between the keys of someone typing, and than it takes to notice a question. */
export const QUIET_MS = 600;

/** `/playbook released`, or with the whole event as JSON. The agent refuses what is no event of the host's. */
function playbookCommandIn(line: string): AgentCommand | undefined {
  const [, event] = /^\/playbook\s+(\S.*)$/s.exec(line.trim()) ?? [];
  if (event === undefined) return undefined;
  try {
    return { type: 'playbook', event: JSON.parse(event) };
  } catch {
    return { type: 'playbook', event: { type: event } };
  }
}

/**
 * Turns typed lines into prompts and answers. An answer has a line of its own, which opens only when the keyboard has
 * been quiet with the question on the screen. Until then keys go on into the draft, and the draft is kept for later.
 */
export class Input {
  readonly answers: Answers;
  readonly #draft: LineEditor;
  readonly #answer: LineEditor;
  readonly #onOpen: () => void;
  #question: Question | undefined;
  #isAnswering = false;
  #quiet: NodeJS.Timeout | undefined;

  constructor(send: (command: AgentCommand) => void, onOpen: () => void) {
    this.#onOpen = onOpen;
    this.answers = new Answers(send);
    this.#draft = new LineEditor((line) => {
      if (line.trim()) send(playbookCommandIn(line) ?? { type: 'prompt', content: line, delivery: 'steer' });
      else if (this.#question === undefined) send({ type: 'continue' });
    });
    this.#answer = new LineEditor((line) => {
      const question = this.#question;
      if (!question || !line.trim()) return;
      this.ask(undefined);
      this.answers.give(question, line.trim());
    });
  }

  get isAnswering(): boolean {
    return this.#isAnswering;
  }

  get editor(): LineEditor {
    return this.#isAnswering ? this.#answer : this.#draft;
  }

  /** Says which call's question is on the screen, if any. */
  ask(question: Question | undefined): void {
    if (question?.toolUseId === this.#question?.toolUseId && question?.kind === this.#question?.kind) return;
    this.#question = question;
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
