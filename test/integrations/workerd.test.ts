import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { beforeAll, expect, inject, it, onTestFinished } from 'vitest';
import { samplesOf } from '../../.ci/samples.ts';
import { pause, scriptedModel } from '../../src/testing/index.ts';
import { serve } from '../support/loopback.ts';
import { LONG, run } from './support/run.ts';

const host = await mkdtemp(join(inject('scratch'), 'workerd-'));

beforeAll(async () => {
  await writeFile(join(host, 'package.json'), '{ "type": "module" }');
  await run(host, 'npm', 'install', inject('packed'));
  await mkdir(join(host, 'objects'));
}, LONG);

/** What the guides leave to their reader. */
const SIGN_IN =
  'const signedInUser = async ({ headers }) => headers.has("user") ? { id: headers.get("user") } : undefined;';

const serverIn = (page) => samplesOf(page).find(({ code }) => code.includes('createChatHandlers(')).code;

async function bundle(contents, more = {}) {
  const { metafile } = await build({
    absWorkingDir: host,
    stdin: { contents, loader: 'ts', resolveDir: host },
    banner: { js: SIGN_IN },
    outfile: 'bundle.js',
    bundle: true,
    minify: true,
    format: 'esm',
    conditions: ['workerd', 'worker', 'browser'],
    metafile: true,
    logLevel: 'error',
    ...more,
  });
  return metafile.outputs['bundle.js'].bytes;
}

/** All of the worker's requests go to the model. */
async function startWorkerd(model, settings) {
  const server = await serve(model);
  onTestFinished(() => server.close());
  await writeFile(
    join(host, 'config.capnp'),
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "chat")],
      services = [
        (name = "model", external = (address = "${new URL(server.baseURL).host}", http = ())),
        (name = "disk", disk = (path = "objects", writable = true)),
        (name = "chat", worker = (
          modules = [(name = "worker", esModule = embed "bundle.js")],
          compatibilityDate = "2026-01-01",
          globalOutbound = "model",
          bindings = [
            (name = "ANTHROPIC_API_KEY", text = "dummy"),
            (name = "ANTHROPIC_BASE_URL", text = "${server.baseURL}"),
            ${settings.bindings ?? ''}
          ],
          ${settings.worker}
        )),
      ],
    );`,
  );
  // The binary itself, since a kill would not pass through the package's launcher.
  const workerd = createRequire(resolve('.ci/runtimes/package.json'))('workerd').default;
  const stdio = ['ignore', 'inherit', 'inherit', 'pipe'];
  const child = spawn(workerd, ['serve', 'config.capnp', '--control-fd=3'], { cwd: host, stdio });
  const exited = once(child, 'exit');
  const kill = () => (child.kill('SIGKILL'), exited);
  onTestFinished(kill);
  const failed = exited.then(() => Promise.reject(new Error('workerd did not start')));
  const [listening] = await Promise.race([once(child.stdio[3], 'data'), failed]);
  const url = `http://127.0.0.1:${JSON.parse(listening).port}/api/chat`;
  const request = (path, init = {}, user = 'ada') =>
    fetch(url + path, { ...init, headers: { user, 'content-type': 'application/json' } });
  return {
    kill,
    request,
    say(text) {
      const messages = [{ id: text, role: 'user', parts: [{ type: 'text', text }] }];
      return request('', { method: 'POST', body: JSON.stringify({ id: 'one', messages }) });
    },
    async texts(user) {
      const messages = await (await request('/one', {}, user)).json();
      return messages.flatMap(({ parts }) => parts.flatMap(({ text }) => text ?? []));
    },
  };
}

it("runs the platform guide's Durable Object, whose chat outlives its page and a restart", async () => {
  expect(await bundle(serverIn('docs/guides/platforms.md'))).toBeLessThan(1_000_000);
  const settings = {
    bindings: '(name = "CHATS", durableObjectNamespace = "Chats"),',
    worker: `durableObjectNamespaces = [(className = "Chats", uniqueKey = "chats", enableSql = true)],
      durableObjectStorage = (localDisk = "disk"),`,
  };
  const rest = Promise.withResolvers();
  const model = scriptedModel([['First half.', pause(() => rest.promise), 'Second half.'], 'Again.']);
  const first = await startWorkerd(model, settings);
  let streamed = '';
  for await (const text of (await first.say('Hello')).body.pipeThrough(new TextDecoderStream()))
    if ((streamed += text).includes('text-end')) break;
  const reattached = await first.request('/one/stream');
  rest.resolve();
  expect(await reattached.text()).toContain('"finishReason":"stop"');
  await first.kill();

  const second = await startWorkerd(model, settings);
  await (await second.say('More')).text();
  expect(await second.texts()).toEqual(['Hello', 'First half.', 'Second half.', 'More', 'Again.']);
  expect(await second.texts('bob')).toEqual([]);
  expect(model.rejected).toEqual([]);
});

it("starts the web guide's server in global scope, with a store in memory for the one on disk", async () => {
  await writeFile(
    join(host, 'node.js'),
    'export { memoryStore as fileStore, memoryStore as sqliteStore } from "agentchart";',
  );
  const code = `${serverIn('docs/guides/web.md')}\nexport default { fetch: (request) => chat.fetch(request) };`;
  await bundle(code.replace('export const chat', 'const chat'), { alias: { 'agentchart/node': './node.js' } });
  // The flag puts the key in process.env.
  const chat = await startWorkerd(scriptedModel(['One.', 'Two.']), {
    worker: 'compatibilityFlags = ["nodejs_compat"],',
  });
  for (const text of ['Hello', 'More']) expect(await (await chat.say(text)).text()).toContain('"finishReason":"stop"');
  expect(await chat.texts()).toEqual(['Hello', 'One.', 'More', 'Two.']);
});
