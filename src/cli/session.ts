import { createActor, toPromise } from 'xstate';
import type { AgentActor, Decision, StoredSession } from '../index.ts';
import { adopt, codingAgent } from './agent.ts';
import { type Arguments, DEFAULT_MODEL, isAllowed } from './arguments.ts';
import { connect } from './connection.ts';
import { asUsageError } from './exit.ts';
import { chooseSession } from './stored-session.ts';
import { loadAgent } from './user-module.ts';

export interface Session {
  actor: AgentActor;
  sessionId: string;
  model: string;
  stored: StoredSession | undefined;
  viewerUrl: string | undefined;
  /** Stops the run, leaving its unfinished work in the store, and frees everything. */
  close(): Promise<void>;
}

/** `onWrite` decides on each write of the command's own tools that `--allow` does not cover. */
export async function openSession(args: Arguments, onWrite: (name: string) => Decision): Promise<Session> {
  const own = args.agent === undefined ? undefined : await loadAgent(args.agent);
  const { store, sessionId, stored } = await chooseSession(args, process.cwd());
  const { client, save } = await connect(args, own?.options.client);
  const agent = await Promise.try(() =>
    own ? adopt(own, args, { client, store }) : codingAgent(args, { client, store }, onWrite),
  ).catch(asUsageError());
  const viewer = args.inspect
    ? await (await import('../inspect/viewer/index.ts'))
        .startViewer({ port: args.port, store, playbook: own?.options.playbook })
        .catch(asUsageError())
    : undefined;
  const actor = createActor(agent, { input: { sessionId }, inspect: viewer?.inspect }).start();
  // The policy of the user's agent may ask, and a resumed session may have left a question open.
  actor.on(
    'approval_request',
    ({ name, toolUseId }) => isAllowed(args, name) && actor.send({ type: 'approve', toolUseId }),
  );

  async function close(): Promise<void> {
    const closed = toPromise(actor);
    actor.send({ type: 'close' });
    await closed.finally(() => Promise.all([save?.(), viewer?.close()]));
    const failure = actor.getSnapshot().output?.error;
    if (failure) throw new Error(failure.message);
  }
  const model = args.model ?? own?.options.model ?? DEFAULT_MODEL;
  return { actor, sessionId, model, stored, viewerUrl: viewer?.url, close };
}
