import { toolOf } from '../environment/tools.ts';
import { resultLine, withState } from './texts.ts';

/** What the charts do, as the short lines in which the oracle states what is due. */

export function blockLine(block) {
  if (block.type === 'tool_result') return resultLine(toolOf(block.tool_use_id), block.content, block.is_error);
  if (block.type === 'tool_use') return `call ${block.name}`;
  return block.type === 'text' ? `text ${block.text}` : block.type;
}

export const resultEventLine = ({ reason, text, turnCount, tokens, output = 'none', error = 'none', stop }) =>
  `result ${reason} "${text}", turns ${turnCount}, tokens ${tokens}, output ${output}, error ${error}${stop ? `, stop ${stop}` : ''}`;

export const outcomeLine = ({ name, content, isError }) => resultLine(name, content, isError);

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
  if (block.text.startsWith('[')) return block.text;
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
  capacity_wait: ({ model, cause }) => `waits for ${model}: ${cause}`,
  cache_lost: ({ model, cause }) => `cache of ${model} lost: ${cause}`,
  retry: ({ attempt, delayMs, error }) => `retry ${attempt} ${delayMs} ${error.kind}`,
  fallback: ({ kind, from, to, error }) => `fallback ${kind} ${from} ${to} ${error.kind}`,
  repair: ({ changes }) => `repair ${changes}`,
  compaction: ({ step, trigger, tokensAfter, error }) =>
    `compaction ${step} ${trigger} ${tokensAfter} ${Boolean(error)}`,
  approval_request: ({ toolUseId }) => `asks ${toolOf(toolUseId)}`,
  approval_resolved: ({ toolUseId, outcome }) => `${outcome} ${toolOf(toolUseId)}`,
  tool_request: ({ toolUseId, input }) => `requests ${toolOf(toolUseId)} ${input.path}`,
  tool_request_resolved: ({ toolUseId, outcome }) => `${outcome} request of ${toolOf(toolUseId)}`,
  playbook_move: ({ runId, cause, from, to }) => `${cause} moves ${from} to ${to} ${runId ? 'in a run' : 'at rest'}`,
  late_outcome: (outcome) => `late ${outcomeLine(outcome)}`,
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
  asked: ({ request }) => `asked ${toolOf(request.toolUseId)} ${request.kind ?? 'approval'}`,
  answered: ({ toolUseId, kind = 'approval' }) => `answered ${toolOf(toolUseId)} ${kind}`,
  started: ({ toolUseId, effect }) => `started ${toolOf(toolUseId)} ${effect}`,
  unstarted: ({ toolUseId }) => `unstarted ${toolOf(toolUseId)}`,
  settled: ({ result, state, background }) =>
    withState(`${background ? 'detached' : 'settled'} ${blockLine(result)}`, state),
  posted: ({ mail, state }) => withState(`posted ${mail.note ?? outcomeLine(mail.outcome)}`, state),
  admitted: ({ call }) => `admitted ${call.name}`,
  concluded: ({ toolUseId }) => `concluded ${toolOf(toolUseId)}`,
  moved: ({ state, byWrite }) => `moved to ${state.value}${byWrite ? ' by a write' : ''}`,
  proposed: ({ text, answerFrom }) => `proposed "${text}" with the answer "${text.slice(answerFrom)}"`,
  returned: ({ retracted }) => `returned, retracting ${retracted.length}`,
  edited: ({ edit }) => `edited ${edit.parts.some(Array.isArray) ? edit.parts[0].content[0].text : 'back'}`,
  ended: ({ work, reason, output = 'none' }) => `ended ${work} ${reason}, output ${output}`,
};

export const entryLine = (entry) => ENTRIES[entry.type]?.(entry) ?? entry.type;

export const GENERATED = 'a generated id';

const idLine = (uuid) => (/^[\da-f-]{36}$/.test(uuid) ? GENERATED : uuid);

const FATES = {
  taken: ({ runId }) => `taken by ${idLine(runId)}`,
  joined: ({ uuid }) => `joined ${uuid}`,
  held: ({ behind }) => `held behind ${behind}`,
  over: ({ reason, text, output = 'none' }) => `over as ${reason} "${text}", output ${output}`,
};

export const fateLine = ({ uuid, fate }) => `${idLine(uuid)} ${FATES[fate.type]?.(fate) ?? fate.type}`;

export const signalLine = ({ label, event }) =>
  `${label} ${event.type} ${event.cause ?? event.answer?.approved ?? 'to update'}`;

const INPUTS = {
  model: ({ purpose, model, stream, isFirst, cachedMessages }) =>
    `${purpose} ${model} ${stream} ${purpose === 'summary' ? cachedMessages !== undefined : isFirst}`,
  awaitCapacity: ({ model }) => model,
  prepareRequest: ({ model, wish }) => (wish?.instructions ? `${model} ${wish.tools} ${wish.instructions}` : model),
  compactHistory: ({ step, compaction: { trigger, target, overflows, summary = '' } }) =>
    `${step} ${trigger} ${target} ${overflows} ${summary}`,
  mendHistory: ({ failure, verdicts }) => [failure, ...verdicts].map((it) => it?.kind ?? 'accepted').join(),
  planRewind: ({ before }) => before,
  checkAnswer: ({ type }) => type,
  beforeTurn: ({ turnCount, usage }) => `turn ${turnCount}, tokens ${usage.output_tokens}`,
  parseOutput: ({ answer }) => answer,
  reviewAnswer: ({ text, output = 'none', attempt }) => `"${text}", output ${output}, attempt ${attempt}`,
  validateInput: ({ input }) => input?.path,
  authorize: ({ parsed }) => parsed?.path,
  runTool: ({ parsed, response }) => response?.output ?? response?.message ?? parsed?.path,
};

export const waitLine = ({ name, label, input, clock }) => `${label} ${clock ? input : (INPUTS[name]?.(input) ?? '')}`;
