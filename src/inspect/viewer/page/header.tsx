/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { ACTIVITY_NAMES } from './activities.ts';
import { status } from './connection.ts';
import { DARK, lights } from './lighting.ts';
import { classes } from './long-list.tsx';
import { isListOpen } from './sessions.tsx';
import { SHORTCUTS } from './shortcuts.ts';

const LANDMARKS = [
  'turn.attempt.model.streaming',
  'turn.attempt.tools.toolExecuting',
  'turn.attempt.model.streamingFallback',
  'turn.modelFallback',
  'agent.aborted',
];

function Key(): VNode {
  return (
    <div id="key" popover="auto">
      <h2>Charts</h2>
      <ul>
        <li>
          <i class="swatch active" />
          active
        </li>
        <li>
          <i class="swatch recent" />
          just left or taken
        </li>
        <li>
          <i class="swatch visited" />
          earlier in this run
        </li>
      </ul>
      <h2>Timeline</h2>
      <ul>
        {Object.entries(ACTIVITY_NAMES).map(([name, words]) => (
          <li>
            <i class="bar" data-name={name} />
            {words}
          </li>
        ))}
      </ul>
      <h2>Events</h2>
      <ul>
        <li class="prompt">a prompt</li>
        <li class="notice">what the loop did</li>
        <li class="bad">an error</li>
        <li>
          <s>taken back</s>
        </li>
        <li class="future">after the picked moment</li>
        <li>≈ at list prices</li>
      </ul>
      <h2>Keyboard</h2>
      <ul>
        {SHORTCUTS.map(({ shown, meaning }) => (
          <li>
            <kbd>{shown}</kbd>
            {meaning}
          </li>
        ))}
      </ul>
    </div>
  );
}

export function Header(): VNode {
  const { active, visits } = lights.value.get(undefined) ?? DARK;
  return (
    <header>
      <button aria-expanded={isListOpen.value} onClick={() => (isListOpen.value = !isListOpen.value)}>
        Sessions
      </button>
      <h1>agentchart</h1>
      <span id="status" role="status" class={`state-of ${status.value === 'connected' ? 'good' : 'bad'}`}>
        {status.value}
        {status.value === 'wrong key' && ': open the address that was printed'}
      </span>
      <div id="landmarks">
        {LANDMARKS.map((key) => (
          <span class={classes('chip', { active: active.has(key), visited: visits.has(key) })}>
            {key.split('.').at(-1)}
          </span>
        ))}
      </div>
      <button popovertarget="key">Key</button>
      <Key />
    </header>
  );
}
