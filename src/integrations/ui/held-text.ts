import type { AgentEvent, AssistantEvent } from '../../index.ts';

/**
 * Lets the model's words through only once they are known to be no answer, since a call follows in their reply, or once their run
 * has completed, which it does only after the review. Thinking goes with the text that it led to.
 */
export class HeldText {
  #held: AssistantEvent[] = [];
  /** The model has finished with what is held. If it writes more, that answer was sent back. */
  #isAnswer = false;

  /** The events to show in place of this one. */
  pass(event: AgentEvent): AgentEvent[] {
    switch (event.type) {
      case 'stream_event':
        return [];
      case 'assistant':
        return this.#passBlock(event);
      case 'tombstone':
        this.#held = this.#held.filter(({ uuid }) => uuid !== event.message.uuid);
        return [event];
      case 'reply':
        this.#isAnswer = !['max_tokens', 'aborted', 'pause_turn', 'compaction'].includes(event.stopReason);
        return [event];
      // The review begins anew behind it.
      case 'late_outcome':
        this.#held = [];
        return [event];
      case 'result':
        return event.reason === 'completed' ? [...this.#held.splice(0), event] : [event];
      default:
        return [event];
    }
  }

  #passBlock(event: AssistantEvent): AgentEvent[] {
    if (this.#isAnswer) this.#held = [];
    this.#isAnswer = false;
    const { type } = event.message.content[0];
    if (type === 'tool_use')
      return [...this.#held.splice(0).filter(({ message }) => message.id === event.message.id), event];
    if (type !== 'text' && type !== 'thinking') return [event];
    this.#held.push(event);
    return [];
  }
}
