import { effect, type Signal, signal } from '@preact/signals';

/** What the reader has picked. Without a pick, the page follows the newest session and its present. */
export interface Pick {
  session?: string | undefined;
  /** The id of a run, whose log is then the only one shown. */
  run?: number | undefined;
  /** The id of a line or a lane. */
  row?: number | undefined;
}

function readAddress(): { key: string; pick: Pick } {
  const [key = '', ...rest] = location.hash.slice(1).split('&');
  const fields = new URLSearchParams(rest.join('&'));
  const idOf = (name: string): number | undefined => Number(fields.get(name)) || undefined;
  return { key, pick: { session: fields.get('session') ?? undefined, run: idOf('run'), row: idOf('row') } };
}

export const KEY: string = readAddress().key;

/** It lives in the address, behind the key, so that it outlasts a reload. */
export const pick: Signal<Pick> = signal(readAddress().pick);

/** Browsers refuse to change the address as often as a held key repeats. */
const SETTLE_MS = 150;

export function keepPickInAddress(): void {
  const write = (picked: Pick): void => {
    const fields = Object.entries(picked).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]]));
    history.replaceState(null, '', `#${[KEY, `${new URLSearchParams(fields)}`].filter(Boolean).join('&')}`);
  };
  let wroteAt = 0;
  effect(() => {
    const picked = pick.value;
    const isSettled = Date.now() - wroteAt > SETTLE_MS;
    wroteAt = Date.now();
    if (isSettled) return write(picked);
    const timer = setTimeout(write, SETTLE_MS, picked);
    return () => clearTimeout(timer);
  });
  addEventListener('hashchange', () => {
    const now = readAddress();
    // A viewer that starts again on the same port has a new key, and a new fragment alone loads nothing.
    if (now.key === KEY) pick.value = now.pick;
    else location.reload();
  });
}
