import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import type { Script } from '../../../src/testing/index.ts';
import { FROM_SOURCE, workspace } from '../../wire/cli/workspace.ts';

const quoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

export const until = <T>(check: () => T) => vi.waitFor(check, { timeout: 40_000, interval: 40 });

/** A shell in a tmux server of its own, where `agentchart` runs the source against the script. */
export async function terminal(script: Script, { columns = 70, rows = 20 } = {}) {
  const place = await workspace(script);
  const env = { ...place.env, LANG: 'C.UTF-8', PS1: 'shell> ', HISTFILE: '' };
  const tmux = (...args: string[]) =>
    execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', join(place.home, 'tmux'), ...args], { env, encoding: 'utf8' });
  const command = [process.execPath, ...FROM_SOURCE].map(quoted).join(' ');
  const shell = ['env', `BASH_FUNC_agentchart%%=() { ${command} "$@"; }`, 'bash', '--noprofile', '--norc'];
  tmux('new-session', '-d', '-x', String(columns), '-y', String(rows), '-c', place.cwd, ...shell);
  onTestFinished(() => void tmux('kill-server'));

  /** The window and all that has scrolled out of it. */
  const all = () => tmux('capture-pane', '-p', '-S', '-');
  const press = (...keys: string[]) => tmux('send-keys', ...keys);
  const type = (text: string) => press('-l', text);
  const see = (expected: string | RegExp) =>
    until(() => {
      const text = all();
      if (typeof expected === 'string' ? text.includes(expected) : expected.test(text)) return text;
      throw new Error(`${expected} is not on the screen:\n${text}`);
    });
  const enter = (line: string) => {
    type(line);
    press('Enter');
  };
  await see('shell>');
  return { ...place, tmux, all, press, type, enter, see };
}
