const WHY = {
  'user-cancel': 'the user cancelled the run',
  interrupt: 'the user interrupted with a new message',
  background: 'the session was paused',
  failure: 'the run failed',
  sibling: 'another call of the same reply failed',
  timeout: 'it timed out',
};

const CHECK = 'Check what it changed before you repeat it.';

/** What the model must be told about a call without a result of its own. Written out, not imported, to be a check. */
export const told = {
  neverStarted: (cause) => `Never started: this call did not run because ${WHY[cause]}.`,
  interruptedRead: (cause) => `Interrupted while running because ${WHY[cause]}.`,
  interruptedWrite: (cause) => `${told.interruptedRead(cause)} It may have partly taken effect. ${CHECK}`,
  stillRunning: (cause) =>
    `Outcome unknown: this call was interrupted because ${WHY[cause]}, but did not stop and may still take effect. ${CHECK}`,
  denied: (why) => `Permission denied: this call did not run. ${why}`,
  barred: (name, offer) => `Not allowed: "${name}" did not run, because it is not offered now. ${offer}`,
  ranBefore: 'It had been started once before the session stopped, and that run may have taken effect.',
  blocked: 'Never started: an earlier write that could not be stopped is still running. Try again later.',
  overtaken:
    'Never started: an earlier write that could not be stopped has ended since. Its outcome follows. Call again only if that is still needed.',
  inBackground:
    'Started, and running in the background. Its outcome will follow in a later result. Do not call it again for that: go on, or end your turn to wait.',
  unanswered: (cause) =>
    `Not answered: the request was withdrawn because ${WHY[cause]}. Whoever was asked may have acted on it. ${CHECK}`,
  unknown: `Outcome unknown: the session stopped after this call had started and before its result was stored. ${CHECK}`,
  notApproved: 'Never started: this call was not approved.',
  notCompleted: 'Not completed: the session stopped before this call had a result. It changed nothing.',
  discarded: 'Discarded: the reply that made this call was abandoned for a retry or a fallback. It changed nothing.',
  cut: 'Discarded: the reply ended before this call was complete. It changed nothing.',
};

/** What the host and its hooks tell the model. None of it may pass for the user's speech. */
export const aside = {
  note: (text) => `[Note, not from the user] ${text}`,
  reminder: (text) => `[Reminder, not from the user] ${text}`,
  review: ({ retry, retract }) =>
    `[Review, not from the user] Your answer ${retract ? 'was withdrawn, and nobody sees it any more' : 'was not accepted'}: ${retry}`,
};

export const withState = (line, state) => (state ? `${line}, state ${state}` : line);

export const resultLine = (name, text, isError) => `${isError ? 'error' : 'result'} of ${name}: ${text}`;
