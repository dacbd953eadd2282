import type { SessionRow } from '../rows.ts';
import { byId } from './dom.ts';

/** Long enough to see a state that lasted an instant. */
export const AFTERGLOW_MS = 1_200;

const drawn = [...document.querySelectorAll<HTMLElement | SVGElement>('[data-keys]')].map((node) => ({
  node,
  keys: node.dataset.keys?.split(' ') ?? [],
}));
const tabs = [...byId('tabs').querySelectorAll('button')];

for (const tab of tabs) {
  tab.addEventListener('click', () => {
    for (const other of tabs) {
      other.setAttribute('aria-selected', String(other === tab));
      byId(other.value).hidden = other !== tab;
    }
  });
}

export function showCharts(session: SessionRow | undefined, now: number): void {
  const { active = [], visits = {}, runStartedAt = 0 } = session ?? {};
  for (const { node, keys } of drawn) {
    const visitedAt = Math.max(...keys.map((key) => visits[key] ?? -1));
    const isActive = keys.some((key) => active.includes(key));
    node.classList.toggle('active', isActive);
    node.classList.toggle('recent', now - visitedAt < AFTERGLOW_MS);
    node.classList.toggle('visited', visitedAt >= runStartedAt);
  }
  for (const tab of tabs) {
    const names = [...byId(tab.value).querySelectorAll('.state.active .name')].map(
      (name) => name.textContent.split(' ')[0],
    );
    tab.lastElementChild?.replaceChildren(names.join(', ') || '–');
  }
}
