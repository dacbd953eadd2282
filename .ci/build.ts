// The types come from tsc. The code is bundled, since loading a hundred small modules would double the import time.
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { LICENCES_FILE } from './draw-charts/licences.ts';
import { buildPage } from './draw-charts/page.ts';

const { exports, imports, bin } = JSON.parse(readFileSync('package.json', 'utf8'));
const built = [
  ...Object.values(exports).flatMap((entry) => entry.default ?? []),
  imports['#platform'].node,
  imports['#platform'].default,
  ...Object.values(bin),
];
const tsc = join(dirname(createRequire(import.meta.url).resolve('typescript/package.json')), 'bin/tsc');

const { module, licences } = await buildPage();
writeFileSync('src/inspect/viewer/page.generated.ts', module);
rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: built.map((path) => path.replace('dist/', '').replace(/\.js$/, '.ts')),
  outbase: '.',
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'neutral',
  target: 'es2025',
  packages: 'external',
  external: ['#platform'],
  sourcemap: true,
  sourcesContent: false,
});
writeFileSync(LICENCES_FILE, licences);
execFileSync(process.execPath, [tsc, '--emitDeclarationOnly'], { stdio: 'inherit' });
