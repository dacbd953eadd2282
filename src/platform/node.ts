/** Runs `task` once everything that has already arrived has been read: a tick waits for the microtasks to drain. */
export function afterPendingReads(task: () => void): void {
  process.nextTick(task);
}

export function platformFetch(): typeof fetch | undefined {
  return undefined;
}
