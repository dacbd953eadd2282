import { type KeyboardEvent, type SubmitEvent, useState } from 'react';

/** Enter sends, and Shift+Enter begins a line. */
export function submitOnEnter(event: KeyboardEvent<HTMLTextAreaElement>) {
  if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}

interface Props {
  label: string;
  text: string;
  save: (text: string) => Promise<boolean>;
  close: () => void;
}

/** It stays open, with what was typed, until that has been saved. */
export function Editor({ label, text, save, close }: Props) {
  const [draft, setDraft] = useState(text);
  async function submit(event: SubmitEvent) {
    event.preventDefault();
    if (draft.trim() && (await save(draft))) close();
  }
  return (
    <form className="editor" onSubmit={submit} onKeyDown={({ key }) => key === 'Escape' && close()}>
      <textarea
        aria-label={label}
        autoFocus
        value={draft}
        onFocus={({ target }) => target.select()}
        onChange={({ target }) => setDraft(target.value)}
        onKeyDown={submitOnEnter}
      />
      <button className="primary">Save</button>
      <button type="button" onClick={close}>
        Cancel
      </button>
    </form>
  );
}
