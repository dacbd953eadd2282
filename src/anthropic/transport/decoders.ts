import type { Transform } from 'node:stream';
import zlib from 'node:zlib';

export const ACCEPT_ENCODING = 'gzip, deflate, br';

const MAX_CODINGS = 5;

// As in fetch, a body may end without its trailer. A cut is still reported, by the connection.
const unzip = (): Transform => zlib.createUnzip({ finishFlush: zlib.constants.Z_SYNC_FLUSH });
const unbrotli = (): Transform => zlib.createBrotliDecompress({ finishFlush: zlib.constants.BROTLI_OPERATION_FLUSH });

const DECODERS = new Map([
  ['gzip', unzip],
  ['x-gzip', unzip],
  ['deflate', unzip],
  ['br', unbrotli],
]);

/** The streams that undo `contentEncoding`, in order. As in fetch, an unknown coding leaves the body as it came. */
export function decodersFor(contentEncoding: string | undefined): Transform[] {
  if (!contentEncoding) return [];
  const codings = contentEncoding.toLowerCase().split(',').reverse();
  if (codings.length > MAX_CODINGS) throw new Error(`The reply has more than ${MAX_CODINGS} content encodings`);
  const factories = codings.map((coding) => DECODERS.get(coding.trim()));
  return factories.every((create) => create !== undefined) ? factories.map((create) => create()) : [];
}
