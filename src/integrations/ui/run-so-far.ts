import type { AgentEvent } from '../../index.ts';
import { shownProgress } from './blocks.ts';

/** The events of the run that is under way, without those that later ones have made needless. */
export class RunSoFar {
  readonly events = new Set<AgentEvent>();
  readonly #deltas: AgentEvent[] = [];
  readonly #progress = new Map<string, AgentEvent>();

  add(event: AgentEvent): void {
    if (event.type === 'progress') {
      if (shownProgress(event.data) === undefined) return;
      this.events.delete(this.#progress.get(event.toolUseId) ?? event);
      this.#progress.set(event.toolUseId, event);
    }
    if (event.type === 'stream_event') this.#deltas.push(event);
    if (event.type === 'reply') for (const delta of this.#deltas.splice(0)) this.events.delete(delta);
    this.events.add(event);
  }
}
