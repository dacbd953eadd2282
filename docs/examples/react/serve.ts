// Bundles the page and serves it on loopback: node docs/examples/react/serve.ts
import { context } from 'esbuild';

const bundler = await context({
  absWorkingDir: import.meta.dirname,
  entryPoints: ['index.html', 'style.css', 'main.tsx'],
  loader: { '.html': 'copy' },
  bundle: true,
  format: 'esm',
  jsx: 'automatic',
  outdir: 'dist',
  write: false,
  // Only in this repository, so that the library need not be built first.
  conditions: ['agentchart-source'],
});
const { port } = await bundler.serve({ host: '127.0.0.1', port: 0 });
console.log(`http://127.0.0.1:${port}/`);
