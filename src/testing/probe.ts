import { PROBE_TEXT } from '../integration.ts';
import { fingerprint } from './fingerprint.ts';
import { blocksOf, isModelRequest, type ModelRequest } from './request.ts';

/** The statuses after which the loop sends a probe: its settings with a trivial history, to learn which was refused. */
export const leadsToProbe = (status: number | undefined): boolean => status === 400 || status === 422;

function isProbe({ messages }: ModelRequest): boolean {
  const blocks = messages.length === 1 && messages[0]?.role === 'user' ? blocksOf(messages[0].content) : [];
  return blocks.length === 1 && blocks[0]?.text === PROBE_TEXT;
}

const settingsOf = ({ model, system }: ModelRequest): number => fingerprint([model, blocksOf(system)]);

/** The answers to the probes that may follow refusals. Sessions can share a model, so other requests may come between. */
export class ExpectedProbes<TAnswer> {
  readonly #expected: { settings: number; answer: TAnswer }[] = [];

  expect(refused: unknown, answer: TAnswer): void {
    if (isModelRequest(refused)) this.#expected.push({ settings: settingsOf(refused), answer });
  }

  /** If `body` is a probe, the answer for the latest refusal of its settings, or else for the latest of all. */
  take(body: unknown): TAnswer | undefined {
    if (!isModelRequest(body) || !isProbe(body)) return undefined;
    const own = settingsOf(body);
    const at = this.#expected.findLastIndex(({ settings }) => settings === own);
    return this.#expected.splice(at, 1)[0]?.answer;
  }
}
