import { useChatList } from 'agentchart/use-chat';
import { generateId } from 'ai';
import { StrictMode, useState, useSyncExternalStore } from 'react';
import { createRoot } from 'react-dom/client';
import { Chat } from './chat.tsx';
import { Sidebar } from './sidebar.tsx';

// The chat's id is in the address, so a reload and the Back button keep their place.
function onAddress(onChange: () => void) {
  addEventListener('hashchange', onChange);
  return () => removeEventListener('hashchange', onChange);
}

function openChatId(): string {
  if (!location.hash) history.replaceState(null, '', `#${generateId()}`);
  return location.hash.slice(1);
}

function App() {
  const id = useSyncExternalStore(onAddress, openChatId);
  const list = useChatList();
  const [showsList, setShowsList] = useState(false);
  const open = (chatId = generateId()) => {
    location.hash = chatId;
    setShowsList(false);
  };
  return (
    <div className={showsList ? 'app shows-list' : 'app'}>
      <header>
        <button className="menu" aria-expanded={showsList} onClick={() => setShowsList(!showsList)}>
          Chats
        </button>
        <h1>{list.chats.find((chat) => chat.id === id)?.title ?? 'Tea shop support'}</h1>
        <button onClick={() => open()}>New chat</button>
      </header>
      <Sidebar list={list} openId={id} open={open} />
      <Chat key={id} id={id} onChange={list.refresh} />
    </div>
  );
}

createRoot(document.body).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
