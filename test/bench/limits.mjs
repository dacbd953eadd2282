import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { printHeader } from './harness.mjs';

const PROBES = ['manySessions', 'manyRuns', 'stalled', 'longRun', 'hugeResult', 'recovery'];

/** Each probe has a fresh process, whose heap it can collect and measure. */
export function measureLimits(api) {
  printHeader(['Measure', 'Figure']);
  for (const probe of PROBES) {
    execFileSync(
      process.execPath,
      ['--expose-gc', fileURLToPath(new URL('probes.mjs', import.meta.url)), probe, api.url],
      { stdio: 'inherit' },
    );
  }
}
