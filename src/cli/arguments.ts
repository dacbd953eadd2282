import { homedir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { UsageError } from './exit.ts';

const DEFAULT_MODEL = 'claude-sonnet-5-6';
const FORMATS = ['text', 'json', 'stream-json'] as const;
const WRITING_TOOLS = ['write', 'edit', 'bash'] as const;

export const HELP = `Chat with Claude, which can read, change and run things in this directory.

Usage
  agentchart [options] [prompt]      Start a chat
  agentchart -p [options] [prompt]   Answer one prompt and exit. Reads a pipe too

Options
  -p, --print                Print the result and exit. Writes are denied
      --output-format <f>    With -p: text (default), json or stream-json
      --allow <tools>        Run without asking: write, edit, bash (a,b) or all
  -m, --model <id>           Default: ${DEFAULT_MODEL}
      --fallback-model <id>  Takes over from an overloaded model. Repeatable
      --max-turns <n>        Stop a run after this many turns
  -r, --resume [id]          Go on with a session. Default: this directory's last
      --session-dir <dir>    Default: $AGENTCHART_SESSION_DIR, or else
                             agentchart in $XDG_STATE_HOME or ~/.local/state
      --inspect              Serve the live charts on a local port
      --record <file>        Save the API traffic as a cassette
      --replay <file>        Answer from a cassette, with no network or key
  -h, --help                 Show this text

In a chat
  Enter sends, and steers a run that is under way. Esc or Ctrl-C stops the run.
  Ctrl-D leaves, and keeps unfinished work for --resume.

Environment
  ANTHROPIC_API_KEY (or ANTHROPIC_AUTH_TOKEN), ANTHROPIC_BASE_URL, NO_COLOR

Exit codes
  0 done, 1 failed, 2 wrong usage, 3 limit reached, 4 refused, 128+n signal n`;

export interface Arguments {
  help: boolean;
  print: boolean;
  prompt: string;
  format: (typeof FORMATS)[number];
  /** The writing tools that need no approval. */
  allowed: readonly string[];
  model: string;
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
  print: { type: 'boolean', short: 'p', default: false },
  'output-format': { type: 'string' },
  allow: { type: 'string', multiple: true },
  model: { type: 'string', short: 'm', default: DEFAULT_MODEL },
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

export function parseArguments(argv: readonly string[], env: NodeJS.ProcessEnv): Arguments {
  const { values, positionals } = read(argv);
  const { help, print, model, resume, inspect, record, replay, 'max-turns': turns, 'output-format': format } = values;
  for (const [flag, value] of Object.entries(values)) {
    if ([value].flat().some((one) => String(one).trim() === '')) refuse(`--${flag} was given an empty value.`);
  }
  if (format && !print) refuse('--output-format needs -p.');
  if (record && replay) refuse('--record and --replay cannot be used together.');
  if (turns && !/^[1-9]\d{0,8}$/.test(turns)) refuse(`--max-turns takes a whole number above 0, but got "${turns}".`);
  const allowed = (values.allow ?? [])
    .flatMap((list) => list.split(','))
    .map((name) => oneOf('--allow', [...WRITING_TOOLS, 'all'], name.trim()));
  const stateDir = env.XDG_STATE_HOME || join(homedir(), '.local', 'state');
  return {
    help,
    print,
    prompt: positionals.join(' ').trim(),
    format: oneOf('--output-format', FORMATS, format ?? 'text'),
    allowed: allowed.includes('all') ? WRITING_TOOLS : allowed,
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
