import type { PlaybookState } from '../../index.ts';
import { isRecord } from '../../integration.ts';
import { callIn, FINISH, type PlaybookStep, type Player } from './cast.ts';

export interface Moment<TState = PlaybookState> {
  event: PlaybookStep;
  before: TState;
  after: TState;
}

/** An event's type, such as `tool.refund.start` or `agent.finish`, or a test of each step. */
export type Match<TState = PlaybookState> = string | { test(moment: Moment<TState>): boolean }['test'];

export type PlaybookRule<TState = PlaybookState> =
  | {
      never: Match<TState>;
      /** It may happen once this has. */
      before?: Match<TState> | undefined;
      /** After this, `before` has to happen again. */
      since?: Match<TState> | undefined;
    }
  | {
      /** This tool does not start again after a call that has taken effect, or may have. */
      atMostOnce: string;
    };

/** Follows a path with one bit of memory. */
export interface Monitor {
  /** Whether the steps of a tool matter to it. */
  concerns(tool: string): boolean;
  /** Whether calls that overlap could break it where the same calls in a row do not. */
  mindsOverlap?: boolean;
  isBrokenBy(moment: Moment, memory: boolean): boolean;
  remember(moment: Moment, memory: boolean): boolean;
}

export const NO_RULE: Monitor = { concerns: () => false, isBrokenBy: () => false, remember: () => false };

const matches = (match: Match | undefined, moment: Moment): boolean =>
  typeof match === 'function' ? match(moment) : match === moment.event.type;

function canHappen(type: string, cast: readonly Player[]): boolean {
  const call = callIn(type);
  if (!call) return type === FINISH || cast.some(({ name, source }) => source !== 'tool' && name === type);
  const isEvent = ['start', 'done', 'error', 'unknown'].includes(call.what);
  return isEvent && cast.some(({ name, source }) => source === 'tool' && name === call.name);
}

/** A rule with a mistyped name could never break, so it is refused. */
export function monitorFor(title: string, rule: PlaybookRule, cast: readonly Player[]): Monitor {
  const given = Object.entries(isRecord(rule) ? rule : {}).filter(([, match]) => match !== undefined);
  const keys = given
    .map(([key]) => key)
    .toSorted()
    .join();
  if (!['atMostOnce', 'never', 'before,never', 'before,never,since'].includes(keys))
    throw new TypeError(`The rule "${title}" must be { never, before?, since? } or { atMostOnce }.`);
  const [wrong] = given.find(([, match]) => typeof match !== 'string' && typeof match !== 'function') ?? [];
  if (wrong) throw new TypeError(`In the rule "${title}", ${wrong} must be one name, or a function.`);
  const named = 'atMostOnce' in rule ? [`tool.${rule.atMostOnce}.start`] : [rule.never, rule.before, rule.since];
  const unknown = named.find((match) => typeof match === 'string' && !canHappen(match, cast));
  if (typeof unknown === 'string')
    throw new TypeError(`The rule "${title}" names "${unknown}", which is no event of these tools or this playbook.`);
  const concerns = (tool: string): boolean =>
    named.some((match) => typeof match === 'function' || (match && callIn(match)?.name === tool));
  if ('atMostOnce' in rule) {
    const is = ({ event }: Moment, what: string): boolean => event.type === `tool.${rule.atMostOnce}.${what}`;
    return {
      concerns,
      isBrokenBy: (moment, mayHaveRun) => mayHaveRun && is(moment, 'start'),
      remember: (moment, mayHaveRun) => is(moment, 'start') || (mayHaveRun && !is(moment, 'error')),
    };
  }
  return {
    concerns,
    mindsOverlap: rule.since !== undefined,
    isBrokenBy: (moment, isAllowed) => !isAllowed && matches(rule.never, moment),
    remember: (moment, isAllowed) => matches(rule.before, moment) || (isAllowed && !matches(rule.since, moment)),
  };
}
