import { Board } from '../board.ts';
import type { Batch, Row, SessionRow } from '../rows.ts';
import { AFTERGLOW_MS, showCharts } from './charts.ts';
import { byId, element, showList } from './dom.ts';
import { showLog } from './log.ts';
import { showTimeline } from './timeline.ts';

const FRAME_MS = 50;

let board = new Board<Row>();
/** The server's clock less this one. They differ when the port is forwarded. */
let skew = 0;
let changedAt = 0;
let isLive = false;
let hasOpenLane = false;
/** Until the reader picks one, the page follows the newest session and its newest run. */
const picked: { session?: string; run?: string } = {};

const ofKind = <TKind extends Row['kind']>(rows: readonly Row[], kind: TKind): Extract<Row, { kind: TKind }>[] =>
  rows.filter((row): row is Extract<Row, { kind: TKind }> => row.kind === kind);

const inOrder = <T extends { order: number }>(rows: T[]): T[] => rows.sort((a, b) => a.order - b.order);

/** Fills a `select`, and gives the value to show. Options are reused, or an open list would close. */
function choose(what: keyof typeof picked, choices: Map<string, string>, newest: string): string {
  const select = byId(what);
  const chosen = picked[what] !== undefined && choices.has(picked[what]) ? picked[what] : newest;
  const known = new Map([...select.querySelectorAll('option')].map((option) => [option.value, option]));
  const options = [...choices].map(([value, label]) => {
    const option = known.get(value) ?? Object.assign(element('option', '', label), { value, selected: false });
    option.selected = value === chosen;
    return option;
  });
  showList(select, options);
  select.hidden = choices.size === 0;
  select.onchange = () => {
    const value = options.find(({ selected }) => selected)?.value;
    picked[what] = value === newest ? undefined : value;
    show();
  };
  return chosen;
}

const sessionName = ({ label, isSubagent }: SessionRow): string => `${isSubagent ? 'sub-agent' : 'session'} ${label}`;

function show(): void {
  const now = isLive ? Date.now() + skew : changedAt + skew;
  const heads = [...board.sessions.values()].flatMap((rows) => rows.get('session') ?? []);
  const sessions = ofKind(heads, 'session').sort((a, b) => a.startedAt - b.startedAt);
  const newest = sessions.findLast(({ isSubagent }) => !isSubagent) ?? sessions.at(-1);
  const id = choose('session', new Map(sessions.map((row) => [row.session, sessionName(row)])), newest?.session ?? '');

  const rows = [...(board.sessions.get(id)?.values() ?? [])];
  const retracted = new Set<string | undefined>(ofKind(rows, 'retraction').map(({ subject }) => subject));
  const lanes = inOrder(ofKind(rows, 'lane'));
  const runs = new Map(lanes.map(({ runStartedAt: at }) => [`${at}`, `run at ${new Date(at).toLocaleTimeString()}`]));
  const run = choose('run', runs, `${lanes.at(-1)?.runStartedAt}`);
  hasOpenLane = lanes.some(({ endedAt }) => endedAt === undefined);

  showCharts(ofKind(rows, 'session')[0], Date.now() + skew);
  showTimeline(
    lanes.filter(({ runStartedAt }) => `${runStartedAt}` === run),
    retracted,
    now,
  );
  showLog(inOrder(ofKind(rows, 'entry')), retracted);
}

function setStatus(live: boolean, text: string): void {
  isLive = live;
  byId('status').className = live ? 'live' : '';
  byId('status').textContent = text;
}

const source = new EventSource(`/events?${new URLSearchParams({ key: location.hash.slice(1) })}`);
source.onopen = () => {
  board = new Board();
  setStatus(true, 'live');
};
source.onerror = () =>
  setStatus(
    false,
    source.readyState === EventSource.CLOSED ? 'wrong key: open the address that was printed' : 'disconnected',
  );
source.onmessage = ({ data }) => {
  const { now, rows }: Batch = JSON.parse(data);
  changedAt = Date.now();
  skew = now - changedAt;
  for (const row of rows) board.put(row, row);
  show();
};

// A viewer that starts again on the same port has a new key, and a new fragment alone loads nothing.
addEventListener('hashchange', () => location.reload());
// A tab in the background gets few ticks, and may have missed the end of an afterglow.
document.addEventListener('visibilitychange', show);
setInterval(() => {
  if ((isLive && hasOpenLane) || Date.now() - changedAt < 2 * AFTERGLOW_MS) show();
}, FRAME_MS);
