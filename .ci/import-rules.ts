import { posix } from 'node:path';

/** A file may import from its own layer and from those before it. */
const LAYERS = [
  ['machines/messages/', 'machines/journal/', 'machines/contract/'],
  'machines/tool-call/',
  'machines/turn/',
  'machines/agent/',
  'machines/query/',
  'src/anthropic/',
  'src/tools/',
  'src/stores/',
  'src/history/',
  'src/agent/',
  ['src/query/', 'src/view/'],
  'src/sub-agents/',
  ['src/index.ts', 'src/node.ts', 'src/integration.ts'],
  ['src/testing/', 'src/inspect/', 'src/integrations/'],
  'src/cli/',
];

const IMPORT = /^(?:import|export)( type)?\s[^'";]*?from '([^']+)'|^import '([^']+)'|\bimport\('([^']+)'\)/gm;

const layerOf = (path) => LAYERS.findIndex((layer) => [layer].flat().some((prefix) => path.startsWith(prefix)));

export function importProblems(path, source) {
  if (layerOf(path) < 0) return [`${path} is in no layer`];
  return [...source.matchAll(IMPORT)].flatMap(([, typeOnly, ...names]) => {
    const name = names.find(Boolean);
    if (!name.startsWith('.')) {
      const isImpure = path.startsWith('machines/') && name !== 'xstate' && !typeOnly;
      return isImpure ? `${path} imports ${name}, but charts may import only xstate and types` : [];
    }
    const layer = layerOf(posix.join(posix.dirname(path), name));
    return layer < 0 || layer > layerOf(path) ? `${path} imports ${name}, which is above it` : [];
  });
}
