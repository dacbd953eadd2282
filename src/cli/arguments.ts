import { homedir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { UsageError } from './exit.ts';

export const DEFAULT_MODEL = 'claude-sonnet-5-6';
const FORMATS = ['text', 'json', 'stream-json'] as const;
const WRITING_TOOLS = ['write', 'edit', 'bash'] as const;

export const HELP = `Chat with Claude, which can read, change and run things in this directory,
or with an agent of your own.

Usage
  agentchart [options] [prompt]      Start a chat
  agentchart -p [options] [prompt]   Answer one prompt and exit. Reads a pipe too
  agentchart view [path]             Open stored sessions in the viewer: a folder,
                                     a SQLite file, or a module that exports a
                                     store or an agent. Default: this directory's

Options
  -a, --agent <module>       Use the agent that this module exports
  -p, --print                Print the result and exit. Writes are denied
      --output-format <f>    With -p: text (default), json or stream-json
      --allow <tools>        Run without asking: write, edit, bash (a,b) or all.
                             With --agent, the names of its tools
  -m, --model <id>           Default: ${DEFAULT_MODEL}
      --fallback-model <id>  Takes over from an overloaded model. Repeatable
      --max-turns <n>        Stop a run after this many turns
  -r, --resume [id]          Go on with a session. Default: this directory's last
      --session-dir <dir>    Default: $AGENTCHART_SESSION_DIR, or else
                             agentchart in $XDG_STATE_HOME or ~/.local/state
      --inspect              Serve the viewer on a local port
      --port <n>             The viewer's port. Default: any free one
      --record <file>        Save the API traffic as a cassette
      --replay <file>        Answer from a cassette, with no network or key
  -v, --version              Show the version
  -h, --help                 Show this text

In a chat
  Enter sends, and steers a run that is under way. Esc or Ctrl-C stops the run.
  Ctrl-D leaves, and keeps unfinished work for --resume.
  /playbook <type or JSON> sends the agent's playbook an event of the host's.

Environment
  ANTHROPIC_API_KEY (or ANTHROPIC_AUTH_TOKEN), ANTHROPIC_BASE_URL, NO_COLOR

Exit codes
  0 done, 1 failed, 2 wrong usage, 3 limit reached, 4 refused, 128+n signal n`;

export interface Arguments {
  help: boolean;
  version: boolean;
  /** The command is `view`, and `source` is its path. */
  view: boolean;
  source: string | undefined;
  port: number | undefined;
  /** The path of the user's module. */
  agent: string | undefined;
  print: boolean;
  prompt: string;
  format: (typeof FORMATS)[number];
  /** The tools that need no approval. With `--agent`, it may hold `all`. */
  allowed: readonly string[];
  model: string | undefined;
  fallbackModels: string[];
  maxTurns: number | undefined;
  /** A session's id, or `true` for the latest. */
  resume: string | true | undefined;
  sessionDir: string;
  inspect: boolean;
  record: string | undefined;
  replay: string | undefined;
}

const OPTIONS = {
  help: { type: 'boolean', short: 'h', default: false },
  version: { type: 'boolean', short: 'v', default: false },
  agent: { type: 'string', short: 'a' },
  port: { type: 'string' },
  print: { type: 'boolean', short: 'p', default: false },
  'output-format': { type: 'string' },
  allow: { type: 'string', multiple: true },
  model: { type: 'string', short: 'm' },
  'fallback-model': { type: 'string', multiple: true },
  'max-turns': { type: 'string' },
  resume: { type: 'string', short: 'r' },
  'session-dir': { type: 'string' },
  inspect: { type: 'boolean', default: false },
  record: { type: 'string' },
  replay: { type: 'string' },
} as const;

/** `parseArgs` has no optional values, so a bare `--resume` is given one that no real argument can hold. */
const LATEST = '\0';

function withResumeValue(argv: readonly string[]): string[] {
  const end = argv.includes('--') ? argv.indexOf('--') : argv.length;
  const isBare = (arg: string, at: number): boolean =>
    at < end && /^(--resume|-p?r)$/.test(arg) && (argv[at + 1] ?? '-').startsWith('-');
  return argv.flatMap((arg, at) => (isBare(arg, at) ? [arg, LATEST] : arg));
}

function refuse(problem: string): never {
  throw new UsageError(`${problem}\nSee agentchart --help.`);
}

function read(argv: readonly string[]) {
  try {
    return parseArgs({ args: withResumeValue(argv), options: OPTIONS, allowPositionals: true });
  } catch (error) {
    return refuse(error instanceof Error ? error.message : String(error));
  }
}

const oneOf = <T extends string>(flag: string, choices: readonly T[], value: string): T =>
  choices.find((choice) => choice === value) ?? refuse(`${flag} takes ${choices.join(', ')}, but got "${value}".`);

export const isAllowed = ({ allowed }: Arguments, name: string): boolean =>
  allowed.includes(name) || allowed.includes('all');

const FOR_VIEW = ['help', 'version', 'agent', 'port', 'session-dir'];

function checkView(values: object, paths: readonly string[]): void {
  const [flag] = Object.entries(values).find(([name, value]) => value && !FOR_VIEW.includes(name)) ?? [];
  const advice = 'For a prompt that begins with "view", put -- before it.';
  if (flag) refuse(`view does not take --${flag}. ${advice}`);
  if (paths.length > 1) refuse(`view takes one path, but got ${paths.length}. ${advice}`);
}

export function parseArguments(argv: readonly string[], env: NodeJS.ProcessEnv): Arguments {
  const { values, positionals } = read(argv);
  const { help, print, model, resume, inspect, record, replay, 'max-turns': turns, 'output-format': format } = values;
  for (const [flag, value] of Object.entries(values)) {
    if ([value].flat().some((one) => String(one).trim() === '')) refuse(`--${flag} was given an empty value.`);
  }
  const { version, agent, port } = values;
  const view = argv[0] === 'view';
  if (view) checkView(values, positionals.slice(1));
  if (port && !(/^\d+$/.test(port) && Number(port) <= 65_535)) refuse(`--port takes 0 to 65535, but got "${port}".`);
  if (port && !view && !inspect) refuse('--port needs --inspect or view.');
  if (format && !print) refuse('--output-format needs -p.');
  if (record && replay) refuse('--record and --replay cannot be used together.');
  if (turns && !/^[1-9]\d{0,8}$/.test(turns)) refuse(`--max-turns takes a whole number above 0, but got "${turns}".`);
  const allowed = (values.allow ?? [])
    .flatMap((list) => list.split(','))
    .map((name) => (agent ? name.trim() : oneOf('--allow', [...WRITING_TOOLS, 'all'], name.trim())));
  const stateDir = env.XDG_STATE_HOME || join(homedir(), '.local', 'state');
  return {
    help,
    version,
    view,
    source: view ? positionals[1] : undefined,
    port: port ? Number(port) : undefined,
    agent,
    print,
    prompt: positionals.join(' ').trim(),
    format: oneOf('--output-format', FORMATS, format ?? 'text'),
    allowed: allowed.includes('all') && !agent ? WRITING_TOOLS : allowed,
    model,
    fallbackModels: values['fallback-model'] ?? [],
    maxTurns: turns ? Number(turns) : undefined,
    resume: resume === LATEST ? true : resume,
    sessionDir: values['session-dir'] ?? (env.AGENTCHART_SESSION_DIR || join(stateDir, 'agentchart')),
    inspect,
    record,
    replay,
  };
}
