import { type Context, context, diag, ROOT_CONTEXT } from '@opentelemetry/api';

/** Tracers, spans and context managers are the host's code. What they throw goes to OpenTelemetry's `diag` logger. */
export function harmless<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    diag.error('agentchart could not trace', error);
    return undefined;
  }
}

export const activeContext = (): Context => harmless(() => context.active()) ?? ROOT_CONTEXT;

/** Runs `work` exactly once, whatever the context manager does before or after it. Only its own error is thrown. */
export function runWithin(within: Context, work: () => void): void {
  let hasRun = false;
  let failure: { error: unknown } | undefined;
  const once = (): void => {
    if (hasRun) return;
    hasRun = true;
    try {
      work();
    } catch (error) {
      failure = { error };
    }
  };
  harmless(() => context.with(within, once));
  once();
  if (failure) throw failure.error;
}
