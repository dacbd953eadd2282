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

/** `modelFallback` waits for no time. Under this clock it lasts long enough to be seen. */
const slowClock = { setTimeout: (fire: () => void, ms: number) => setTimeout(fire, Math.max(ms, 1_200)), clearTimeout };

async function play(script: Scene[], beforeScene?: () => Promise<unknown>) {
  const steps = script.flatMap((scene) => scene.steps);
  const model = scriptedModel((_, context) => steps[context.index]?.(context) ?? 'The script has ended.');
  function start(options?: Scene['options']) {
    const models = { model: 'claude-opus-5-6', fallbackModel: 'claude-sonnet-5-6' };
    const agent = createAgent({ client: model.client, ...models, tools: [grep], ...options });
    const actor = createActor(agent, viewer && { inspect: viewer.inspect, clock: slowClock }).start();
    // Listeners, unlike a query loop, hear events in step with the changes of state.
    actor.on('*', printEvent);
    actor.select(getPhase).subscribe((phase) => NAMED.includes(phase) && print('state', phase, 'cyan'));
    return actor;
  }
  // The viewer names a session by its first prompt, so there each scene has its own, and its title in that prompt.
  const shared = viewer ? undefined : start();

  for (const [at, { title, prompt, options, abortOn }] of script.entries()) {
    const heading = `${at + 1}. ${title}`;
    console.log(styleText('underline', `\n${heading}`));
    await beforeScene?.();
    const actor = shared && !options ? shared : start(options);
    const listener = actor.on('*', (event) => abortOn?.(event) && actor.send({ type: 'abort' }));
    for await (const event of query(actor, viewer ? `${heading}.\n${prompt}` : prompt))
      if (event.type === 'result' && event.error) process.exitCode = 1;
    listener.unsubscribe();
  }
  console.log(`\n${model.requests.length} requests, ${model.rejected.length} rejected by the API's rules.`);
}

console.log('The model is scripted: no key, no network. The SDK, the agent and the grep tool are real.');
if (viewer) {
  console.log(`Open ${viewer.url}`);
  const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  await play(scenes(90), () => (console.log('Press Enter to play this scene.'), lines.next()));
  console.log('The page stays open, so you can pick any line to go back to that moment. Ctrl-C stops.');
} else {
  await play(scenes(12));
}
