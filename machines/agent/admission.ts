import type { Bar, Listing, Standing } from '../contract/playbook.ts';
import { approvalOf } from '../journal/round.ts';
import type { ToolUseBlock } from '../messages/messages.ts';
import { synthesised } from '../messages/results.ts';
import { openingEvent } from '../tool-call/decisions.ts';
import type { AgentContext } from './contract.ts';
import { standingOf } from './playbook.ts';

/** The tools that `beforeTurn` chose for the last request or, if it chose none, that `configure` has by now. */
const hostsChoice = ({ session }: AgentContext): readonly string[] | undefined =>
  session.direction?.planned ?? session.config.tools;

function offeredNow(context: AgentContext, standing: Standing | undefined): readonly string[] {
  const chosen = hostsChoice(context);
  const { session, resources } = context;
  const tools = standing?.tools ?? chosen ?? session.direction?.tools ?? [];
  return tools.filter((name) => (chosen?.includes(name) ?? true) && !resources.playbook?.moves.includes(name));
}

export function whatIsOffered(context: AgentContext): string {
  const standing = standingOf(context);
  const list = (names: readonly string[]): string => names.join(', ') || 'none';
  const tools = `The tools that you have now: ${list(offeredNow(context, standing))}.`;
  return context.resources.playbook?.moves.length ? `${tools} The moves: ${list(standing?.moves ?? [])}.` : tools;
}

/** Why a call may not start at this moment, given all that earlier calls and the host have done. */
export function whyBarred(context: AgentContext, call: ToolUseBlock, listing: Listing): Bar | undefined {
  const { session, resources, run } = context;
  const name = listing.listedAs ?? call.name;
  const standing = standingOf(context);
  const bar = (why: string): Bar => ({ text: synthesised.barred(name, why, whatIsOffered(context)) });
  const isMove = listing.forPlaybook?.isMove === true;
  if (run.fault) return { text: synthesised.neverStarted('failure'), failure: run.fault };
  // Otherwise `configure` takes effect between rounds, and validation has gone by the tools of the call's request.
  const goesByNow = standing ? !isMove : approvalOf(session.round, { toolUseId: call.id }) !== undefined;
  if (goesByNow && hostsChoice(context)?.includes(name) === false) return bar('it is not offered now');
  if (!standing) return undefined;

  // A call that runs again after a crash may have left the state that allows it by its own start.
  const wasAdmitted = session.admitted.some(({ toolUseId }) => toolUseId === call.id);
  if (wasAdmitted && session.movedBy === call.id) return undefined;
  if ((isMove ? standing.moves : standing.tools)?.includes(name) === false) return bar('it is not offered now');
  if (wasAdmitted || !listing.forPlaybook) return undefined;

  const { isRefused, problem } = resources.playbook?.send(session.playbook, openingEvent(call, listing)) ?? {};
  if (problem) return { ...bar('its check failed'), failure: { kind: 'playbook', message: problem } };
  return isRefused ? bar('the rules do not allow this call now') : undefined;
}
