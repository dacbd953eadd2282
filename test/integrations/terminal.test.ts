import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { faults, pause, thinking, toolUse, unclosed } from '../../src/testing/index.ts';
import { never } from '../wire/cli/workspace.ts';
import { terminal, until } from './support/tmux.ts';

const ASKS = 'y or n';
const IDLE = 'idle ·';

function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, wait: pause(opened) };
}

const lastContent = (model) => JSON.stringify(model.requests.at(-1).messages.at(-1).content);

it('shows thinking, text and tool input as they stream, with no raw control', async () => {
  const call = unclosed(toolUse('write', { file_path: 'a.txt', content: 'first line' }));
  const t = await terminal([[thinking('Pondering'), 'Hi \x1b]2;retitled\x07\x1b[2J', call, pause(never)]]);
  t.enter('agentchart hello');
  await t.see(/› hello\s+Pondering\s+Hi \\u001b]2;retitled\\u0007\\u001b\[2J\s+● write a.txt[^]*\+ first line/);
  expect(t.tmux('display', '-p', '#{pane_title}')).not.toContain('retitled');
});

it('uses no colour or style under NO_COLOR', async () => {
  const t = await terminal([[thinking('Pondering'), toolUse('write', { file_path: 'a.txt', content: 'x' })]]);
  t.enter('NO_COLOR=1 agentchart hello');
  await t.see(ASKS);
  expect(t.tmux('capture-pane', '-p', '-e', '-S', '-')).not.toContain('\x1b');
});

it('takes back output that is wrapped, wide and taller than the window, and keeps the line being typed', async () => {
  const [first, second] = [gate(), gate()];
  const wrong = `${'WRONG 漢字かな😀👩‍💻❤️ '.repeat(12)}\n`.repeat(30);
  const right = Array.from({ length: 50 }, (_, at) => `Right ${at}.`);
  const t = await terminal([faults.cut([wrong, first.wait, unclosed(`${wrong}END`), second.wait]), right.join('\n')]);
  t.enter('agentchart go');
  await t.see('WRONG');
  t.type('my drft');
  first.open();
  t.press('Left', 'Left', 'a');
  await t.see(/END[^]*› my draft/);
  second.open();
  const screen = await t.see(IDLE);
  expect(screen).not.toMatch(/WRONG|漢|END|⋮/);
  expect(screen.match(/Right \d+\./g)).toEqual(right);
  expect(screen).toMatch(/shell> agentchart go[^]*› go[^]*› my draft\n/);
  expect(t.tmux('display', '-p', '#{cursor_x}').trim()).toBe(String('› my dra'.length));
});

it('leaves nothing behind when the window narrows during a reply', async () => {
  const { open, wait } = gate();
  const t = await terminal([faults.cut([unclosed('WRONG '.repeat(30)), wait]), 'Right']);
  t.enter('agentchart go');
  await t.see(/(WRONG\s+){30}/);
  t.tmux('resize-window', '-x', '40');
  await t.see(/\n─{39}\n›/);
  open();
  expect(await t.see(IDLE)).toMatch(/› go\s+! The stream broke[^─W]*Right\s+─{39}\n/);
});

it('aborts on Esc, keeps the text that was seen, and takes the next prompt', async () => {
  const t = await terminal([[unclosed('Half a sen'), pause(never)], 'Second']);
  t.enter('agentchart go');
  await t.see('Half a sen');
  t.press('Escape');
  await t.see(/Half a sen\s+! Interrupted/);
  await until(() => expect(t.model.open).toBe(0));
  t.enter('again');
  await t.see(/› again\s+Second/);
});

it('steers a run with a pasted prompt of two lines', async () => {
  const { open, wait } = gate();
  const t = await terminal([['Looking', wait, toolUse('glob', { pattern: '*' })], 'Steered']);
  t.enter('agentchart go');
  await t.see('Looking');
  t.tmux('set-buffer', 'one\ntwo', ';', 'paste-buffer', '-p');
  t.press('Enter');
  await t.see('waiting: one');
  open();
  await t.see(/› one\n {2}two\s+Steered/);
  expect(lastContent(t.model)).toContain('one\\ntwo');
  expect(t.model.requests).toHaveLength(2);
});

it('asks before each write, shows all of it, and takes no answer from what was typed before', async () => {
  const { open, wait } = gate();
  const lines = Array.from({ length: 40 }, (_, at) => `echo line${at}`);
  const t = await terminal([
    [
      'Working',
      wait,
      toolUse('bash', { command: `${lines.join('\n')}\ntouch ran` }),
      toolUse('write', { file_path: 'refused', content: 'x' }),
    ],
    'Done',
  ]);
  t.enter('agentchart go');
  await t.see('Working');
  t.type('y');
  await t.see('› y');
  open();
  const screen = await t.see(ASKS);
  expect(screen.match(/echo line\d+/g)).toEqual(lines);
  expect(screen).toContain('Allow this bash call? Scroll up to read all 41 rows.');
  t.press('Enter');
  t.type('ye');
  await t.see(/Allow this bash.*\n› ye\n/);
  expect(existsSync(t.file('ran'))).toBe(false);
  t.enter('s');
  await t.see(/Allow this write[^]*y or n/);
  expect(existsSync(t.file('ran'))).toBe(true);
  t.enter('use another name');
  await t.see(/Done\s+─+\n› y\n/);
  expect(existsSync(t.file('refused'))).toBe(false);
  expect(lastContent(t.model)).toContain('use another name');
});

it('has a working shell after Ctrl-C has stopped a command', async () => {
  const t = await terminal([
    [toolUse('bash', { command: 'touch started; sleep 600' })],
    [toolUse('bash', { command: 'echo $((6 * 7))' })],
    'Done',
  ]);
  t.enter('agentchart --allow bash go');
  await until(() => expect(existsSync(t.file('started'))).toBe(true));
  t.press('C-c');
  await t.see('! Interrupted');
  t.enter('again');
  await t.see(/└ 42\s+Done/);
});

it('keeps an open question through Ctrl-D, and asks it again under the transcript on --resume', async () => {
  const t = await terminal([['Let me write', toolUse('write', { file_path: 'a', content: 'kept' })], 'Written']);
  t.enter('agentchart "make a"');
  await t.see(ASKS);
  t.press('C-d');
  const [, id] = (await t.see(/--resume \w+\s+shell>/)).match(/--resume (\w+)/);
  t.enter('clear; agentchart --resume');
  await t.see(/› make a\s+Let me write[^]*\+ kept[^]*y or n/);
  t.enter('y');
  await t.see(/Written[^]*idle/);
  expect(readFileSync(t.file('a'), 'utf8')).toBe('kept');
  t.press('C-d');
  await t.see(new RegExp(`Written\\s+To go on: agentchart --resume ${id}\\s+shell>`));
  t.enter(`clear; agentchart --resume ${id}`);
  await t.see(/● write a\s+└ wrote 4 bytes to a\s+Written[^]*idle/);
  expect(t.model.requests).toHaveLength(2);
});

it('denies under -p the question that a chat left open', async () => {
  const t = await terminal([[toolUse('write', { file_path: 'a', content: 'x' })], 'Not written']);
  t.enter('agentchart go');
  await t.see(ASKS);
  t.press('C-d');
  await t.see(/--resume \w+\s+shell>/);
  t.enter('agentchart -p --resume');
  await t.see(/--allow write[^]*Not written\nshell>/);
  expect(existsSync(t.file('a'))).toBe(false);
});

it.each([
  [['C-d'], 0],
  [['x', 'C-c', 'C-c', 'C-c'], 130],
])('leaves on %j with code %i, and the terminal as it was', async (keys, code) => {
  const t = await terminal([]);
  t.enter('before=$(stty -g); agentchart; echo "code $?"; [ "$before" = "$(stty -g)" ] && echo "stty" "same"');
  await t.see(IDLE);
  t.press(...keys);
  expect(await t.see(`code ${code}\nstty same`)).not.toContain(IDLE);
  expect(t.tmux('display', '-p', '#{cursor_flag} #{wrap_flag}').trim()).toBe('1 1');
});

it('gives the terminal to the shell on Ctrl-Z, and takes it back on fg', async () => {
  const t = await terminal(['Back']);
  t.enter('agentchart');
  await t.see(IDLE);
  t.press('C-z');
  expect(await t.see(/Stopped[^]*shell>/)).not.toContain(IDLE);
  t.enter('fg');
  await t.see(IDLE);
  t.enter('hello');
  await t.see(/› hello\s+Back/);
});

it('serves the live charts with --inspect until the chat ends', async () => {
  const t = await terminal(['Seen'], { columns: 160 });
  t.enter('agentchart --inspect go');
  const [url] = (await t.see(/Seen[^]*idle/)).match(/http:\/\/(127\.0\.0\.1|localhost):\S+/);
  expect(await (await fetch(url)).text()).toMatch(/<!doctype html>/i);
  t.press('C-d');
  await t.see(/--resume \w+\s+shell>/);
  await expect(fetch(url)).rejects.toThrow();
});

it("answers the host's tools and a sub-agent's question for the user's own agent", async () => {
  const question = { question: 'Which order?' };
  const t = await terminal([
    [toolUse('ask_text', question), toolUse('ask_count', question)],
    [toolUse('helper', { prompt: 'Ship it' })],
    [toolUse('ship')],
    'It is on its way',
    'All done',
  ]);
  const answer = async (asked, line) => {
    await t.see(asked);
    t.enter(line);
  };
  t.enter(`agentchart --agent ${join(import.meta.dirname, '../wire/cli/own-agent.ts')} go`);
  await answer(/question: Which order\?[^]*Answer this ask_text call[^]*text or JSON/, '42');
  await answer(/Answer this ask_count call[^]*text or JSON/, 'many');
  await answer(/not accepted[^]*Answer this ask_count call[^]*text or JSON/, '3');
  await answer(/● helper Ship it[^]*Allow this ship call[^]*y or n/, 'y');
  const screen = await t.see(/It is on its way\s+All done[^]*idle/);

  expect(t.model.requests[1].messages.at(-1).content.map(({ content }) => content)).toEqual(['42', '3']);
  expect(screen.match(/not accepted/g)).toHaveLength(1);
  t.press('C-d');
  await t.see(/agentchart --agent[^]*shell>/);
});

it("shows the moves of an agent's playbook, and sends it the host's events", async () => {
  const t = await terminal([[toolUse('escalate', { reason: 'Asked for it' })], 'Handed over']);
  const desk = join(import.meta.dirname, '../../docs/examples/support-desk/agent.ts');
  writeFileSync(t.file('desk.mjs'), `export const agent = (await import('${desk}')).supportDesk({ pay() {} });`);
  t.enter('agentchart --agent desk.mjs go');
  await t.see(/Playbook: helping.triage → escalated, on escalate[^]*Handed over[^]*idle in escalated/);
  t.enter('/playbook mistyped');
  await t.see(/! The playbook event was not accepted/);
  t.enter('/playbook released');
  await t.see('idle in helping.triage');
});
