import { expect, it } from 'vitest';
import { importProblems } from '../../.ci/import-rules.ts';

it.each([
  ['machines/turn/a.ts', "import type {\n  A,\n} from '../../src/agent/a.ts';", 1],
  ['machines/turn/a.ts', "export { a } from '../agent/a.ts';", 1],
  ['machines/turn/a.ts', "import { of } from 'rxjs';", 1],
  ['src/tools/a.ts', "const a = await import('../host/a.ts');", 1],
  ['src/new/a.ts', '', 1],
  ['machines/turn/a.ts', "import type { A } from 'rxjs';\nimport { a } from '../contract/a.ts';", 0],
])('judges the imports of %s, case %#', (path, source, count) => {
  expect(importProblems(path, source)).toHaveLength(count);
});

it.each([
  ['src/integrations/ui/a.ts', '../../agent/readers.ts'],
  ['src/integrations/ui/a.ts', '../postgres/bell.ts'],
  ['src/integrations/postgres/a.ts', '../temporal/attend.ts'],
  ['src/inspect/viewer/a.ts', '../../../machines/turn/machine.ts'],
  ['src/testing/a.ts', '../stores/store.ts'],
  ['src/cli/a.ts', '../testing/script.ts'],
])('refuses %s a private name from %s, even a type', (path, name) => {
  expect(importProblems(path, `import type { A } from '${name}';`)).toEqual([
    `${path} imports ${name}, which is not public`,
  ]);
});

it.each([
  ['src/integrations/ui/a.ts', '../../index.ts'],
  ['src/integrations/ui/a.ts', '../../integration.ts'],
  ['src/integrations/temporal/a.ts', '../postgres/bell.ts'],
  ['src/inspect/viewer/a.ts', '../names.ts'],
  ['src/cli/a.ts', '../testing/index.ts'],
])('lets %s import %s', (path, name) => {
  expect(importProblems(path, `import { a } from '${name}';`)).toEqual([]);
});

it('keeps the core out of the workflow bundle', () => {
  expect(importProblems('src/integrations/temporal/contract.ts', "import { a } from '../../index.ts';")).toEqual([
    expect.stringContaining('would join the workflow bundle'),
  ]);
});
