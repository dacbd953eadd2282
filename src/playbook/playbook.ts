import { type AnyStateMachine, createMachine, StateMachine } from 'xstate';
import { describeError } from '../../machines/contract/failure.ts';
import { isRecord } from '../../machines/messages/messages.ts';
import { ConfigurationError } from '../tools/configuration-error.ts';
import { defineTool } from '../tools/define-tool.ts';
import type { Tool } from '../tools/tool.ts';
import { checkMachine } from './check-machine.ts';
import { MachineRules, type Migrate } from './rules.ts';
import type { ModelEvents, PlaybookOptions, TypesOf, PlaybookTypes } from './types.ts';

/** `always` transitions that go round for ever would otherwise hang the process. */
const MOST_MICROSTEPS = 1_000;

const NO_INPUT = { type: 'object', properties: {}, additionalProperties: false };

/** The user's statechart of what an agent may do when. `definePlaybook` makes one. */
export class Playbook<TTypes extends PlaybookTypes = PlaybookTypes> {
  /** For the compiler only. It is never set. */
  declare readonly '~types'?: TTypes;
  readonly machine: AnyStateMachine;
  /** One tool for each of the model's events. */
  readonly moveTools: readonly Tool[];
  readonly rules: MachineRules;

  constructor(machine: AnyStateMachine, moveTools: readonly Tool[], migrate: Migrate | undefined) {
    const { actions, guards } = machine.implementations;
    const bounded = createMachine(
      { ...machine.config, options: { maxIterations: MOST_MICROSTEPS } },
      { actions, guards },
    );
    this.machine = machine;
    this.moveTools = moveTools;
    try {
      this.rules = new MachineRules(
        bounded,
        moveTools.map(({ name }) => name),
        migrate,
      );
    } catch (error) {
      throw new ConfigurationError(`The playbook has no initial state: ${describeError(error)}`);
    }
  }
}

function toMoveTool([name, event]: [string, ModelEvents[string]]): Tool {
  if (!isRecord(event) || typeof event.description !== 'string')
    throw new ConfigurationError(`modelEvents.${name} must have a description, which tells the model when to send it`);
  const { description, inputSchema = NO_INPUT, jsonSchema } = event;
  // The loop answers such a call itself, in the step that makes the move.
  const tool = defineTool({ name, description, inputSchema, jsonSchema, effect: 'read', run: () => undefined });
  const schema = 'input_schema' in tool.definition ? tool.definition.input_schema : undefined;
  if (Object.hasOwn(Object(schema?.properties), 'type'))
    throw new ConfigurationError(`modelEvents.${name} cannot have a field "type", since that is the event's own`);
  return tool;
}

/** Makes the `playbook` option of an agent. It throws for a machine that is not pure, and names the state. */
export function definePlaybook<TMachine extends AnyStateMachine, const TModelEvents extends ModelEvents = {}>(
  options: PlaybookOptions<TMachine, TModelEvents>,
): Playbook<TypesOf<TMachine, TModelEvents>>;
export function definePlaybook(options: PlaybookOptions<AnyStateMachine, ModelEvents>): object {
  const { machine, modelEvents = {}, migrate, ...others } = options;
  const [other] = Object.keys(others);
  if (other) throw new ConfigurationError(`${other} is not one of a playbook's machine, modelEvents, migrate`);
  if (!(machine instanceof StateMachine)) throw new ConfigurationError('machine must be the result of createMachine()');
  if (migrate !== undefined && typeof migrate !== 'function')
    throw new ConfigurationError('migrate must be a function');
  checkMachine(machine);
  const playbook = new Playbook(machine, Object.entries(modelEvents).map(toMoveTool), migrate);
  const unheard = playbook.rules.moves.find((type) => !playbook.rules.hears(type));
  if (unheard) throw new ConfigurationError(`modelEvents.${unheard} is an event that no state of the playbook takes`);
  return playbook;
}
