import { QueryTrial } from './query-trial.ts';
import { Trial } from './trial.ts';

/** Plays the named moves. It stops early at a move that is not possible, which happens only with a planted fault. */
export function replay(scenario, path, checkedBefore) {
  const trial = new (scenario.query ? QueryTrial : Trial)(scenario, checkedBefore);
  for (const type of path) {
    const move = trial.moves.find((possible) => possible.type === type);
    if (!move) break;
    trial.play(move);
  }
  return trial;
}
