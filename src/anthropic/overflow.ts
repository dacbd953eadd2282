import type { Failure } from '../../machines/contract/failure.ts';

const WORDINGS = [
  // Anthropic, Bedrock, Vertex and Ollama
  /(prompt|input) (\(\d+ tokens\) )?(is )?too long/i,
  // Anthropic, llama.cpp, Ollama and OpenAI
  /exceed(s|ed)? (the )?(model's |available |max(imum)? )*context (limit|window|size|length)/i,
  // OpenAI, vLLM and the gateways that pass them on
  /maximum (context|prompt|model) length|context length is only/i,
  // The codes and class names of OpenAI, LiteLLM and llama.cpp
  /context.?(length|window|size).?(has been )?exceeded|exceed_context_size/i,
  // SGLang and LM Studio
  /(longer|greater) than the (model's )?context length/i,
  // Google's own models on Vertex
  /input token count.{0,20} exceeds the maximum/i,
];

/** Of each list, the first pattern that matches counts. */
const PROMPT_SIZE = [
  /(\d+)(?: tokens| \+ \d+) > \d+/,
  /"n_prompt_tokens":(\d+)/,
  /(\d+) (?:in (?:the|your) (?:messages|prompt)|(?:of text )?input tokens|of text input)/,
  /(?:request|input|prompt|token count|input length) \((?:length )?(\d+)(?: tokens)?\)/i,
  /(?:resulted in|contains|you requested(?: about)?) (\d+) tokens/,
  /Got=(\d+)/,
];
const OUTPUT_SIZE = [
  /\d+ \+ (\d+) > \d+/,
  /(\d+) (?:(?:in|for) the (?:completion|output)|output tokens)/,
  /too large: (\d+)/,
];
const WINDOW_SIZE = [
  /\d+(?: tokens| \+ \d+) > (\d+)/,
  /"n_ctx":(\d+)/,
  /(?:context|model|prompt) (?:length|size) (?:is only |is |of |\()(\d+)/,
  /tokens allowed \((\d+)/,
  /Max Input Tokens=(\d+)/,
];

export const isOverflow = (text: string): boolean => WORDINGS.some((wording) => wording.test(text));

/** The size of the prompt, and the room for it: some servers take `max_tokens` out of the window. */
export function sizesIn(text: string): Pick<Failure, 'tokens' | 'window'> {
  const plain = text.replace(/(?<=\d),(?=\d{3})/g, '');
  const find = (patterns: RegExp[]): number => Number(patterns.map((one) => one.exec(plain)?.[1]).find(Boolean) ?? 0);
  const tokens = find(PROMPT_SIZE);
  const window = find(WINDOW_SIZE) - find(OUTPUT_SIZE);
  return window > 0 ? { ...(tokens > 0 && { tokens }), window } : {};
}
