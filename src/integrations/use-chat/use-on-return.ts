import { useEffect, useEffectEvent } from 'react';

/** When the visitor or the network is back. Another tab may have moved on, and a connection may have died in silence. */
export function useOnReturn(onReturn: () => void): void {
  const tell = useEffectEvent(() => document.visibilityState === 'visible' && onReturn());
  useEffect(() => {
    const listening = new AbortController();
    const { signal } = listening;
    document.addEventListener('visibilitychange', () => tell(), { signal });
    window.addEventListener('online', () => tell(), { signal });
    return () => listening.abort();
  }, []);
}
