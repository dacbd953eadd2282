import type { AgentChatHelpers, MessageMetadata } from 'agentchart/use-chat';
import { type DynamicToolUIPart, getToolName, type ToolUIPart } from 'ai';

type Props = { part: ToolUIPart | DynamicToolUIPart; metadata?: MessageMetadata; chat: AgentChatHelpers };

function outcomeOf({ part, metadata }: Props): string {
  if (part.state === 'output-error') return part.errorText;
  if (part.state === 'output-denied') return 'Not approved.';
  if (part.state === 'output-available')
    return typeof part.output === 'string' ? part.output : JSON.stringify(part.output);
  if (metadata?.status === 'waiting') return 'Waiting for its turn.';
  return metadata?.status === 'running' ? 'Running…' : 'Not finished.';
}

export function ToolCall(props: Props) {
  const { part, metadata, chat } = props;
  const { toolCallId } = part;
  const { options, ...fields }: Record<string, unknown> = Object(part.input);
  const waitsFor = metadata?.waiting.find((wait) => wait.toolCallId === toolCallId)?.for;
  const approve = (approved: boolean) => chat.addToolApprovalResponse({ id: toolCallId, approved });
  return (
    <div className="card">
      <b>{getToolName(part).replaceAll('_', ' ')}</b>
      <p className="note">
        {Object.entries(fields)
          .map(([name, value]) => `${name}: ${String(value)}`)
          .join(', ')}
      </p>
      {waitsFor === undefined && <p>{outcomeOf(props)}</p>}
      {waitsFor === 'assignee' && <p>Waiting for a manager. You can leave this page and come back.</p>}
      {waitsFor === 'approval' && (
        <>
          <p>{part.approval?.requestReason}</p>
          <button className="primary" onClick={() => approve(true)}>
            Approve
          </button>
          <button onClick={() => approve(false)}>Deny</button>
        </>
      )}
      {waitsFor === 'output' &&
        Array.isArray(options) &&
        options.map((output: string) => (
          <button key={output} onClick={() => chat.addToolOutput({ toolCallId, output })}>
            {output}
          </button>
        ))}
    </div>
  );
}
