import { type AfterToolUse, type AnyTool, definePlaybook, defineTool, type Playbook, type Tool } from '../../index.ts';
import { isRead, type Toolset } from './cast.ts';

const ANY_INPUT = { type: 'object' };

/** A stand-in's call, which ends when it is told to. */
export interface HeldCall extends PromiseWithResolvers<unknown> {
  toolUseId: string;
  name: string;
  input: unknown;
  isInBackground: boolean;
  /** A crash would leave its outcome unknown. Any other call would run again. */
  isWrite: boolean;
  /** Its result is turned into an error, though it ran. */
  isWithheld?: boolean;
}

const standInPlaybooks = new WeakMap<Playbook, Playbook>();

function withAnyInput({ machine, moveTools }: Playbook): Playbook {
  const modelEvents = moveTools.map(({ name }) => [name, { description: name, inputSchema: ANY_INPUT }]);
  return definePlaybook({ machine, modelEvents: Object.fromEntries(modelEvents) });
}

/** A playbook's tools with no effects, so that a replay runs none of the user's. Inputs have been checked before. */
export class StandIns {
  readonly playbook: Playbook;
  readonly tools: AnyTool[];
  onCall: (call: HeldCall) => void = () => {};
  readonly #calls = new Map<string, HeldCall>();

  constructor(playbook: Playbook, tools: Toolset) {
    this.playbook = standInPlaybooks.getOrInsertComputed(playbook, withAnyInput);
    this.tools = [...tools].map(([name, { tool, definition }]) => (tool ? this.#standInFor(name, tool) : definition));
  }

  readonly afterToolUse: AfterToolUse = ({ toolUseId }) =>
    this.#calls.get(toolUseId)?.isWithheld ? { isError: true } : undefined;

  #standInFor(name: string, tool: Tool): Tool {
    const background = tool.answeredBy === 'background';
    const effectOf = (input: unknown): 'read' | 'write' => (isRead(tool, input) ? 'read' : 'write');
    return defineTool({
      name,
      inputSchema: ANY_INPUT,
      effect: effectOf,
      background,
      run: (input, { toolUseId }) => {
        const isWrite = effectOf(input) === 'write' && !background;
        const call = { toolUseId, name, input, isInBackground: background, isWrite, ...Promise.withResolvers() };
        this.#calls.set(toolUseId, call);
        this.onCall(call);
        return call.promise;
      },
    });
  }
}
