/** For a file whose page tree is compressed. The guess stays low, since an overflow is mended and a dropped file is lost. */
const BYTES_PER_PAGE = 100_000;
const MOST_GUESSED = 20;

const counted = new WeakMap<object, number>();

function count(base64: string): number {
  const file = atob(base64);
  const linearised = /\/Linearized\b[^>]*?\/N\s+(\d+)/.exec(file.slice(0, 1_024))?.[1];
  // A page that was edited is in the file twice, under one number.
  const pages = new Set<string>();
  let object = '';
  for (const [, number] of file.matchAll(/(?<!\d)(\d{1,9}) \d{1,5} obj\b|\/Type\s*\/Page(?![\w#])/g)) {
    if (number) object = number;
    else pages.add(object);
  }
  return Number(linearised) || pages.size || Math.min(MOST_GUESSED, Math.ceil(file.length / BYTES_PER_PAGE));
}

/** How many pages the PDF in a base64 source has, as far as that shows without inflating it. */
export function pageCount(source: { data?: unknown }): number {
  return counted.getOrInsertComputed(source, () => {
    try {
      return Math.max(1, count(String(source.data)));
    } catch {
      return 1;
    }
  });
}
