import { type AnyActorRef, type AnyActorScope, type AnyEventObject, fromCallback } from 'xstate';
import type { Phase } from '../../machines/contract/phase.ts';
import type { AgentSnapshot } from './agent.ts';
import { getPhase } from './readers.ts';

const phaseTellers = new WeakMap<AnyActorRef, () => void>();

/** Emitted events do not bubble. `sendParent` throws where there is no parent, whereas `sendBack` does nothing. */
const tellsParent = fromCallback<AnyEventObject, string>(({ self, sendBack, input: sessionId }) => {
  const tell = (event: AnyEventObject): void => sendBack({ ...event, type: `agent.${event.type}`, sessionId });
  const phaseNow = (): Phase => getPhase(self.getSnapshot() as unknown as AgentSnapshot);
  let told = phaseNow();
  const tellPhase = (): void => {
    const [before, phase] = [told, phaseNow()];
    told = phase;
    if (phase !== before) tell({ type: 'phase', phase });
  };
  let isAfterResult = false;
  // A parent may end on a result, and then takes no more events. Whether it has is known only once this step is over.
  phaseTellers.set(self, () => isAfterResult || tellPhase());
  self.on('result', (result: AnyEventObject) => {
    // The run goes on, so a parent that waits for its end must not take this for it.
    if (result.error?.kind === 'invalid_answer') return tell({ type: 'invalid_answer', error: result.error });
    isAfterResult = true;
    queueMicrotask(() => {
      isAfterResult = false;
      if (self.getSnapshot().status === 'active') tellPhase();
    });
    tell(result);
  });
  for (const type of ['approval_request', 'tool_request']) self.on(type, tell);
});

export function startTellingParent(scope: AnyActorScope, sessionId: string): void {
  tellsParent.start?.(tellsParent.getInitialSnapshot(scope, sessionId), scope);
}

/** Once this step is over, and only if the phase has changed. */
export function tellParentOfPhase(scope: AnyActorScope): void {
  scope.defer(() => phaseTellers.get(scope.self)?.());
}
