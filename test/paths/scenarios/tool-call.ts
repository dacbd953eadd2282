const ANSWERS = ['approve', 'edit', 'deny'];

const everyStep = {
  validateInput: ['invalid', 'throws'],
  authorize: ['denies', 'throws'],
  flushJournal: ['store fails'],
  awaitLingeringWrites: ['one has ended', 'throws'],
  'after lingeringWriteWait': ['fires'],
  runTool: ['fails', 'throws'],
  'after toolTimeout': ['fires'],
};

const oneCall = (tool, title, more) => ({
  name: `${title}: ${tool}`,
  replies: [`${tool}, tool_use`, 'text, end_turn'],
  explore: everyStep,
  commands: ['cancel', 'background'],
  detours: 2,
  simplePaths: true,
  ...more,
});

const resumed = (call, more) =>
  oneCall(call.name, `a call stored as ${Object.keys(call).slice(1).join(' and ') || 'open'}`, {
    stored: { calls: [call] },
    opening: ['continue'],
    replies: ['text, end_turn'],
    ...more,
  });

const asking = (tool) => ({
  settings: { hasPolicy: true },
  asks: [tool],
  underParent: true,
  commands: ['cancel', 'background', ...ANSWERS],
  detours: 1,
});

const answering = { commands: ['cancel', 'background', 'respond', 'respond with an error'], detours: 1 };

/** One call, with every step of it open to every answer. */
export const toolCall = [
  ...['read', 'put', 'post', 'write'].map((tool) => oneCall(tool, 'a call without a policy')),
  oneCall('write', 'an allowed call', { settings: { hasPolicy: true }, commands: ['abort to interrupt'], detours: 1 }),
  ...['read', 'write'].map((tool) => oneCall(tool, 'a call that asks', asking(tool))),
  oneCall('write', 'a call that reports', {
    explore: { runTool: ['progress', 'spends', 'sub-agent asks'] },
    commands: ['cancel', 'approve', 'deny'],
  }),
  ...['ask', 'sign'].map((tool) => oneCall(tool, "a host's tool", { ...answering, underParent: true })),
  oneCall('sign', "a host's tool that asks first", {
    ...asking('sign'),
    explore: { flushJournal: ['store fails'], runTool: [] },
    commands: ['cancel', 'background', ...ANSWERS, 'respond'],
  }),
  ...['scan', 'build'].map((tool) => oneCall(tool, 'a background call', { detours: 1 })),
  oneCall('build', 'a background call that asks', { ...asking('build'), explore: { flushJournal: [], runTool: [] } }),
  oneCall('read', 'a call that updates the state', {
    replies: ['read, tool_use', 'text, end_turn'],
    explore: { model: ['timeout'], flushJournal: [], runTool: ['has an update'], 'after toolTimeout': ['fires'] },
    simplePaths: false,
  }),
  oneCall('write', 'a call that updates the state', { explore: { runTool: ['updates the state'] } }),
  resumed({ name: 'sign', requested: true }, { ...answering, settings: { hasPolicy: true } }),
  resumed({ name: 'ask', requested: true, response: { approved: true, output: 'Yes.' } }, { detours: 1 }),
  resumed(
    { name: 'sign', asked: true, answer: { approved: true, input: { path: 'edited' } }, requested: true },
    answering,
  ),
  resumed({ name: 'write', started: true }),
  resumed({ name: 'put', started: true }, { commands: ['cancel', 'background'] }),
  ...['read', 'put', 'write'].map((name) =>
    oneCall(name, 'an imported call', {
      stored: { imported: true, calls: [{ name }] },
      opening: ['continue'],
      replies: ['text, end_turn'],
      detours: 1,
    }),
  ),
  resumed({ name: 'read', asked: true }, { commands: ['cancel', ...ANSWERS], detours: 1 }),
  resumed({ name: 'post', asked: true, answer: { approved: true } }, { detours: 1 }),
];
