// Draws the charts from the machines, for the docs. With --check, it writes nothing and fails if a file differs.
// --root names another folder than the project's to write to or to check.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseArgs } from 'node:util';
import { generateFiles } from './draw-charts/files.ts';

const { check, root } = parseArgs({
  options: { check: { type: 'boolean' }, root: { type: 'string', default: join(import.meta.dirname, '..') } },
}).values;

for (const [name, content] of await generateFiles()) {
  const path = join(root, name);
  if (existsSync(path) && readFileSync(path, 'utf8').replaceAll('\r\n', '\n') === content) continue;
  if (check) {
    console.error(`${name} is out of date. Run \`npm run charts\`.`);
    process.exitCode = 1;
  } else {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    console.log(`Wrote ${name}`);
  }
}
