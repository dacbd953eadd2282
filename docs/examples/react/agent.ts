import { createAgent, defineTool } from 'agentchart';
import { faults, pause, reply, scriptedModel, toolUse } from 'agentchart/testing';

const pace = { deltaSize: 4, paceMs: 30 };

// Every prompt gets the same treatment: a stream that breaks, a tool call, an overloaded model, and a long answer.
const model = scriptedModel(({ model, messages, stream }) => {
  const last = messages.at(-1)?.content;
  const hasResult = Array.isArray(last) && last.some(({ type }) => type === 'tool_result');
  if (!hasResult && stream) return faults.cut(['It is probably raining in Lisbon.', pause(800)], pace);
  if (!hasResult) return [pause(800), 'I will look it up.', toolUse('forecast', { city: 'Lisbon' })];
  if (model === 'claude-opus-5-6') return faults.overloaded();
  const days = ['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'];
  const week = days.map((day, at) => `${day} stays dry, with a light wind from the sea and up to ${21 + at} °C.`);
  return reply([`It is sunny in Lisbon. ${week.join(' ')} That is the whole week.`], pace);
});

const forecast = defineTool({
  name: 'forecast',
  description: "A city's weather for the week",
  inputSchema: { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] },
  effect: 'read',
  run: () => new Promise((resolve) => setTimeout(resolve, 800, 'Sunny, 21 to 27 °C')),
});

export const agent = createAgent({
  model: 'claude-opus-5-6',
  fallbackModel: 'claude-sonnet-5-6',
  tools: [forecast],
  retryDelayMs: 200,
  client: model.client,
});
