import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { problemWithSettings } from '../../machines/agent/check-command.ts';
import { isRecord } from '../../machines/messages/messages.ts';
import { ConfigurationError } from '../tools/configuration-error.ts';
import { allStates, hears, lineOf, nameOfState } from './states.ts';

const META_KEYS = ['tools', 'instructions', 'model', 'params', 'mayFinish'];
const TOOL_EVENT = /^tool\.(?:\*|([^.*]+)\.(?:start|done|error|unknown|\*))$/;

export const isToolEvent = (type: string): boolean => type.startsWith('tool.');

export const isStart = (type: string): boolean => isToolEvent(type) && type.endsWith('.start');

/** The tool that a key of `on` names, if it names one. */
export const toolIn = (descriptor: string): string | undefined => TOOL_EVENT.exec(descriptor)?.[1];

export const flawIn = (node: AnyStateNode, flaw: string): ConfigurationError =>
  new ConfigurationError(`The playbook's ${nameOfState(node)} ${flaw}`);

const transitionsOf = (node: AnyStateNode): AnyTransitionDefinition[] => [
  ...[...node.transitions.values()].flat(),
  ...(node.always ?? []),
];

/** An action or a guard is a function, a name, or an object with the name as its `type`. */
const nameOf = (named: unknown): string | undefined =>
  typeof named === 'string' ? named : isRecord(named) && typeof named.type === 'string' ? named.type : undefined;

function flawOfActions({ implementations }: AnyStateMachine, node: AnyStateNode): string | undefined {
  const initial = isRecord(node.config.initial) ? node.initial.actions : [];
  for (const action of [...node.entry, ...node.exit, ...initial, ...transitionsOf(node).flatMap((it) => it.actions)]) {
    const name = nameOf(action);
    const made: unknown = name === undefined ? action : implementations.actions[name];
    if (Object(made).type !== 'xstate.assign')
      return `has ${name ? `the action "${name}"` : 'an action'}, which is no assign. Effects belong in tools`;
  }
  return undefined;
}

function flawOfGuards({ implementations }: AnyStateMachine, node: AnyStateNode): string | undefined {
  const missing = transitionsOf(node)
    .map(({ guard }) => nameOf(guard))
    .find((name) => name !== undefined && !implementations.guards[name]);
  return missing && `has the guard "${missing}", which is not implemented`;
}

function flawOfEvents(node: AnyStateNode): string | undefined {
  const wrong = node.transitions.keys().find((type) => isToolEvent(type) && !TOOL_EVENT.test(type));
  return wrong && `waits for "${wrong}", but a call's events are tool.NAME.start, .done, .error and .unknown`;
}

/** XState gives an event to the deepest state that takes it, so the limit or the move further out would not hold. */
function flawOfWildcards(node: AnyStateNode): string | undefined {
  const own = [...node.transitions.keys()];
  for (const outer of lineOf(node).slice(1)) {
    for (const type of outer.transitions.keys()) {
      const wildcard = isStart(type) && !own.includes(type) && own.find((descriptor) => hears(descriptor, type));
      if (wildcard)
        return `has "${wildcard}", which would hide "${type}" from the ${nameOfState(outer)}. Name the events that it is for`;
    }
  }
  return undefined;
}

/** Other keys are the host's own, but one that is nearly ours would leave a rule unenforced. */
function flawOfMeta({ meta = {} }: AnyStateNode): string | undefined {
  if (!isRecord(meta)) return 'has a meta that is no object';
  const stem = (key: string): string => key.toLowerCase().replaceAll(/[^a-z]|s$/g, '');
  for (const key of Object.keys(meta)) {
    const meant = META_KEYS.find((known) => known !== key && stem(known) === stem(key));
    if (meant) return `has meta.${key}. It is written ${meant}`;
  }
  const { tools, instructions, model, params, mayFinish = true } = meta;
  if (typeof mayFinish !== 'boolean') return 'has a meta.mayFinish that is neither true nor false';
  if (Array.isArray(tools) && tools.some((name) => typeof name !== 'string')) return 'must list its tools by name';
  const problem = problemWithSettings({ tools, instructions, model, params }, []);
  return problem && `has a meta in which ${problem}`;
}

function flawOfState(machine: AnyStateMachine, node: AnyStateNode): string | undefined {
  if (node.invoke.length > 0) return 'invokes an actor. Effects belong in tools';
  if (node.after.length > 0) return 'waits on a timer. Have the host send an event when the time has come';
  return (
    flawOfActions(machine, node) ??
    flawOfGuards(machine, node) ??
    flawOfEvents(node) ??
    flawOfWildcards(node) ??
    flawOfMeta(node)
  );
}

/** Only a pure machine can be stored as its state, and walked. */
export function checkMachine(machine: AnyStateMachine): void {
  for (const node of allStates(machine.root)) {
    const flaw = flawOfState(machine, node);
    if (flaw) throw flawIn(node, flaw);
  }
}
