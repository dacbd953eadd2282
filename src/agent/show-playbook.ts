import { type AnyActorLogic, type AnyActorRef, createActor } from 'xstate';
import type { PlaybookMoveEvent } from '../../machines/contract/events.ts';
import type { PlaybookState } from '../../machines/contract/playbook.ts';
import type { Playbook } from '../playbook/playbook.ts';
import type { Caller } from '../tools/host-code.ts';

/** Shows a session's playbook to inspectors, as a child actor with the user's machine. It decides nothing. */
export function showPlaybook({ machine, rules }: Playbook, agent: AnyActorRef, caller: Caller): () => void {
  const stored = (): PlaybookState | undefined => agent.getSnapshot().context.session.playbook;
  let shown: PlaybookState | undefined;
  function now(): unknown {
    shown = stored();
    // A snapshot that is done would end the actor, and a rewind can leave a final state.
    return Object.assign({}, rules.snapshot(shown) ?? rules.snapshot(undefined), { status: 'active' });
  }
  const logic: AnyActorLogic = Object.assign(Object.create(machine), { getInitialSnapshot: now, transition: now });
  const actor = createActor(logic, { id: 'playbook', parent: caller.self }).start();
  const listeners = [
    agent.on('playbook_move', ({ event, cause }: PlaybookMoveEvent) => actor.send({ type: event ?? cause })),
    agent.subscribe({ next: () => stored() !== shown && actor.send({ type: 'restore' }), error: () => {} }),
  ];
  return () => {
    for (const listener of listeners) listener.unsubscribe();
    caller.stopChild(actor);
  };
}
