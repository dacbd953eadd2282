import { hasData, requestKey } from '../../machines/agent/commands.ts';
import type { AnswerCommand } from '../../machines/contract/commands.ts';
import { describeError } from '../../machines/contract/failure.ts';
import { approvalOf } from '../../machines/journal/round.ts';
import { plainCopy } from '../../machines/messages/messages.ts';
import { toolFor } from '../tools/toolset.ts';
import type { SessionResources } from './resources.ts';

/** Checks an edited input or a host's output against its schema, before the answer is stored. */
export class AnswerChecks {
  readonly #resources: SessionResources;
  /** A sub-agent's request is checked by its own tools, by id, for as long as it runs. */
  readonly ofSubAgents = new Map<string, (command: AnswerCommand) => Promise<void>>();
  /** Resolves once all answers so far have been accepted or refused, in the order in which they came. */
  settled: Promise<void> = Promise.resolve();

  constructor(resources: SessionResources) {
    this.#resources = resources;
  }

  take(sent: AnswerCommand): void {
    const command = plainCopy(sent);
    this.settled = this.settled
      .then(() => this.check(command))
      .then(
        () => this.#resources.send?.({ type: 'answer.accepted', command }),
        (error) => this.#resources.send?.({ type: 'answer.refused', command, problem: describeError(error) }),
      );
  }

  /** Rejects with what is wrong. */
  async check(command: AnswerCommand): Promise<void> {
    if (!hasData(command)) return;
    const resources = this.#resources;
    const { session, settings } = resources.snapshot.context;
    if (approvalOf(session.round, requestKey(command))?.request.parentToolUseId) {
      return this.ofSubAgents.get(command.toolUseId)?.(command);
    }
    await resources.makeTools();
    const call = session.round?.calls.find((stored) => stored.call.id === command.toolUseId)?.call;
    const tool = call && toolFor(resources.requestConfig(settings.overrides).toolset, call);
    if (command.type === 'approve') await tool?.parse(command.input);
    if (command.type === 'respond') await tool?.parseOutput?.(command.output);
  }
}
