import { EVERY_COMMAND, STOPS } from './commands.ts';

const governed = (name, replies, { settings, ...more }) => ({
  name,
  settings: { hasPlaybook: true, ...settings },
  replies: [...replies.map((calls) => `${calls}, tool_use`), 'text, end_turn'],
  explore: {},
  ...more,
});

const everyStep = {
  flushJournal: ['store fails'],
  awaitLingeringWrites: [],
  runTool: ['fails'],
  'after toolTimeout': ['fires'],
};

const resumed = (call, more) =>
  governed(`a call that a crash left admitted: ${call.name}`, [], {
    stored: { calls: [{ ...call, admitted: true }] },
    opening: [],
    commands: ['continue', 'toggle', 'cancel', 'rewind'],
    detours: 2,
    ...more,
  });

/** Calls that a playbook allows, refuses and is moved by. */
export const governedCalls = [
  ...['pay', 'check', 'deploy', 'go', 'write'].map((tool) =>
    governed(`a call under a playbook: ${tool}`, [`${tool}, read`], {
      explore: everyStep,
      commands: ['toggle', 'cancel', 'background'],
    }),
  ),
  governed("a host's tool that moves the playbook", ['vouch'], {
    explore: { awaitLingeringWrites: [] },
    commands: ['toggle', 'cancel', 'respond', 'respond with an error'],
  }),
  governed('a call that asks while the host moves the playbook', ['read, write'], {
    settings: { hasPolicy: true },
    asks: ['read', 'write'],
    explore: { model: [], authorize: [] },
    commands: ['toggle', 'approve'],
  }),
  {
    name: 'a call whose tool is withdrawn while it asks',
    settings: { hasPolicy: true },
    asks: ['write'],
    replies: ['write, tool_use', 'text, end_turn'],
    explore: { flushJournal: [] },
    commands: ['configure tools', 'approve'],
  },
  resumed({ name: 'pay', started: true }),
  resumed({ name: 'check' }),
];

const rewound = (name, more) => ({
  name,
  stored: { stopReason: 'end_turn', ended: { work: 'done' } },
  explore: { planRewind: ['throws'] },
  commands: ['rewind', 'prompt'],
  detours: 2,
  ...more,
});

/** The host's moves, and going back. */
export const playbook = [
  governed("the host's move at each step of a run", [], {
    settings: { hasReviewer: true },
    stored: { isEmpty: true },
    explore: {
      loadSession: ['store fails'],
      prepareRequest: [],
      model: [],
      parseOutput: [],
      reviewAnswer: [],
      finishRun: [],
    },
    commands: ['toggle', 'bad move'],
    detours: 2,
  }),
  governed('a model that stops where it may not', ['go'], { explore: { model: [] }, commands: ['toggle'] }),
  governed('a stored state that the playbook no longer has', [], {
    stored: { playbook: 'gone' },
    opening: [],
    commands: ['continue'],
  }),
  governed('a rewind of the playbook', ['check'], {
    stored: { isEmpty: true },
    explore: { model: [], planRewind: [] },
    commands: ['rewind', 'toggle'],
    detours: 2,
  }),
  rewound('a rewind at each step of a run', {
    explore: { model: [], finishRun: [], planRewind: ['throws'] },
    commands: ['rewind', 'bad rewind', 'prompt', ...STOPS],
  }),
  rewound('a rewind of a session that cannot be read', { opening: [], explore: { loadSession: ['store fails'] } }),
  rewound('a rewind of open calls and waiting prompts', {
    stored: { calls: [{ name: 'write', asked: true }], waiting: true },
    opening: [],
  }),
  rewound('every command during a rewind', {
    opening: ['loadSession: ok', 'rewind'],
    explore: { planRewind: [], 'after closeWait': ['fires'] },
    commands: EVERY_COMMAND,
  }),
  rewound('commands that wait for a rewind which fails', {
    stored: { waiting: true },
    opening: ['loadSession: ok', 'rewind'],
    commands: ['continue', 'withdraw'],
  }),
  governed('commands wait behind a rewind while its run stops', ['read'], {
    stored: { isEmpty: true },
    explore: { model: ['forbidden'], runTool: [] },
    commands: ['rewind', 'toggle', 'prompt'],
    detours: 2,
  }),
  governed('a rewind after a failure', [], {
    stored: { isEmpty: true },
    opening: ['prompt', 'startRun: throws'],
    commands: ['rewind', 'bad rewind'],
  }),
  governed('commands wait for the tools', [], {
    settings: { hasToolsFactory: true },
    stored: { stopReason: 'end_turn', ended: { work: 'done' } },
    opening: ['configure tools'],
    explore: { makeTools: [] },
    commands: ['rewind', 'toggle'],
  }),
  governed('commands wait for a result that is recalled', [], {
    stored: { stopReason: 'end_turn', ended: { work: 'done', reason: 'completed' } },
    restore: { wasRunning: true },
    opening: [],
    explore: { recallOutput: [] },
    commands: ['rewind', 'toggle'],
  }),
  { name: 'a rewind without a store', opening: [], explore: {}, commands: ['bad rewind'] },
];
