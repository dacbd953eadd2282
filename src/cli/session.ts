import { createActor, toPromise } from 'xstate';
import { type AgentActor, createAgent, type Decision, type ModelSpec, type StoredSession } from '../index.ts';
import type { Arguments } from './arguments.ts';
import { connect } from './connection.ts';
import { redactSecrets } from './secrets.ts';
import { chooseSession } from './stored-session.ts';
import { workspaceTools } from './tools.ts';

/** It names no date or path: a change would cost a resumed session its cache and thinking, and break a replay. */
const SYSTEM = `You are a coding assistant in a terminal, working in the user's current directory.
Use relative paths. Prefer read, glob and grep to bash: they need no approval.
After a bash command is interrupted, or a session is resumed, the next command runs in a new shell in the original directory.
Your replies are shown as plain text, so keep them short and use little Markdown.`;

const THINKS_ADAPTIVELY = /claude-[a-z]+-(4-[6-9]|[5-9])(?!\d)/;

/** Thinking has no text unless a summary is asked for, and older models refuse the request. */
const specOf = (model: string): ModelSpec => ({
  model,
  params: { thinking: THINKS_ADAPTIVELY.test(model) ? { type: 'adaptive', display: 'summarized' } : undefined },
});

export interface Session {
  actor: AgentActor;
  sessionId: string;
  stored: StoredSession | undefined;
  viewerUrl: string | undefined;
  /** Stops the run, leaving its unfinished work in the store, and frees everything. */
  close(): Promise<void>;
}

/** `onWrite` decides on each write that `--allow` does not cover. */
export async function openSession(args: Arguments, onWrite: (name: string) => Decision): Promise<Session> {
  const workdir = process.cwd();
  const { store, sessionId, stored } = await chooseSession(args, workdir);
  const { client, save } = await connect(args);
  const agent = createAgent({
    ...specOf(args.model),
    fallbackModel: args.fallbackModels.map(specOf),
    maxTurns: args.maxTurns,
    system: SYSTEM,
    client,
    store,
    tools: () => workspaceTools(workdir, process.env),
    canUseTool: ({ name, effect }) => (effect === 'read' || args.allowed.includes(name) ? 'allow' : onWrite(name)),
    afterToolUse: redactSecrets(process.env),
  });
  const viewer = args.inspect ? await (await import('../inspect/viewer/index.ts')).startViewer() : undefined;
  const actor = createActor(agent, { input: { sessionId }, inspect: viewer?.inspect }).start();
  // None of its tools asks, but a session that another program began can have such a request open.
  actor.on('tool_request', ({ toolUseId }) =>
    actor.send({ type: 'respond', toolUseId, error: 'Nobody is there to answer this call.' }),
  );

  async function close(): Promise<void> {
    const closed = toPromise(actor);
    actor.send({ type: 'close' });
    await closed.finally(() => Promise.all([save?.(), viewer?.close()]));
    const failure = actor.getSnapshot().output?.error;
    if (failure) throw new Error(failure.message);
  }
  return { actor, sessionId, stored, viewerUrl: viewer?.url, close };
}
