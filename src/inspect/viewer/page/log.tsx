/** @jsxImportSource preact */
import type { VNode } from 'preact';
import type { LineRow } from '../rows.ts';
import { pick } from './address.ts';
import { received, status } from './connection.ts';
import { counted, inOrder, timeOfDay } from './format.ts';
import { classes, LongList, placed } from './long-list.tsx';
import { hasRows, head, logLines, moment, pickRow, search, searchPattern, shownId, stepLine } from './session.ts';

/** These follow `log.css`. The text is monospaced, so a line's height is known without drawing it. */
const ROW_PX = 17;
const PADDING_PX = 4;
const GUTTER_PX = 176;
const LETTER_PX = 7.3;
const MOST_ROWS = 4;
const MOST_STREAMING_ROWS = 8;
/** More than those rows hold in any window. The details have the rest. */
const EXCERPT_LENGTH = 2_400;
const LEAD_LENGTH = 30;

/** The start of a text, the end of one that streams, or the place that a search found. */
function excerptOf({ text, isStreaming }: LineRow): string {
  if (isStreaming) return text.slice(-EXCERPT_LENGTH);
  const at = Math.max(0, searchPattern.value ? text.search(searchPattern.value) : 0);
  const from =
    at < 2 * LEAD_LENGTH && !text.slice(0, at).includes('\n')
      ? 0
      : Math.max(at - LEAD_LENGTH, text.lastIndexOf('\n', at) + 1);
  return `${from > 0 ? '…' : ''}${text.slice(from, from + EXCERPT_LENGTH).trimEnd()}`;
}

function heightOf(line: LineRow, width: number): number {
  const most = line.isStreaming ? MOST_STREAMING_ROWS : MOST_ROWS;
  const columns = Math.max(10, Math.floor((width - GUTTER_PX) / LETTER_PX));
  // Words wrap whole, so a row that is followed by another is seldom full.
  const rowsOf = ({ length }: string): number => (length <= columns ? 1 : Math.ceil(length / (columns - 4)));
  const rows = excerptOf(line)
    .split('\n', most)
    .reduce((sum, text) => sum + rowsOf(text), 0);
  return Math.min(most, rows) * ROW_PX + PADDING_PX;
}

export function Marked({ text }: { text: string }): VNode {
  const pattern = searchPattern.value;
  const parts = pattern ? text.split(new RegExp(`(${pattern.source})`, 'i')) : [text];
  return <>{parts.map(inOrder).map((part, at) => (at % 2 === 1 ? <mark>{part}</mark> : part))}</>;
}

function whyEmpty(): string {
  if (head.value && !hasRows.value)
    return status.value === 'connected' ? 'Reading…' : 'The viewer has closed, so this session cannot be opened.';
  return searchPattern.value ? 'Nothing in this session has that text.' : 'No events yet.';
}

export function Log(): VNode {
  const lines = logLines.value;
  const { at, row, lane } = moment.value;
  const focus = row?.kind === 'lane' ? lines.find((line) => line.lane === row.id) : row;
  return (
    <section id="events">
      <div class="heading">
        <h2>Events</h2>
        {searchPattern.value && <span role="status">{counted(lines.length, 'line')} found</span>}
        <input
          id="search"
          type="search"
          aria-label="Search this session"
          placeholder="Search this session  /"
          value={search.value}
          onInput={({ currentTarget }) => (search.value = currentTarget.value)}
          onKeyDown={({ key, shiftKey }) => key === 'Enter' && stepLine(shiftKey || !row ? -1 : 1)}
        />
      </div>
      {received.value.hasDropped && (
        <p class="remark">The oldest rows of this live session were dropped to save memory.</p>
      )}
      <LongList
        id="log"
        label="Log"
        items={lines}
        heightOf={heightOf}
        focus={focus}
        subject={`${shownId.value} ${pick.value.run} ${search.value}`}
        empty={whyEmpty()}
      >
        {(line, place) => {
          const isRelated = lane !== undefined && line.lane === lane.id;
          const looks = {
            retracted: line.isRetracted,
            streaming: line.isStreaming,
            related: isRelated,
            future: line.at > at && !isRelated && !searchPattern.value,
          };
          return (
            <li
              key={line.id}
              class={classes(line.tone, looks)}
              style={placed(place)}
              aria-current={line.id === row?.id}
              onClick={() => pickRow(line)}
            >
              <time>{timeOfDay(line.at)}</time>
              <span class="type" title={line.type}>
                {line.type}
              </span>
              <span class="text" style={{ '--rows': Math.floor(place.height / ROW_PX) }}>
                <span>
                  <Marked text={excerptOf(line)} />
                </span>
              </span>
            </li>
          );
        }}
      </LongList>
    </section>
  );
}
