const ANSWERS = ['approve', 'edit', 'deny'];

const everyStep = {
  validateInput: ['invalid', 'throws'],
  authorize: ['denies', 'throws'],
  flushJournal: ['store fails'],
  awaitLingeringWrites: ['throws'],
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

/** One call, with every step of it open to every answer. */
export const toolCall = [
  ...['read', 'put', 'post', 'write'].map((tool) => oneCall(tool, 'a call without a policy')),
  oneCall('write', 'an allowed call', { settings: { hasPolicy: true }, commands: ['abort to interrupt'], detours: 1 }),
  ...['read', 'write'].map((tool) => oneCall(tool, 'a call that asks', asking(tool))),
  oneCall('write', 'a call that reports', {
    explore: { runTool: ['progress', 'spends', 'sub-agent asks'] },
    commands: ['cancel', 'approve', 'deny'],
  }),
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
