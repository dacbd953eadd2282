import { pick } from './address.ts';
import { logLines, pickRow, stepLine, stepRun } from './session.ts';

interface Shortcut {
  keys: string[];
  shown: string;
  meaning: string;
  act: () => void;
}

const toPresent = (): void => void (pick.value = { session: pick.value.session });

export const SHORTCUTS: Shortcut[] = [
  { keys: ['ArrowUp', 'k'], shown: '↑ k', meaning: 'the line before', act: () => stepLine(-1) },
  { keys: ['ArrowDown', 'j'], shown: '↓ j', meaning: 'the next line', act: () => stepLine(1) },
  { keys: ['['], shown: '[', meaning: 'the run before', act: () => stepRun(-1) },
  { keys: [']'], shown: ']', meaning: 'the next run', act: () => stepRun(1) },
  { keys: ['Home'], shown: 'Home', meaning: 'the first line', act: () => logLines.value.slice(0, 1).forEach(pickRow) },
  { keys: ['End', 'Escape'], shown: 'End Esc', meaning: 'the present', act: toPresent },
  { keys: ['/'], shown: '/', meaning: 'search', act: () => document.getElementById('search')?.focus() },
];

export function takeShortcut(event: KeyboardEvent): void {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  const within = (selector: string): boolean => target instanceof Element && target.closest(selector) !== null;
  const isOwnKey =
    within('input[type=search], select') || (key.startsWith('Arrow') && within('.frame, #details .body'));
  // AltGr, which types brackets on many keyboards, sets both Ctrl and Alt.
  if (isOwnKey || metaKey || ctrlKey !== altKey || document.querySelector(':popover-open')) return;
  const shortcut = SHORTCUTS.find(({ keys }) => keys.includes(key));
  if (!shortcut) return;
  event.preventDefault();
  shortcut.act();
}
