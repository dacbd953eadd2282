import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { costs, limits, manyTools } from './bill/workloads.mjs';
import { printHeader, printRow } from './harness.mjs';

const CONTESTANTS = { agent: '`createClient`', 'agent:stock': 'Stock client', runner: 'SDK runner', ai: '`ai`' };

async function trial(order) {
  const file = fileURLToPath(new URL('bill/trial.mjs', import.meta.url));
  return JSON.parse((await promisify(execFile)(process.execPath, [file, JSON.stringify(order)])).stdout);
}

/** A row for each workload and size. `judge` turns the row's scores into the target and each contestant's cell. */
async function printTable(heading, workloads, { chosen, only }, measure, judge) {
  const entries = Object.entries(workloads).filter(([name]) => chosen?.includes(name) ?? true);
  const contestants = Object.keys(CONTESTANTS).filter((name) => only?.includes(name) ?? true);
  if (entries.length > 0) printHeader([heading, 'Target', ...contestants.map((name) => CONTESTANTS[name])]);
  for (const [name, workload] of entries) {
    for (const size of workload.sizes) {
      const takesPart = (contestant) => workload.only?.includes(contestant) ?? true;
      const scores = await Promise.all(
        contestants.map(async (contestant) => takesPart(contestant) && measure({ contestant, name, size })),
      );
      const { target, cell } = judge(workload, size, scores.filter(Boolean));
      const cells = scores.map((score, at) => {
        if (!score) return '';
        const [text, isMet] = cell(score);
        return contestants[at].startsWith('agent') ? `**${text}**, ${isMet ? 'met' : 'missed'}` : text;
      });
      printRow([workload.title(size), target, ...cells]);
    }
  }
}

const against = (target, ratioOf) => ({
  target: target.toFixed(2),
  cell: (score) => [ratioOf(score).toFixed(2), Number(ratioOf(score).toFixed(2)) <= target],
});

/** One floor for all: a contestant that sends more than another pays for that too. */
const judgeCost = ({ target }, _, scores) =>
  against(target, ({ cost }) => cost / Math.min(...scores.map(({ floor }) => floor)));

const deferredShare = async (order) =>
  (await trial({ ...order, defer: true })).tokens / (await trial({ ...order, defer: false })).tokens;

function judgeLimit({ target }, sessions) {
  const mostRefused = target.refusedASession * sessions;
  return {
    target: `All, ${target.time}, ${mostRefused}`,
    cell({ finished, seconds, leastSeconds, refused, refusedAtOnce }) {
      const time = seconds / leastSeconds;
      const text = `${finished}, ${finished === sessions ? time.toFixed(2) : '-'}, ${refused} (${refusedAtOnce})`;
      return [text, finished === sessions && time <= target.time && refused <= mostRefused];
    },
  };
}

export async function compareBills(_api, options) {
  await printTable('Input cost over the floor', costs, options, trial, judgeCost);
  await printTable('Input tokens, deferred over all sent', { manyTools }, options, deferredShare, ({ target }) =>
    against(target, Number),
  );
  const heading = 'Sessions that finish, time over the least, requests refused (in the first second)';
  await printTable(heading, limits, options, trial, judgeLimit);
}
