import { nameOfValue } from '../../integration.ts';
import { callIn, FINISH } from './cast.ts';
import type { Place } from './walk.ts';

const withJson = (text: string, joiner: string, value: unknown): string => {
  const json = JSON.stringify(value) ?? '{}';
  return json === '{}' ? text : `${text} ${joiner} ${json}`;
};

function whatHappens({ from }: Place): string {
  const { type, ...fields } = from?.by.event ?? { type: '' };
  const { name, what } = callIn(type) ?? {};
  if (type === FINISH) return 'The model finishes';
  if (what === 'start') return withJson(`The model calls ${name}`, 'with', fields.input);
  if (what === 'done') return withJson(`${name} succeeds`, 'with', fields.output);
  if (what === 'error') return `${name} fails`;
  if (what === 'unknown') return `The outcome of ${name} is unknown, as after a crash or a timeout`;
  return withJson(`The ${from?.by.player?.source} sends ${type}`, 'with', fields);
}

/** One step, for a person. */
export function describeStep(place: Place): string {
  const [before, after] = [place.from?.place ?? place, place].map(({ state }) => nameOfValue(state.value));
  return `${whatHappens(place)}${before === after ? '' : `, and the playbook moves to ${after}`}.`;
}
