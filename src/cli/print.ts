import { text } from 'node:stream/consumers';
import { type AgentEvent, query } from '../index.ts';
import { type Arguments, isAllowed } from './arguments.ts';
import { EXIT, endingOf, exitCodeOfSignal, onStopSignal, UsageError } from './exit.ts';
import { noticeOf } from './notices.ts';
import { openSession, type Session } from './session.ts';
import { jsonLine, prose } from './terminal/escape.ts';
import { warn } from './warn.ts';

/** More than any model's window holds. */
const MAX_STDIN_MIB = 16;

async function* limited(input: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  let size = 0;
  for await (const chunk of input) {
    size += chunk.length;
    if (size > MAX_STDIN_MIB * 2 ** 20) throw new UsageError(`The piped input is over ${MAX_STDIN_MIB} MiB.`);
    yield chunk;
  }
}

async function readPrompt({ prompt, resume }: Arguments): Promise<string | undefined> {
  const piped = process.stdin.isTTY ? '' : await text(limited(process.stdin));
  const whole = [prompt, piped.replaceAll('\r\n', '\n').trimEnd()].filter(Boolean).join('\n\n');
  if (!whole && !resume) throw new UsageError('-p needs a prompt, as an argument or on stdin.');
  return whole || undefined;
}

function outputFor(event: AgentEvent, format: Arguments['format'], sessionId: string): string {
  if (event.type !== 'result') return format === 'stream-json' ? jsonLine(event) : '';
  if (format !== 'text') return jsonLine({ ...event, sessionId });
  return event.text && prose(event.text).replace(/\n?$/, '\n');
}

/** Waiting for each write makes a slow reader slow the socket, so that nothing piles up here. */
const write = (output: string): Promise<NodeJS.ErrnoException | null | undefined> =>
  new Promise((resolve) => process.stdout.write(output, resolve));

function denial(name: string): { decision: 'deny'; message: string } {
  warn(`Denied a call of ${name}. Pass --allow ${name} to let it run.`);
  return {
    decision: 'deny',
    message: `Nobody is there to approve ${name}. The user can allow it with --allow ${name}.`,
  };
}

async function answer({ actor, sessionId }: Session, prompt: string | undefined, args: Arguments): Promise<number> {
  const stop = new AbortController();
  let code: number = EXIT.failed;
  let signalled: number | undefined;
  onStopSignal((signal) => {
    signalled = exitCodeOfSignal(signal);
    stop.abort(signal === 'SIGINT' ? 'user-cancel' : 'background');
  });
  // Each write's callback gets the error too.
  process.stdout.on('error', () => {});

  for await (const event of query(actor, prompt, { signal: stop.signal })) {
    const output = outputFor(event, args.format, sessionId);
    const error = output ? await write(output) : undefined;
    if (error?.code === 'EPIPE') return exitCodeOfSignal('SIGPIPE');
    if (error) throw new Error(`Cannot write the output: ${error.message}`);

    if (event.type === 'approval_request' && !isAllowed(args, event.name)) {
      actor.send({ type: 'deny', toolUseId: event.toolUseId, message: denial(event.name).message });
    }
    if (event.type === 'tool_request') {
      warn(`A call of ${event.name} waits for an answer, which only a chat can give. The model is told so`);
      actor.send({ type: 'respond', toolUseId: event.toolUseId, error: 'Nobody is there to answer this call.' });
    }
    const ending = event.type === 'result' ? endingOf(event) : undefined;
    const notice = ending?.words ?? noticeOf(event);
    if (notice) warn(notice);
    code = ending?.code ?? code;
  }
  return signalled ?? code;
}

/** `-p`: one run, with only its result on stdout. Resolves to the exit code. */
export async function print(args: Arguments): Promise<number> {
  const prompt = await readPrompt(args);
  const session = await openSession(args, denial);
  if (session.viewerUrl) warn(`The viewer is at ${session.viewerUrl}`);
  return answer(session, prompt, args).finally(() => session.close());
}
