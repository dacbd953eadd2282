import { PLAYBOOK } from '../environment/playbook.ts';
import { TOOLS } from '../environment/tools.ts';
import { told } from './texts.ts';

const list = (names) => names.join(', ') || 'none';

/** Which calls may start, and where the playbook must be. Without a playbook, `state` is unset. */
export class ExpectedPlaybook {
  #session;
  /** The records of the calls whose start it has been told of, and whose end it has not. */
  admitted = [];

  constructor(session, hasPlaybook) {
    this.#session = session;
    this.state = hasPlaybook ? 'open' : undefined;
  }

  get mayFinish() {
    return PLAYBOOK[this.state]?.mayFinish ?? true;
  }

  get #tools() {
    const { chosenTools } = this.#session;
    return (PLAYBOOK[this.state]?.tools ?? chosenTools)?.filter((name) => chosenTools?.includes(name) ?? true);
  }

  get #moves() {
    return PLAYBOOK[this.state]?.on.go ? ['go'] : [];
  }

  get offer() {
    return `The tools that you have now: ${list(this.#tools)}.${this.state ? ` The moves: ${list(this.#moves)}.` : ''}`;
  }

  /** A call that runs again may have left the state that allows it by its own start. */
  whyBarred(record) {
    const { name, id } = record;
    // Without a playbook, only a call that has waited for an approval feels a `configure` within its round.
    if (!this.state && !this.#session.approval(id)) return undefined;
    const isAllowed = (name === 'go' ? this.#moves : this.#tools)?.includes(name) ?? true;
    return isAllowed || (this.admitted.includes(record) && this.state === 'busy')
      ? undefined
      : told.barred(name, this.offer);
  }

  moveTo(next, cause, byWrite) {
    if (!next || next === this.state) return;
    this.#session.store(`moved to ${next}${byWrite ? ' by a write' : ''}`);
    this.#session.emit(`${cause} moves ${this.state} to ${next} ${this.#session.spent ? 'in a run' : 'at rest'}`);
    this.state = next;
    if (byWrite) this.floor = next;
  }

  send(type, cause, byWrite) {
    this.moveTo(PLAYBOOK[this.state].on[type], cause, byWrite);
  }

  migrate() {
    if (this.state && !PLAYBOOK[this.state]) this.moveTo('paid', 'migration');
  }

  admit(record) {
    const { forPlaybook, effect } = TOOLS[record.name];
    if (!forPlaybook || this.admitted.includes(record)) return;
    this.admitted.push(record);
    this.#session.store(`admitted ${record.name}`);
    this.send(`tool.${record.name}.start`, 'tool', effect !== 'read');
  }

  /** `ending` is unset where the outcome is not known, which for a read is a failure. */
  conclude(record, ending) {
    if (ending === 'move') return this.send(record.name, 'model');
    const own = this.admitted.find(({ id }) => id === record.id);
    if (!own) return;
    const isRead = TOOLS[own.name].effect === 'read';
    this.admitted = this.admitted.filter((other) => other !== own);
    this.#session.store(`concluded ${own.name}`);
    this.send(`tool.${own.name}.${ending ?? (isRead ? 'error' : 'unknown')}`, 'tool', !isRead);
  }
}
