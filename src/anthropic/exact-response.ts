import { withExactCalls } from './exact-input.ts';

/** For whole lines of a stream. */
export const withExactEvents = (lines: string): string =>
  lines.includes('"tool_use"') ? lines.replace(/(?<=^data:)[^\r\n]+/gm, withExactCalls) : lines;

const sources = new WeakMap<ReadableStream, Response>();

/** The response that `body` reads from, if it is one that `exactResponse` made. */
export const sourceOf = (body: ReadableStream): Response | undefined => sources.get(body);

/** The same response, but for stand-ins where the SDK's parsing would change a number in a call's input. */
export function exactResponse(response: Response, isStream: boolean): Response {
  const { ok, body } = response;
  if (!ok || !body) return response;
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  const [decoder, encoder] = [new TextDecoder(), new TextEncoder()];
  const mend = isStream ? withExactEvents : withExactCalls;
  let held = '';
  // A pipe would read ahead, and lose what it holds when the connection is cut.
  const source: UnderlyingDefaultSource<Uint8Array> = {
    async pull(controller) {
      const { done, value } = await (reader ??= body.getReader()).read();
      const text = decoder.decode(value, { stream: !done });
      const end = done ? text.length : isStream ? Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1 : 0;
      const isWhole = done || end > 0;
      // Even an empty chunk shows that the server is not silent.
      controller.enqueue(encoder.encode(isWhole ? mend(held + text.slice(0, end)) : ''));
      held = isWhole ? text.slice(end) : held + text;
      if (done) controller.close();
    },
    cancel: (reason) => (reader ?? body).cancel(reason),
  };
  const exact = new ReadableStream(source, { highWaterMark: 0 });
  sources.set(exact, response);
  return new Response(exact, response);
}
