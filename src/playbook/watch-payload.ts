import type { PlaybookInput } from '../../machines/contract/playbook.ts';

/** The same event, but `onRead` hears of each look at more than its type. It gets no key if all were listed. */
export function watchPayload(event: PlaybookInput, onRead: (key?: PropertyKey) => void): PlaybookInput {
  const watching =
    <TResult>(look: (own: PlaybookInput, key: PropertyKey) => TResult) =>
    (own: PlaybookInput, key: PropertyKey): TResult => {
      if (key !== 'type') onRead(key);
      return look(own, key);
    };
  return new Proxy(event, {
    get: watching(Reflect.get),
    has: watching(Reflect.has),
    ownKeys(own) {
      onRead();
      return Reflect.ownKeys(own);
    },
  });
}
