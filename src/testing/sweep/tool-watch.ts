import { type AnyActorRef, isMachineSnapshot } from 'xstate';
import type { AgentOptions, AnyTool } from '../../index.ts';

/** Whether a call at or below this actor waits for its schema or the policy, either of which may take any time. */
function isCheckingCall(actor: Pick<AnyActorRef, 'getSnapshot'> | undefined): boolean {
  const snapshot: unknown = actor?.getSnapshot();
  if (!isMachineSnapshot(snapshot) || snapshot.status !== 'active') return false;
  const children = Object.values<AnyActorRef>(snapshot.children);
  return snapshot.matches('validating') || snapshot.matches('authorizing') || children.some(isCheckingCall);
}

/** Sees the host's tools start and end, which no event shows. */
export class ToolWatch {
  hasRun = false;
  readonly #running = new Set<Promise<unknown>>();
  readonly #onStep: (step: string) => void;

  constructor(onStep: (step: string) => void) {
    this.#onStep = onStep;
  }

  wrap(tools: AgentOptions['tools']): AgentOptions['tools'] {
    const wrapAll = (list: readonly AnyTool[]): AnyTool[] => list.map((tool) => this.#watched(tool));
    return typeof tools === 'function' ? async (session) => wrapAll(await tools(session)) : tools && wrapAll(tools);
  }

  /** Lets calls that are about to start do so, then waits for all that run, those that the loop gave up on included. */
  async idle(agent: Pick<AnyActorRef, 'getSnapshot'> | undefined): Promise<void> {
    do {
      await Promise.allSettled(this.#running);
      await new Promise((resolve) => setTimeout(resolve));
    } while (this.#running.size > 0 || isCheckingCall(agent));
  }

  #watched(tool: AnyTool): AnyTool {
    if (!('run' in tool)) return tool;
    const name = 'name' in tool ? tool.name : tool.type;
    const run = async (...args: unknown[]): Promise<unknown> => {
      const running = (async () => Reflect.apply(tool.run, tool, args))();
      this.hasRun = true;
      this.#running.add(running);
      this.#onStep(`tool ${name} starts`);
      try {
        return await running;
      } finally {
        this.#running.delete(running);
        this.#onStep(`tool ${name} ends`);
      }
    };
    // A toolset is an instance, whose definition and methods a copy would lose.
    const own = 'name' in tool ? {} : { toJSON: () => JSON.parse(JSON.stringify(tool)), close: tool.close?.bind(tool) };
    return { ...tool, ...own, run };
  }
}
