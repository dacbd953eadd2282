import type { AgentCommand, AgentEvent } from '../../index.ts';

export interface Question {
  toolUseId: string;
  /** Set if the call asks for its output, and not for approval. */
  kind?: 'tool' | undefined;
}

function verdictIn(toolUseId: string, line: string): AgentCommand {
  if (/^y(es)?$/i.test(line)) return { type: 'approve', toolUseId };
  const message = /^no?$/i.test(line) ? 'The user said no.' : `The user said no, and wrote: ${line}`;
  return { type: 'deny', toolUseId, message };
}

/** What a line could mean as a tool's output, the likelier first. `42` may be a number or a text. */
function readingsOf(line: string): unknown[] {
  try {
    return [JSON.parse(line), line];
  } catch {
    return [line];
  }
}

/** Turns typed answers into commands. Only the tool's schema can say which reading of a line is meant. */
export class Answers {
  readonly #send: (command: AgentCommand) => void;
  #untried: { toolUseId: string; outputs: unknown[] } | undefined;

  constructor(send: (command: AgentCommand) => void) {
    this.#send = send;
  }

  give({ toolUseId, kind }: Question, line: string): void {
    if (!kind) return this.#send(verdictIn(toolUseId, line));
    if (line.startsWith('!'))
      return this.#send({ type: 'respond', toolUseId, error: line.slice(1).trim() || 'No answer.' });
    this.#respond(toolUseId, readingsOf(line));
  }

  /** Says whether the event refused an answer that has another reading, which is then sent. */
  triesAgainAfter(event: AgentEvent): boolean {
    const untried = this.#untried;
    const isRefusal = event.type === 'result' && event.error?.kind === 'invalid_answer';
    if (!isRefusal || !untried?.outputs.length || event.error?.toolUseId !== untried.toolUseId) return false;
    this.#respond(untried.toolUseId, untried.outputs);
    return true;
  }

  #respond(toolUseId: string, [output, ...outputs]: unknown[]): void {
    this.#untried = { toolUseId, outputs };
    this.#send({ type: 'respond', toolUseId, output });
  }
}
