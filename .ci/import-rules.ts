import { posix } from 'node:path';
import manifest from '../package.json' with { type: 'json' };

/** A file may import from its own layer and from those before it. */
const LAYERS = [
  ['machines/messages/', 'machines/journal/', 'machines/contract/'],
  'machines/tool-call/',
  'machines/turn/',
  'machines/agent/',
  'machines/query/',
  'src/anthropic/',
  'src/tools/',
  'src/playbook/',
  'src/stores/',
  'src/history/',
  'src/agent/',
  ['src/query/', 'src/view/'],
  'src/sub-agents/',
  ['src/index.ts', 'src/node.ts', 'src/integration.ts'],
  ['src/testing/', 'src/inspect/', 'src/integrations/'],
  'src/cli/',
];

const ENTRY_POINTS = Object.values(manifest.exports).flatMap((target) =>
  typeof target === 'string' ? [] : posix.normalize(target['agentchart-source']),
);

/** These folders stand where a user's code would: beside their own files, they may import only entry points. */
const OUTSIDER = /^src\/(?:integrations\/[^/]+|inspect|testing|cli)\//;

/** Temporal's commands travel through the Postgres store's inbox. */
const BUILDS_ON = { 'src/integrations/temporal/': 'src/integrations/postgres/' };

/** Temporal bundles these into its sandbox, where the core cannot run. */
const WORKFLOW_FILES = ['src/integrations/temporal/workflow.ts', 'src/integrations/temporal/contract.ts'];

const IMPORT = /^(?:import|export)( type)?\s[^'";]*?from '([^']+)'|^import '([^']+)'|\bimport\('([^']+)'\)/gm;

const layerOf = (path) => LAYERS.findIndex((layer) => [layer].flat().some((prefix) => path.startsWith(prefix)));

function flawOf(path, target) {
  const layer = layerOf(target);
  if (layer < 0 || layer > layerOf(path)) return 'is above it';
  if (WORKFLOW_FILES.includes(path) && !WORKFLOW_FILES.includes(target)) return 'would join the workflow bundle';
  const [folder] = OUTSIDER.exec(path) ?? [];
  if (!folder || ENTRY_POINTS.includes(target)) return undefined;
  return [folder, BUILDS_ON[folder] ?? folder].some((own) => target.startsWith(own)) ? undefined : 'is not public';
}

export function importProblems(path, source) {
  if (layerOf(path) < 0) return [`${path} is in no layer`];
  return [...source.matchAll(IMPORT)].flatMap(([, typeOnly, ...names]) => {
    const name = names.find(Boolean);
    if (!name.startsWith('.')) {
      const isImpure = path.startsWith('machines/') && name !== 'xstate' && !typeOnly;
      return isImpure ? `${path} imports ${name}, but charts may import only xstate and types` : [];
    }
    const flaw = flawOf(path, posix.join(posix.dirname(path), name));
    return flaw ? `${path} imports ${name}, which ${flaw}` : [];
  });
}
