import { createInterface, emitKeypressEvents, type Key } from 'node:readline';
import { PassThrough } from 'node:stream';
import type { ReadStream, WriteStream } from 'node:tty';

export interface KeyListener {
  onKey(text: string | undefined, key: Key): void;
  onPaste(text: string): void;
}

/** How long a lone Esc waits for the rest of a sequence. Node's default is half a second. */
const ESCAPE_WAIT_MS = 50;

/** Reads single keys, and a paste as one piece, so that its line ends send nothing. */
export class Keyboard {
  readonly #input: ReadStream;
  readonly #output: WriteStream;
  #pasted: string | undefined;

  constructor(input: ReadStream, output: WriteStream, listener: KeyListener) {
    this.#input = input;
    this.#output = output;
    emitKeypressEvents(input, createInterface({ input: new PassThrough(), escapeCodeTimeout: ESCAPE_WAIT_MS }));
    input.on('keypress', (text: string | undefined, key: Key) => {
      if (key.name === 'paste-start') this.#pasted = '';
      else if (this.#pasted === undefined) listener.onKey(text, key);
      else if (key.name !== 'paste-end') this.#pasted += key.sequence;
      else {
        listener.onPaste(this.#pasted);
        this.#pasted = undefined;
      }
    });
  }

  take(): void {
    this.#input.setRawMode(true).resume();
    this.#output.write('\x1b[?2004h');
    process.on('exit', this.release);
  }

  readonly release = (): void => {
    process.off('exit', this.release);
    this.#output.write('\x1b[?2004l');
    this.#input.setRawMode(false).pause();
  };
}
