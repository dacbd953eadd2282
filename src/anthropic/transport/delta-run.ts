// The frame of a delta that only adds text, exactly as the API writes it, with the spaces that it pads with.
const KINDS = '"text_delta","text"|"thinking_delta","thinking"|"input_json_delta","partial_json"';
const HEAD = String.raw`event: content_block_delta\ndata: \{"type":"content_block_delta","index":\d+,"delta":\{"type":(?:${KINDS}):"`;
const TEXT = String.raw`[^"\\\n]*(?:\\(?:u[\da-fA-F]{4}|[^u\n])[^"\\\n]*)*`;
const TAIL = String.raw`"\} *\} *\n\n`;

const RUN = new RegExp(`(${HEAD})${TEXT}${TAIL}(?:\\1${TEXT}${TAIL})*`, 'y');
const SEAM = new RegExp(TAIL + HEAD, 'g');

/**
 * The deltas of one block that follow each other from `start`, as the JSON of one delta, and where they end. One parse
 * then serves thousands of frames. Gives nothing if the frame at `start` is any other.
 */
export function readDeltaRun(text: string, start: number): { json: string; end: number } | undefined {
  RUN.lastIndex = start;
  if (!RUN.test(text)) return undefined;
  const end = RUN.lastIndex;
  return { json: text.slice(text.indexOf('{', start), end).replace(SEAM, ''), end };
}
