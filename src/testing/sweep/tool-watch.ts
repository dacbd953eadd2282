import type { AgentOptions } from '../../host/options.ts';
import type { AnyTool } from '../../tools/tool.ts';

/** Sees the host's tools start and end, which no event shows. */
export class ToolWatch {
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
  async idle(): Promise<void> {
    await new Promise((resolve) => setTimeout(resolve));
    while (this.#running.size > 0) await Promise.allSettled(this.#running);
  }

  #watched(tool: AnyTool): AnyTool {
    if (!('run' in tool)) return tool;
    const run = async (...args: unknown[]): Promise<unknown> => {
      const running = (async () => Reflect.apply(tool.run, tool, args))();
      this.#running.add(running);
      this.#onStep(`tool ${tool.name} starts`);
      try {
        return await running;
      } finally {
        this.#running.delete(running);
        this.#onStep(`tool ${tool.name} ends`);
      }
    };
    return { ...tool, run };
  }
}
