import type {
  AgentEvent,
  ApprovalRequestEvent,
  AssistantEvent,
  ResultEvent,
  ToolRequestEvent,
  UserEvent,
} from '../../machines/contract/events.ts';
import { type Block, isToolResult, type Message, type ToolResultBlock } from '../../machines/messages/messages.ts';
import { type LiveBlock, reduceLive } from './live-block.ts';
import { asCarrier, isBackgroundResult, readsAsNote } from './loop-messages.ts';

export type ToolStatus = 'pending' | 'awaitingApproval' | 'awaitingHost' | 'running' | 'done' | 'error';

export interface ViewTool {
  kind: 'tool';
  uuid: string;
  toolUseId: string;
  name: string;
  input: unknown;
  /** A call is `pending` until it asks, reports progress or ends: no event marks its start. */
  status: ToolStatus;
  /** The model has gone on without it. It is `running` until its `late_outcome`, which after an abort comes in the next run. */
  background?: true;
  progress?: unknown;
  result?: ToolResultBlock['content'];
}

export type ViewMessage =
  | { kind: 'prompt'; uuid: string; content: readonly Block[] }
  | { kind: 'text' | 'thinking'; uuid: string; text: string; block: Block }
  | { kind: 'block'; uuid: string; block: Block }
  | ViewTool;

/** What a chat shows. */
export interface View {
  /** Finished items in order. A call and its result are one item. */
  messages: readonly ViewMessage[];
  /** The block that the model is writing. */
  live: LiveBlock | undefined;
  /** The requests that wait for `approve` or `deny`, sub-agents' included. */
  approvals: readonly ApprovalRequestEvent[];
  /** The calls of the host's own tools that wait for `respond`, sub-agents' included. */
  requests: readonly ToolRequestEvent[];
  /** The run that is under way, if any. */
  runId: string | undefined;
  /** How the last run ended, until the next begins. */
  result: ResultEvent | undefined;
}

export const emptyView: View = {
  messages: [],
  live: undefined,
  approvals: [],
  requests: [],
  runId: undefined,
  result: undefined,
};

function itemFor(uuid: string, block: Block): ViewMessage {
  if (block.type === 'text') return { kind: 'text', uuid, text: block.text, block };
  if (block.type === 'thinking') return { kind: 'thinking', uuid, text: block.thinking, block };
  if (block.type !== 'tool_use') return { kind: 'block', uuid, block };
  return { kind: 'tool', uuid, toolUseId: block.id, name: block.name, input: block.input, status: 'pending' };
}

const indexOfTool = (messages: readonly ViewMessage[], id: string): number =>
  messages.findLastIndex((item) => item.kind === 'tool' && item.toolUseId === id);

const ended = (result: ViewTool['result'], isError?: boolean): Partial<ViewTool> => ({
  status: isError ? 'error' : 'done',
  result,
});

const settled = (result: ToolResultBlock): Partial<ViewTool> =>
  isBackgroundResult(result) ? { status: 'running', background: true } : ended(result.content, result.is_error);

const without = <TRequest extends { toolUseId: string }>(requests: readonly TRequest[], id: string): TRequest[] =>
  requests.filter(({ toolUseId }) => toolUseId !== id);

function changeTool(view: View, id: string, change: Partial<ViewTool>): View {
  const at = indexOfTool(view.messages, id);
  const tool = view.messages[at];
  return tool?.kind === 'tool' ? { ...view, messages: view.messages.with(at, { ...tool, ...change }) } : view;
}

function addUser(view: View, { uuid, message: { content }, synthetic }: UserEvent): View {
  const result = content.find(isToolResult);
  if (result) return changeTool(view, result.tool_use_id, settled(result));
  return synthetic ? view : { ...view, messages: [...view.messages, { kind: 'prompt', uuid, content }] };
}

const addBlock = (view: View, { uuid, message }: AssistantEvent): View => ({
  ...view,
  live: undefined,
  messages: [...view.messages, itemFor(uuid, message.content[0])],
});

function apply(view: View, event: AgentEvent): View {
  switch (event.type) {
    case 'stream_event': {
      const live = reduceLive(view.live, event.event);
      return live === view.live ? view : { ...view, live };
    }
    case 'stream_request_start':
    case 'retry':
    case 'fallback':
      return { ...view, live: undefined };
    case 'assistant':
      return addBlock(view, event);
    case 'user':
      return addUser(view, event);
    case 'tombstone':
      return { ...view, messages: view.messages.filter(({ uuid }) => uuid !== event.message.uuid) };
    case 'progress':
      return changeTool(view, event.toolUseId, { status: 'running', progress: event.data });
    case 'approval_request': {
      const approvals = [...without(view.approvals, event.toolUseId), event];
      return changeTool({ ...view, approvals }, event.toolUseId, { status: 'awaitingApproval' });
    }
    case 'approval_resolved': {
      const approvals = without(view.approvals, event.toolUseId);
      return changeTool({ ...view, approvals }, event.toolUseId, {
        status: event.outcome === 'approved' ? 'running' : 'pending',
        ...('input' in event && { input: event.input }),
      });
    }
    case 'tool_request': {
      const requests = [...without(view.requests, event.toolUseId), event];
      return changeTool({ ...view, requests }, event.toolUseId, { status: 'awaitingHost' });
    }
    case 'tool_request_resolved': {
      const requests = without(view.requests, event.toolUseId);
      return changeTool({ ...view, requests }, event.toolUseId, {
        status: event.outcome === 'answered' ? 'running' : 'pending',
      });
    }
    case 'late_outcome':
      return changeTool(view, event.toolUseId, ended(event.content, event.isError));
    default:
      return view;
  }
}

/** Folds an event into the view. It is pure, and items that did not change keep their identity. */
export function reduceView(view: View, event: AgentEvent): View {
  if (event.type === 'result') {
    // A refused command has a result of its own, which must not end the run that is under way.
    const endsRun = !view.runId || view.runId === event.runId;
    return endsRun ? { ...view, live: undefined, runId: undefined, result: event } : view;
  }
  if (!event.runId) return apply(event.type === 'rewound' ? { ...view, result: undefined } : view, event);
  return apply(view.runId === event.runId ? view : { ...view, runId: event.runId, result: undefined }, event);
}

/** The view of a history, such as `getMessages` or a stored transcript gives, to fold later events into. */
export function viewOf(
  history: readonly (Message | { uuid: string; message: Message; synthetic?: true; editedInput?: unknown })[],
): View {
  const messages: ViewMessage[] = [];
  const carried = new Map<string, string>();
  for (const [at, item] of history.entries()) {
    const { uuid, message, synthetic } =
      'message' in item ? item : { uuid: `history-${at}`, message: item, synthetic: readsAsNote(item) };
    const edit = 'editedInput' in item && { input: item.editedInput };
    if (message.role === 'assistant') {
      for (const [index, block] of message.content.entries()) {
        const carrier = asCarrier(block);
        if (carrier) carried.set(carrier.id, carrier.toolUseId);
        else messages.push({ ...itemFor(index > 0 ? `${uuid}-${index}` : uuid, block), ...edit });
      }
    } else if (message.role === 'user' && !synthetic && !message.content.some(isToolResult)) {
      messages.push({ kind: 'prompt', uuid, content: message.content });
    }
    for (const result of message.content.filter(isToolResult)) {
      const id = carried.get(result.tool_use_id) ?? result.tool_use_id;
      Object.assign(messages[indexOfTool(messages, id)] ?? {}, settled(result));
    }
  }
  return { ...emptyView, messages };
}
