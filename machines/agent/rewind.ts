import type { RewindCommand } from '../contract/commands.ts';
import type { AssistantEvent, UserEvent } from '../contract/events.ts';
import { toFailure } from '../contract/failure.ts';
import type { PlaybookState } from '../contract/playbook.ts';
import type { Resources } from '../contract/settings.ts';
import type { Entry } from '../journal/entries.ts';
import type { Mail } from '../journal/mail.ts';
import { lastMoveByWrite } from '../journal/moves.ts';
import { refuse } from './commands.ts';
import type { AgentContext, AgentStep } from './contract.ts';
import { take } from './inbox.ts';
import { postLostCalls } from './late.ts';
import { recordMove, standingOf } from './playbook.ts';
import { nextUuid, record } from './record.ts';
import { answerOpenRound } from './run.ts';
import { sameJson } from '../turn/schedule.ts';

export interface RewindInput {
  resources: Resources;
  before: string;
}

/** What the journal says of the moment before a prompt, and of all that followed it. */
export interface Rewinding {
  entry: Entry<'rewound'>;
  /** The messages that no longer count. */
  gone: (AssistantEvent | UserEvent)[];
  /** What the model has to be told, or told again. */
  mail: Mail[];
  /** The playbook's state then or, if that is later, after the last move that a write caused. */
  playbook: PlaybookState | undefined;
}

/** It stays in the inbox until the journal has been read, and prompts wait behind it. */
export const waitingRewind = ({ inbox }: AgentContext): RewindCommand | undefined =>
  inbox.find((command) => command.type === 'rewind');

export const rewindInput = ({ context }: { context: AgentContext }): RewindInput => ({
  resources: context.resources,
  before: waitingRewind(context)?.before ?? '',
});

function takeRewind(step: AgentStep): RewindCommand | undefined {
  const command = waitingRewind(step.context);
  take(step, (it) => it === command);
  return command;
}

export function refuseRewind(step: AgentStep, error: unknown): void {
  const command = takeRewind(step);
  if (command) refuse(step, command, toFailure(error));
}

function rewindPlaybook(step: AgentStep, then: PlaybookState | undefined): void {
  const state = step.context.resources.playbook?.standing(lastMoveByWrite(step.entries)?.state ?? then).state;
  if (state && !sameJson(state, standingOf(step.context)?.state)) recordMove(step, state, { cause: 'rewind' });
}

/** Open calls get their results first, since a write among them can still move the playbook. */
export function rewind(step: AgentStep, { entry, gone, mail, playbook }: Rewinding): void {
  const { context, events } = step;
  const { uuid } = takeRewind(step) ?? {};
  answerOpenRound(step);
  postLostCalls(step);
  for (const prompt of context.session.queue) record(step, { type: 'withdrawn', uuid: prompt.uuid });
  record(step, { ...entry, uuid });
  for (const item of mail) {
    const isWaiting = context.session.mail.some((other) => other.uuid === item.uuid);
    if (!isWaiting) record(step, { type: 'posted', mail: { ...item, uuid: nextUuid(step), byRewind: true } });
  }
  rewindPlaybook(step, playbook);
  context.compactedAt = 0;

  // None of this belongs to a run.
  for (const event of events) event.runId = '';
  const announced = [...gone, ...events.filter((event) => event.type === 'user')];
  for (const message of new Map(announced.map((it) => [it.uuid, it])).values())
    events.push({ type: 'tombstone', runId: '', message });
  events.push({ type: 'rewound', runId: '', before: entry.before });
}
