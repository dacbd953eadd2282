import { toolOf } from '../environment/tools.ts';
import { resultLine } from './texts.ts';

/** What the charts do, as the short lines in which the oracle states what is due. */

export function blockLine(block) {
  if (block.type === 'tool_result') return resultLine(toolOf(block.tool_use_id), block.content, block.is_error);
  if (block.type === 'tool_use') return `call ${block.name}`;
  return block.type === 'text' ? `text ${block.text}` : block.type;
}

export const resultEventLine = ({ reason, text, turnCount, tokens, output = 'none', error = 'none' }) =>
  `result ${reason} "${text}", turns ${turnCount}, tokens ${tokens}, output ${output}, error ${error}`;

const NOTES = {
  'output limit': 'the limit',
  interrupted: 'an abort',
  'no answer': 'an empty reply',
  'same calls': 'repeats',
};

function userLine({
  uuid,
  synthetic,
  message: {
    content: [block],
  },
}) {
  if (block.type === 'tool_result') return blockLine(block);
  if (!synthetic) return `prompt ${uuid}`;
  const cutCall = /inside a call to "(\w+)"/.exec(block.text)?.[1];
  return `note about ${cutCall ?? Object.entries(NOTES).find(([words]) => block.text.includes(words))?.[1]}`;
}

const EVENTS = {
  stream_request_start: ({ model, streamed }) => `request ${model} ${streamed}`,
  stream_event: ({ event }) => `live ${event.type}`,
  assistant: ({ message }) => `assistant ${blockLine(message.content[0])}`,
  user: userLine,
  tombstone: ({ message }) => `tombstone ${eventLine(message)}`,
  reply: ({ stopReason }) => `reply ${stopReason}`,
  progress: ({ toolUseId, data }) => `progress ${toolOf(toolUseId)} ${data}`,
  retry: ({ attempt, delayMs, error }) => `retry ${attempt} ${delayMs} ${error.kind}`,
  fallback: ({ kind, from, to, error }) => `fallback ${kind} ${from} ${to} ${error.kind}`,
  repair: ({ changes }) => `repair ${changes}`,
  compaction: ({ step, trigger, tokensAfter, error }) =>
    `compaction ${step} ${trigger} ${tokensAfter} ${Boolean(error)}`,
  approval_request: ({ toolUseId }) => `asks ${toolOf(toolUseId)}`,
  approval_resolved: ({ toolUseId, outcome }) => `${outcome} ${toolOf(toolUseId)}`,
  result: (event) => resultEventLine({ ...event, tokens: event.usage.output_tokens, error: event.error?.kind }),
};

export const eventLine = (event) => EVENTS[event.type]?.(event) ?? event.type;

const ENTRIES = {
  queued: ({ prompt }) => `queued ${prompt.uuid}`,
  configured: ({ config }) => `configured ${config.model}`,
  withdrawn: ({ uuid }) => `withdrawn ${uuid}`,
  delivered: ({ uuid, steered }) => `${steered ? 'steered' : 'delivered'} ${uuid}`,
  replied: ({ stopReason, content }) => `replied ${stopReason}: ${content.map(blockLine).join(', ')}`,
  spent: ({ spend }) => `spent ${spend.output_tokens} on ${spend.model}`,
  asked: ({ request }) => `asked ${toolOf(request.toolUseId)}`,
  answered: ({ toolUseId }) => `answered ${toolOf(toolUseId)}`,
  started: ({ toolUseId, effect }) => `started ${toolOf(toolUseId)} ${effect}`,
  unstarted: ({ toolUseId }) => `unstarted ${toolOf(toolUseId)}`,
  settled: ({ result }) => `settled ${blockLine(result)}`,
  edited: ({ edit }) => `edited ${edit.parts.some(Array.isArray) ? edit.parts[0].content[0].text : 'back'}`,
  ended: ({ work, reason }) => `ended ${work} ${reason}`,
};

export const entryLine = (entry) => ENTRIES[entry.type]?.(entry) ?? entry.type;

export const GENERATED = 'a generated id';

const idLine = (uuid) => (/^[\da-f-]{36}$/.test(uuid) ? GENERATED : uuid);

const FATES = {
  taken: ({ runId }) => `taken by ${idLine(runId)}`,
  joined: ({ uuid }) => `joined ${uuid}`,
  held: ({ behind }) => `held behind ${behind}`,
  over: ({ reason, text }) => `over as ${reason} "${text}"`,
};

export const fateLine = ({ uuid, fate }) => `${idLine(uuid)} ${FATES[fate.type]?.(fate) ?? fate.type}`;

export const signalLine = ({ label, event }) => `${label} ${event.type} ${event.cause ?? event.answer?.approved}`;

const INPUTS = {
  model: ({ purpose, model, stream, isFirst }) => `${purpose} ${model} ${stream} ${purpose !== 'summary' && isFirst}`,
  prepareRequest: ({ model }) => model,
  compactHistory: ({ step, compaction: { trigger, target, overflows, summary = '' } }) =>
    `${step} ${trigger} ${target} ${overflows} ${summary}`,
  mendHistory: ({ failure, verdicts }) => [failure, ...verdicts].map((it) => it?.kind ?? 'accepted').join(),
  finishRun: ({ answer = 'no answer' }) => answer,
  validateInput: ({ input }) => input?.path,
  authorize: ({ parsed }) => parsed?.path,
  runTool: ({ parsed }) => parsed?.path,
};

export const waitLine = ({ name, label, input, clock }) => `${label} ${clock ? input : (INPUTS[name]?.(input) ?? '')}`;
