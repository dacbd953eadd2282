/** Runs `task` once everything that has already arrived has been read. */
export function afterPendingReads(task: () => void): void {
  setTimeout(task);
}

export function platformFetch(): typeof fetch | undefined {
  return undefined;
}
