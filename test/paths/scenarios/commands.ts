export const STOPS = ['cancel', 'background', 'close', 'interrupt'];
export const ANSWERS = ['approve', 'deny'];
export const FOLLOWS = ['follow', 'follow the id'];

const INVALID = ['blank prompt', 'blank note', 'bad configure', 'bad approve', 'bad deny', 'bad respond'];

export const EVERY_COMMAND = [
  ...STOPS,
  ...ANSWERS,
  ...INVALID,
  ...FOLLOWS,
  'respond',
  'prompt',
  'prompt with an id',
  'note',
  'withdraw',
  'continue',
  'compact',
  'configure',
];
