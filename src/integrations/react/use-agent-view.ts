import { useCallback, useEffect, useState, useSyncExternalStore } from 'react';
import {
  type AgentActor,
  type AgentSnapshot,
  getMessages,
  getPhase,
  getQueue,
  observe,
  type Phase,
  type QueuedPrompt,
  reduceView,
  type View,
  viewOf,
} from '../../index.ts';

export interface AgentView extends View {
  phase: Phase;
  /** The prompts that wait for the run to end. */
  queue: readonly QueuedPrompt[];
  /** Aborts the run and drops the waiting prompts, which an `abort` alone would hold for the next prompt to start. */
  stop: () => void;
}

function useReader<T>(actor: AgentActor, reader: (snapshot: AgentSnapshot) => T): T {
  const subscribe = useCallback(
    (onChange: () => void) => {
      const subscription = actor.subscribe(onChange);
      return () => subscription.unsubscribe();
    },
    [actor],
  );
  const read = (): T => reader(actor.getSnapshot());
  return useSyncExternalStore(subscribe, read, read);
}

const historyOf = (actor: AgentActor): View => viewOf(getMessages(actor.getSnapshot()));

/** What a page shows of an agent that runs in it, from the history that the actor has or restores. */
export function useAgentView(actor: AgentActor): AgentView {
  const phase = useReader(actor, getPhase);
  const queue = useReader(actor, getQueue);
  const [view, setView] = useState(() => historyOf(actor));

  useEffect(() => {
    let isRestoring = getPhase(actor.getSnapshot()) === 'restoring';
    let current = historyOf(actor);
    setView(current);
    const restored = actor.subscribe((snapshot) => {
      if (!isRestoring || getPhase(snapshot) === 'restoring') return;
      isRestoring = false;
      // A prompt that waited for the journal has been announced already, and is in the history too.
      setView((current = { ...current, messages: historyOf(actor).messages }));
    });
    const events = observe(actor).subscribe((event) => setView((current = reduceView(current, event))));
    return () => {
      restored.unsubscribe();
      events.unsubscribe();
    };
  }, [actor]);

  const stop = useCallback(() => {
    for (const { uuid } of getQueue(actor.getSnapshot())) actor.send({ type: 'withdraw', uuid });
    actor.send({ type: 'abort' });
  }, [actor]);

  return { ...view, phase, queue, stop };
}
