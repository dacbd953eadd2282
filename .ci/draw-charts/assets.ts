import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

export const pageFile = (name: string): string =>
  fileURLToPath(new URL(`../../src/inspect/viewer/page/${name}`, import.meta.url));

export async function bundle(name: string): Promise<string> {
  const entryPoints = [pageFile(name)];
  const { outputFiles } = await build({ entryPoints, bundle: true, minify: true, format: 'esm', write: false });
  return outputFiles.map(({ text }) => text.trim()).join('');
}
