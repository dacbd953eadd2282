// The SDK's tool runner: automatic caching, a marker on the system prompt, and changes by `addTools` and system messages.
import { Anthropic } from '@anthropic-ai/sdk';
import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema';
import { MAX_RETRIES, MODEL } from './workloads.mjs';

const cache_control = { type: 'ephemeral' };

export function prepare(options, { system, tools, defer, webSearch }) {
  const client = new Anthropic({ ...options, maxRetries: MAX_RETRIES });
  const own = tools.map(({ schema, ...tool }) => ({
    ...betaTool({ ...tool, inputSchema: schema }),
    ...(defer && { defer_loading: true }),
  }));
  const declared = [
    ...own,
    ...(defer ? [{ type: 'tool_search_tool_bm25_20251119', name: 'tool_search_tool_bm25' }] : []),
    ...(webSearch ? [{ type: 'web_search_20250305', name: 'web_search' }] : []),
  ];
  return () => {
    let messages = [];
    let first;
    let offered;
    return {
      async ask(content, settings) {
        const wanted = settings ? own.filter(({ name }) => settings.tools.includes(name)) : declared;
        first ??= offered = wanted;
        const orders = settings ? [{ role: 'system', content: settings.instructions }] : [];
        const runner = client.beta.messages.toolRunner({
          model: MODEL,
          max_tokens: 32_000,
          betas: ['inline-tools-2026-09-15'],
          system: [{ type: 'text', text: system, cache_control }],
          cache_control,
          tools: first,
          messages: [...messages, { role: 'user', content }, ...orders],
          stream: true,
          thread: false,
        });
        runner.removeTools(...offered.filter((tool) => !wanted.includes(tool)));
        runner.addTools(...wanted.filter((tool) => !offered.includes(tool)));
        await runner.runUntilDone();
        [messages, offered] = [runner.params.messages, wanted];
      },
    };
  };
}
