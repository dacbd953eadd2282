import type { LiveSession } from './live-session.ts';
import type { Step } from './steps.ts';

const STEPS_KEPT = 200;
const SESSIONS_KEPT = 20;

/** The host's machines of one actor system, above its agents or beside them. They show in each agent's session. */
export class Stage {
  #steps: { step: Step; time: number }[] = [];
  #sessions: LiveSession[] = [];

  take(step: Step): void {
    this.#steps = [...this.#steps.slice(1 - STEPS_KEPT), { step, time: Date.now() }];
    for (const session of this.#sessions) session.takeStep(step);
  }

  /** The session gets the way that led to it. Of those that have ended, only the latest go on hearing of the host. */
  admit(session: LiveSession): void {
    if (this.#sessions.includes(session)) return;
    for (const { step, time } of this.#steps) session.takeStep(step, time);
    const { length } = this.#sessions;
    this.#sessions = [
      ...this.#sessions.filter(({ hasActor }, at) => hasActor || at >= length - SESSIONS_KEPT),
      session,
    ];
  }
}
