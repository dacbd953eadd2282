/** @jsxImportSource preact */
import { type Signal, signal } from '@preact/signals';
import type { VNode } from 'preact';
import { type Head, SESSIONS_A_PAGE } from '../rows.ts';
import { pick } from './address.ts';
import { limit, listing } from './connection.ts';
import { count, counted, dayAndTime, inOrder, money, toneOf } from './format.ts';
import { shownId } from './session.ts';

/** In such a window the list lies over the rest, and only when it is asked for. `layout.css` has the same width. */
const narrow = matchMedia('(max-width: 1099px)');

export const isListOpen: Signal<boolean> = signal(!narrow.matches);
narrow.addEventListener('change', () => (isListOpen.value = !narrow.matches));
const filter = signal('');

function choose(session: string | undefined): void {
  pick.value = { session };
  if (narrow.matches) isListOpen.value = false;
}

function Branch({ heads, families }: { heads: Head[]; families: Map<string | undefined, Head[]> }): VNode {
  const words = filter.value.trim().toLowerCase();
  const matches = ({ id, title, state }: Head): boolean =>
    `${title} ${id} ${state}`.toLowerCase().includes(words) || (families.get(id) ?? []).some(matches);
  return (
    <ul>
      {heads.filter(matches).map(({ id, title, state, time, cost }) => (
        <li key={id}>
          <button aria-current={id === shownId.value} title={id} onClick={() => choose(id)}>
            <b>{inOrder(title || id)}</b>
            <span class={`state-of ${toneOf(state)}`}>{state}</span>
            <small>{[dayAndTime(time), cost?.costUsd !== undefined && money(cost)].filter(Boolean).join(' · ')}</small>
          </button>
          {families.has(id) && <Branch heads={families.get(id)?.toReversed() ?? []} families={families} />}
        </li>
      ))}
    </ul>
  );
}

export function Sessions(): VNode {
  const { heads = [], more = 0, dropped = 0, problem } = listing.value ?? {};
  const ids = new Set<string | undefined>(heads.map(({ id }) => id));
  const families = Map.groupBy(heads, ({ parent }) => (ids.has(parent) ? parent : undefined));
  const follows = pick.value.session === undefined;
  return (
    <nav aria-label="Sessions" hidden={!isListOpen.value}>
      <div class="heading">
        <h2>Sessions</h2>
        <label>
          <input type="checkbox" checked={follows} onChange={() => choose(follows ? shownId.value : undefined)} />{' '}
          Follow the newest
        </label>
      </div>
      <input
        type="search"
        aria-label="Filter the sessions"
        placeholder="Title, id or state"
        onInput={({ currentTarget }) => (filter.value = currentTarget.value)}
      />
      <div class="body">
        {problem && (
          <p class="remark bad" role="alert">
            The store cannot be listed: {problem}
          </p>
        )}
        <Branch heads={families.get(undefined) ?? []} families={families} />
        {more > 0 && (
          <button class="more" onClick={() => (limit.value += SESSIONS_A_PAGE)}>
            Show more ({count(more)} older)
          </button>
        )}
        {dropped > 0 && <p class="remark">Dropped to save memory: {counted(dropped, 'older live session')}.</p>}
      </div>
    </nav>
  );
}
