/**
 * Wraps watchers, since a throw in `inspect` would end the actor, and one in a listener the process. Only the first
 * failure is reported: a broken inspector fails again at every event.
 */
export function harmless(): <T>(watch: (argument: T) => unknown) => (argument: T) => void {
  let hasFailed = false;
  const report = (error: unknown): void => {
    if (!hasFailed) console.warn('agentchart: the inspector failed. The agent goes on.', error);
    hasFailed = true;
  };
  return (watch) => (argument) => {
    try {
      const outcome = watch(argument);
      if (outcome instanceof Promise) outcome.catch(report);
    } catch (error) {
      report(error);
    }
  };
}
