import { type AnyActorRef, isMachineSnapshot } from 'xstate';
import type { AgentOptions, AnyTool, ToolContext } from '../../index.ts';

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
  /** Lets the outcomes of background calls out. */
  #gate = Promise.withResolvers<void>();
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
      this.#gate.resolve();
      this.#gate = Promise.withResolvers();
      await Promise.allSettled(this.#running);
      await new Promise((resolve) => setTimeout(resolve));
    } while (this.#running.size > 0 || isCheckingCall(agent));
  }

  /** How long a background call takes decides how many requests follow, so in every trial it outlasts its turn. */
  #hold(signal: AbortSignal): Promise<unknown> {
    const { promise, resolve } = Promise.withResolvers();
    signal.addEventListener('abort', resolve);
    return Promise.race([promise, this.#gate.promise]);
  }

  #watched(tool: AnyTool): AnyTool {
    if (!('run' in tool)) return tool;
    const name = 'name' in tool ? tool.name : tool.type;
    const isBackground = 'answeredBy' in tool && tool.answeredBy === 'background';
    const run = async (...args: [input: unknown, context: ToolContext]): Promise<unknown> => {
      const held = isBackground && this.#hold(args[1].signal);
      const own = (async () => Reflect.apply(tool.run, tool, args))();
      const running = held ? own.finally(() => held) : own;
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
