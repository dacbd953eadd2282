import { createAnthropic } from '@ai-sdk/anthropic';
import { jsonSchema, streamText } from 'ai';
import { MODEL, SCHEMA } from '../workloads.mjs';

export function prepare(baseURL, { run, onText }) {
  const model = createAnthropic({ baseURL: `${baseURL}/v1`, apiKey: 'dummy' })(MODEL);
  const tool = (description) => ({ description, inputSchema: jsonSchema(SCHEMA), execute: run });
  const tools = { read: tool('read'), write: tool('write') };
  return async () => {
    for await (const delta of streamText({ model, tools, prompt: 'Go', maxOutputTokens: 32_000, stopWhen: () => false })
      .textStream)
      onText(delta);
  };
}
