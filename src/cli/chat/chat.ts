import type { Key } from 'node:readline';
import { styleText } from 'node:util';
import { getMessages, getQueue, observe, viewOf } from '../../index.ts';
import type { Arguments } from '../arguments.ts';
import { EXIT, exitCodeOfSignal, onStopSignal, UsageError } from '../exit.ts';
import { openSession, type Session } from '../session.ts';
import { prose } from '../terminal/escape.ts';
import { Keyboard } from '../terminal/keyboard.ts';
import { NO_FRAME, Screen } from '../terminal/screen.ts';
import { footer } from './footer.ts';
import { Input } from './input.ts';
import { dim } from './rows.ts';
import { Transcript } from './transcript.ts';

const FRAME_MS = 25;

/** Joins a session to the terminal. */
class Chat {
  readonly #session: Session;
  readonly #resumeCommand: string;
  readonly #screen = new Screen(process.stdout);
  readonly #transcript: Transcript;
  readonly #input: Input;
  readonly #keyboard: Keyboard;
  #leave: ((code: number) => void) | undefined;
  #nextFrame: NodeJS.Timeout | undefined;
  #isAboutToLeave = false;

  constructor(session: Session, agentPath: string | undefined) {
    const path = agentPath && (/^[\w./-]+$/.test(agentPath) ? agentPath : JSON.stringify(agentPath));
    this.#resumeCommand = `agentchart ${path ? `--agent ${path} ` : ''}--resume ${session.sessionId}`;
    this.#session = session;
    this.#transcript = new Transcript(viewOf(session.stored?.transcript ?? []), this.#screen.width);
    this.#input = new Input((command) => session.actor.send(command), this.#redraw);
    this.#keyboard = new Keyboard(process.stdin, process.stdout, {
      onKey: (text, key) => this.#typed(() => this.#press(text, key), key.ctrl && key.name === 'c'),
      onPaste: (text) => this.#typed(() => this.#input.editor.paste(text)),
    });
  }

  async run(prompt: string): Promise<number> {
    const { actor, stored } = this.#session;
    const { promise: left, resolve: leave, reject } = Promise.withResolvers<number>();
    this.#leave = leave;
    observe(actor).subscribe({
      next: (event) => this.#input.answers.triesAgainAfter(event) || this.#show(() => this.#transcript.apply(event)),
      error: reject,
    });
    actor.subscribe({ next: this.#redraw, error: reject });
    onStopSignal((signal) => leave(exitCodeOfSignal(signal)));
    // The terminal has gone.
    const hangUp = (): void => leave(exitCodeOfSignal('SIGHUP'));
    process.stdin.on('end', hangUp).on('error', hangUp);
    process.stdout.on('error', hangUp);
    process.stdout.on('resize', () => this.#show(() => this.#transcript.resize(this.#screen.width)));
    this.#keyboard.take();
    if (prompt) actor.send({ type: 'prompt', content: prompt });
    else if (stored?.unfinished || stored?.queue.length) actor.send({ type: 'continue' });
    this.#draw();
    return left.finally(() => this.#end());
  }

  async #end(): Promise<void> {
    this.#leave = undefined;
    clearTimeout(this.#nextFrame);
    this.#input.ask(undefined);
    this.#keyboard.release();
    await this.#session.close().finally(() => this.#screen.draw(this.#transcript.takeLasting(), NO_FRAME));
    const snapshot = this.#session.actor.getSnapshot();
    if (getMessages(snapshot).length + getQueue(snapshot).length === 0) return;
    this.#screen.draw(['', dim(`To go on: ${prose(this.#resumeCommand)}`)], NO_FRAME);
  }

  #show(change: () => void): void {
    change();
    this.#redraw();
  }

  #typed(handle: () => void, isCtrlC = false): void {
    if (!this.#leave) return;
    if (!isCtrlC) this.#isAboutToLeave = false;
    this.#input.noteTyping();
    this.#show(handle);
  }

  #press(text: string | undefined, key: Key): void {
    const { editor } = this.#input;
    const name = key.ctrl ? `ctrl-${key.name}` : key.name;
    if (name === 'escape') this.#session.actor.send({ type: 'abort' });
    else if (name === 'ctrl-c') this.#interrupt();
    else if (name === 'ctrl-d' && editor.isEmpty) this.#leave?.(EXIT.completed);
    else if (name === 'ctrl-z') this.#suspend();
    else editor.press(text, key);
  }

  #interrupt(): void {
    const { actor } = this.#session;
    const { editor } = this.#input;
    if (actor.getSnapshot().matches('running')) actor.send({ type: 'abort' });
    else if (!editor.isEmpty) editor.clear();
    else if (this.#isAboutToLeave) this.#leave?.(exitCodeOfSignal('SIGINT'));
    else this.#isAboutToLeave = true;
  }

  #suspend(): void {
    if (process.platform === 'win32') return;
    this.#screen.draw([], NO_FRAME);
    this.#keyboard.release();
    // The whole job stops, as for the terminal's own Ctrl-Z, and the call returns once it is continued.
    process.kill(0, 'SIGTSTP');
    this.#keyboard.take();
  }

  readonly #redraw = (): void => {
    if (this.#leave) this.#nextFrame ??= setTimeout(() => this.#draw(), FRAME_MS);
  };

  #draw(): void {
    clearTimeout(this.#nextFrame);
    this.#nextFrame = undefined;
    const { width, height } = this.#screen;
    const lasting = this.#transcript.takeLasting();
    const { question } = this.#transcript;
    const snapshot = this.#session.actor.getSnapshot();
    const state = { snapshot, question, input: this.#input, isAboutToLeave: this.#isAboutToLeave };
    const { rows, cursor } = footer(state, width, height);
    // Later calls stay out of sight during a question, so that the input right above it is the one that it means.
    const passing = question ? [] : this.#transcript.passing(height - rows.length);
    this.#screen.draw(lasting, {
      rows: [...passing, ...rows],
      cursor: { ...cursor, row: passing.length + cursor.row },
    });
    this.#input.ask(question);
  }
}

/** Resolves to the exit code. */
export async function chat(args: Arguments): Promise<number> {
  if (!process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === 'dumb') {
    throw new UsageError('A chat needs a terminal that can move its cursor. Use -p with pipes and files.');
  }
  const session = await openSession(args, () => 'ask');
  console.log(
    `${styleText(['bold', 'cyan'], 'agentchart')} ${dim(prose(`${session.model} · ${args.agent ?? process.cwd()}`))}`,
  );
  if (session.viewerUrl) console.log(`${dim('Viewer:')} ${session.viewerUrl}`);
  return new Chat(session, args.agent).run(args.prompt);
}
