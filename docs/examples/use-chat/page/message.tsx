import type { AgentChatHelpers, AgentMessage, MessageMetadata } from 'agentchart/use-chat';
import { isToolUIPart } from 'ai';
import { useState } from 'react';
import { Editor } from './editor.tsx';
import { ToolCall } from './tool-call.tsx';

const MARKS: Partial<Record<MessageMetadata['status'], string>> = {
  sending: 'Sending…',
  unsent: 'Not sent.',
  queued: 'Waiting for its turn.',
  stopped: 'Stopped.',
};

type Props = { message: AgentMessage; chat: AgentChatHelpers; isLast: boolean; onEdited: () => void };

export function Message({ message, chat, isLast, onEdited }: Props) {
  const { id, role, parts, metadata } = message;
  const { status = 'done', errorText } = metadata ?? {};
  const [isEditing, setIsEditing] = useState(false);
  const mark = [MARKS[status], errorText].filter(Boolean).join(' ');
  const wasCutShort = status === 'stopped' || status === 'failed' || status === 'interrupted';

  if (isEditing) {
    const text = parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
    const save = (text: string) => chat.sendMessage({ text, messageId: id });
    const close = () => {
      setIsEditing(false);
      onEdited();
    };
    return <Editor label="Edited message" text={text} save={save} close={close} />;
  }
  return (
    <article className={role} data-status={status}>
      <div className="parts">
        {parts.map((part, at) => {
          if (isToolUIPart(part)) return <ToolCall key={at} part={part} metadata={metadata} chat={chat} />;
          if (part.type === 'source-url')
            return (
              <a key={at} href={part.url}>
                {part.title ?? part.url}
              </a>
            );
          if (part.type !== 'text' && part.type !== 'reasoning') return null;
          return (
            <p key={at} className={part.type}>
              {part.text}
            </p>
          );
        })}
      </div>
      <div className="actions">
        {mark && <span className="mark">{mark}</span>}
        {(status === 'unsent' || (wasCutShort && isLast)) && <button onClick={() => chat.retry(id)}>Retry</button>}
        {status === 'unsent' && <button onClick={() => chat.discard(id)}>Discard</button>}
        {role === 'user' && status !== 'sending' && <button onClick={() => setIsEditing(true)}>Edit</button>}
        {status === 'done' && isLast && <button onClick={() => chat.regenerate({ messageId: id })}>Regenerate</button>}
      </div>
    </article>
  );
}
