const read = { effect: 'read', exclusive: false };
const write = { effect: 'write', exclusive: true };

const moves = { exclusive: true, forPlaybook: { isMove: false, input: {} } };

/** A reply calls each tool once at most, so within a reply a tool's name stands for its call. */
export const TOOLS = {
  read,
  grep: read,
  list: read,
  probe: { ...read, cancelsSiblings: true },
  put: { effect: 'idempotent', exclusive: true },
  post: { effect: 'write', exclusive: false },
  write,
  shell: { ...write, cancelsSiblings: true },
  ask: { ...read, answeredBy: 'host' },
  sign: { ...write, answeredBy: 'host' },
  scan: { ...read, answeredBy: 'background' },
  build: { ...write, answeredBy: 'background' },
  check: { ...read, ...moves },
  pay: { ...write, ...moves },
  vouch: { ...write, ...moves, answeredBy: 'host' },
  deploy: { ...write, ...moves, answeredBy: 'background' },
  go: { ...read, exclusive: true, forPlaybook: { isMove: true, input: {} } },
};

export const TOOL_TIMEOUT_MS = 9000;

export const callTo = (name, reply) => ({ type: 'tool_use', id: `${name}_${reply}`, name, input: { path: name } });

export const toolOf = (id) => id.split('_')[0];

export const requestFor = ({ id, name, input }) => ({ toolUseId: id, name, input });
