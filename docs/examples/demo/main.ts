import { createInterface } from 'node:readline';
import { parseArgs, styleText } from 'node:util';
import { createAgent, getPhase, query } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { createActor } from 'xstate';
import { grep } from './grep.ts';
import { print, printEvent } from './print.ts';
import { type Scene, scenes } from './scenes.ts';

const { values } = parseArgs({ options: { inspect: { type: 'boolean' } } });
const viewer = values.inspect ? await (await import('agentchart/viewer')).startViewer() : undefined;
const NAMED = ['streaming', 'toolExecuting', 'streamingFallback', 'modelFallback', 'aborted'];

async function play(script: Scene[]) {
  const steps = script.flatMap((scene) => scene.steps);
  const model = scriptedModel((_, context) => steps[context.index]?.(context) ?? 'The script has ended.');
  function start(options?: Scene['options']) {
    const models = { model: 'claude-opus-5-6', fallbackModel: 'claude-sonnet-5-6' };
    const agent = createAgent({ client: model.client, ...models, tools: [grep], ...options });
    const actor = createActor(agent, { inspect: viewer?.inspect }).start();
    // Listeners, unlike a query loop, hear events in step with the changes of state.
    actor.on('*', printEvent);
    actor.select(getPhase).subscribe((phase) => NAMED.includes(phase) && print('state', phase, 'cyan'));
    return actor;
  }
  const shared = start();

  for (const [at, { title, prompt, options, abortOn }] of script.entries()) {
    const actor = options ? start(options) : shared;
    console.log(styleText('underline', `\n${at + 1}. ${title}`));
    const listener = actor.on('*', (event) => abortOn?.(event) && actor.send({ type: 'abort' }));
    for await (const event of query(actor, prompt)) if (event.type === 'result' && event.error) process.exitCode = 1;
    listener.unsubscribe();
  }
  console.log(`\n${model.requests.length} requests, ${model.rejected.length} rejected by the API's rules.`);
}

console.log('The model is scripted: no key, no network. The SDK, the agent and the grep tool are real.');
if (viewer) {
  console.log(`Open ${viewer.url}`);
  const terminal = createInterface({ input: process.stdin });
  console.log('Press Enter to play the demo, and Ctrl-C to stop.');
  for await (const _ of terminal) await play(scenes(90));
} else {
  await play(scenes(12));
}
