import type { ChatListHelpers } from 'agentchart/use-chat';
import { useState } from 'react';
import { Editor } from './editor.tsx';

export function Sidebar({
  list,
  openId,
  open,
}: {
  list: ChatListHelpers;
  openId: string;
  open: (id?: string) => void;
}) {
  const [renaming, setRenaming] = useState<string>();
  async function remove(id: string, title: string) {
    if (confirm(`Delete "${title}"?`) && (await list.remove(id)) && id === openId) open();
  }
  return (
    <nav aria-label="Chats">
      <ul>
        {list.chats.map(({ id, title, waiting }) => (
          <li key={id} aria-current={id === openId}>
            {id === renaming ? (
              <Editor
                label="Title"
                text={title}
                save={(text) => list.rename(id, text)}
                close={() => setRenaming(undefined)}
              />
            ) : (
              <>
                <a href={`#${id}`} onClick={() => open(id)}>
                  {title}
                </a>
                <div className="actions">
                  {waiting && <span className="badge">Waiting</span>}
                  <button onClick={() => setRenaming(id)}>Rename</button>
                  <button onClick={() => remove(id, title)}>Delete</button>
                </div>
              </>
            )}
          </li>
        ))}
      </ul>
      {list.hasMore && <button onClick={list.loadMore}>More chats</button>}
      {list.error && (
        <p role="alert">
          {list.error.message} <button onClick={list.refresh}>Retry</button>
        </p>
      )}
      {!list.error && list.chats.length === 0 && <p className="note">Your chats will be here.</p>}
    </nav>
  );
}
