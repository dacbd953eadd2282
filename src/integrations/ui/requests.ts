import type { Wait } from './protocol.ts';

export interface Asked {
  kind: 'approval' | 'output';
  toolUseId: string;
  /** The call of the session's own that waits for it: its own, or that of its sub-agent. */
  callId: string;
  /** It is for someone other than the visitor. */
  isAssigned: boolean;
  /** With `ending`, it has been answered or withdrawn, and the event for that has yet to come. */
  state: 'open' | 'ending' | 'over';
}

/** What one reply has asked for. A call can need an approval and then its output. */
export class Requests {
  readonly #asked = new Map<string, Asked>();

  find(kind: Asked['kind'], toolUseId: string): Asked | undefined {
    return this.#asked.get(`${kind} ${toolUseId}`);
  }

  /** Says whether it is new: a resumed call announces its request again, even one that has its answer. */
  add(request: Omit<Asked, 'state'>): boolean {
    const isNew = !this.find(request.kind, request.toolUseId);
    if (isNew) this.#asked.set(`${request.kind} ${request.toolUseId}`, { ...request, state: 'open' });
    return isNew;
  }

  /** Says whether it was not over yet. */
  close(kind: Asked['kind'], toolUseId: string): boolean {
    const request = this.find(kind, toolUseId);
    if (!request || request.state === 'over') return false;
    request.state = 'over';
    return true;
  }

  /** A later reply of the model's may use a call's id again. */
  forget(callId: string): void {
    for (const [key, request] of this.#asked) if (request.callId === callId) this.#asked.delete(key);
  }

  of(callId: string): Asked[] {
    return [...this.#asked.values()].filter((request) => request.callId === callId);
  }

  waiting(): Wait[] {
    return [...this.#asked.values()]
      .filter(({ state }) => state === 'open')
      .map(({ toolUseId, kind, isAssigned }) => ({ toolCallId: toolUseId, for: isAssigned ? 'assignee' : kind }));
  }
}
