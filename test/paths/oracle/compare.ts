import { getRun } from '../../../src/agent/readers.ts';
import { entryLine, eventLine, fateLine, signalLine, waitLine } from './lines.ts';

const isAboutApproval = ({ type }) => type.startsWith('approval_') || type.startsWith('tool_request');

export function difference(what, expected, actual) {
  const [due, seen] = [expected, actual].map((lines) => JSON.stringify(lines));
  return due === seen ? [] : [`${what}:\n  expected ${due}\n  but saw  ${seen}`];
}

const inAnyOrder = (what, expected, actual) => difference(what, expected.toSorted(), actual.toSorted());

/** Where one move's outcome differs from what the oracle says is due. */
export function differences(oracle, due, seen, waits, [agent, ...children]) {
  const { turn } = oracle.run ?? {};
  const isUnread = oracle.state === 'restoring' || oracle.state === 'unreadable';
  const dueWaits = Object.entries(oracle.allWaits).map(([label, [detail]]) => `${label} ${detail}`);
  const dueCalls = [...(turn?.openCalls ?? []), ...oracle.session.background];
  const dueChildren = [...(turn ? ['turn'] : []), ...dueCalls.map(({ name }) => name)];
  return [
    ...difference('events', due.events, seen.events.filter((event) => !isAboutApproval(event)).map(eventLine)),
    ...difference('approvals', due.approvals, seen.events.filter(isAboutApproval).map(eventLine)),
    ...difference('fates', due.fates, seen.fates.map(fateLine)),
    ...inAnyOrder('journal entries', due.entries, seen.entries.map(entryLine)),
    ...inAnyOrder('signals to tools', due.signals, seen.signals.map(signalLine)),
    ...inAnyOrder('running effects and timers', dueWaits, waits.map(waitLine)),
    ...inAnyOrder(
      'child actors',
      dueChildren,
      children.map(({ context }) => context.call?.name ?? 'turn'),
    ),
    ...difference('state', oracle.state, typeof agent.value === 'string' ? agent.value : Object.keys(agent.value)[0]),
    ...difference("the session's state", oracle.session.state, agent.context.session.state),
    ...difference(
      'playbook',
      oracle.session.playbook.state,
      agent.context.session.playbook?.value ?? (oracle.settings.hasPlaybook ? 'open' : undefined),
    ),
    ...difference('phase', [oracle.phase], [...agent.tags]),
    ...difference(
      'error on reading',
      oracle.state === 'unreadable' && 'store',
      isUnread && (getRun(agent).failure?.kind ?? false),
    ),
    ...difference('error on closing', oracle.closeError, agent.output?.error?.kind),
  ];
}
