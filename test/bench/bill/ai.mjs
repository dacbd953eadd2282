// The AI SDK: automatic caching, a marker on the system prompt, and changes by `toolChanges` in system messages.
import { createAnthropic } from '@ai-sdk/anthropic';
import { jsonSchema, streamText } from 'ai';
import { MAX_RETRIES, MODEL } from './workloads.mjs';

globalThis.AI_SDK_LOG_WARNINGS = false;
const cached = { anthropic: { cacheControl: { type: 'ephemeral' } } };

function ordersFor({ tools, instructions }, offered) {
  const changes = (type, names, others) =>
    names.filter((name) => !others.includes(name)).map((toolName) => ({ type, toolName }));
  const toolChanges = [...changes('tool_removal', offered, tools), ...changes('tool_addition', tools, offered)];
  return { role: 'system', content: instructions, providerOptions: { anthropic: { toolChanges } } };
}

export function prepare(options, { system, tools, defer, webSearch }) {
  const anthropic = createAnthropic({ ...options, baseURL: `${options.baseURL}/v1` });
  const toTool = ({ name, description, schema, run }) => [
    name,
    {
      description,
      inputSchema: jsonSchema(schema),
      execute: run,
      providerOptions: { anthropic: { deferLoading: defer } },
    },
  ];
  const settings = {
    model: anthropic(MODEL),
    instructions: { role: 'system', content: system, providerOptions: cached },
    tools: {
      ...Object.fromEntries(tools.map(toTool)),
      ...(defer && { toolSearch: anthropic.tools.toolSearchBm25_20251119() }),
      ...(webSearch && { web_search: anthropic.tools.webSearch_20250305() }),
    },
    providerOptions: cached,
    allowSystemInMessages: true,
    maxOutputTokens: 32_000,
    maxRetries: MAX_RETRIES,
    stopWhen: () => false,
  };
  return () => {
    const messages = [];
    let offered = tools.map(({ name }) => name);
    return {
      async ask(content, change) {
        messages.push({ role: 'user', content }, ...(change ? [ordersFor(change, offered)] : []));
        offered = change?.tools;
        // It leaves a paused reply for its caller to send back.
        for (let reason = 'pause_turn'; reason === 'pause_turn'; ) {
          const result = streamText({ ...settings, messages, onError() {} });
          for await (const part of result.stream) if (part.type === 'error') throw part.error;
          messages.push(...(await result.responseMessages));
          reason = await result.rawFinishReason;
        }
      },
    };
  };
}
