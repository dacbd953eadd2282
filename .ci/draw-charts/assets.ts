import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

export const pageFile = (name: string): string =>
  fileURLToPath(new URL(`../../src/inspect/viewer/page/${name}`, import.meta.url));

export async function bundle(
  path: string,
  define: Record<string, string> = {},
): Promise<{ text: string; inputs: string[] }> {
  const { outputFiles, metafile } = await build({
    entryPoints: [path],
    define,
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
    metafile: true,
  });
  return { text: outputFiles.map(({ text }) => text.trim()).join(''), inputs: Object.keys(metafile.inputs) };
}
