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
