// The frame of a delta that only adds text, exactly as the API writes it, with the spaces that it pads with.
const KINDS = '"text_delta","text"|"thinking_delta","thinking"|"input_json_delta","partial_json"';
const HEAD = String.raw`event: content_block_delta\ndata: \{"type":"content_block_delta","index":\d+,"delta":\{"type":(?:${KINDS}):"`;
const PLAIN = String.raw`[^"\\\x00-\x1f]*`;
const TEXT = String.raw`${PLAIN}(?:\\(?:u[\da-fA-F]{4}|["\\/bfnrt])${PLAIN})*`;
const TAIL = String.raw`"\} *\} *\n\n`;

const RUN = new RegExp(String.raw`(?<=^|\n\n)(${HEAD})${TEXT}${TAIL}(?:\1${TEXT}${TAIL})+`, 'g');
const SEAM = new RegExp(TAIL + HEAD, 'g');

/** Makes one frame of the deltas of a block that follow each other, so that one parse serves thousands of them. */
export const joinDeltaRuns = (frames: string): string => frames.replace(RUN, (run) => run.replace(SEAM, ''));
