import { crc32 } from 'node:zlib';
import { AnthropicBedrock } from '@anthropic-ai/bedrock-sdk';
import { AnthropicVertex } from '@anthropic-ai/vertex-sdk';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createActor } from 'xstate';
import { createAgent, query } from '../../src/index.ts';
import { brokenEventRules, faults, scriptedModel, thinking, toolUse } from '../../src/testing/index.ts';
import { serve } from '../support/loopback.ts';
import { collect, ofType, resultsIn, tool } from '../support/session.ts';

const uint32 = (value) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');

/** One message of an AWS event stream: two lengths, a checksum, string headers, the payload and another checksum. */
function frame(fields, payload) {
  const header = ([name, value]) => [name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)];
  const headers = Buffer.from(Object.entries({ ...fields, ':content-type': 'application/json' }).flatMap(header));
  const body = Buffer.from(JSON.stringify(payload));
  const lengths = Buffer.concat([uint32(16 + headers.length + body.length), uint32(headers.length)]);
  const message = Buffer.concat([lengths, uint32(crc32(lengths)), headers, body]);
  return Buffer.concat([message, uint32(crc32(message))]);
}

/** The scripted model sends one event a chunk. An error event becomes the exception that its type names. */
function toFrame(chunk) {
  const data = /^data: (.*)$/m.exec(Buffer.from(chunk).toString())[1];
  const { error } = JSON.parse(data);
  return error
    ? frame({ ':message-type': 'exception', ':exception-type': error.type }, { message: error.message })
    : frame({ ':message-type': 'event', ':event-type': 'chunk' }, { bytes: Buffer.from(data).toString('base64') });
}

async function* framesOf(body) {
  for await (const chunk of body) yield toFrame(chunk);
}

const json = (status, body, headers = {}) =>
  faults.raw({ status, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify(body) });
const awsError = (status, type, message) => json(status, { message }, { 'x-amzn-errortype': type });

const PLATFORMS = {
  Bedrock: {
    models: ['us.anthropic.claude-sonnet-4-5-20250929-v1:0', 'us.anthropic.claude-haiku-4-5-20251001-v1:0'],
    // With both static keys and no bearer token, the client signs without asking any credential provider.
    client: (baseURL) =>
      new AnthropicBedrock({
        baseURL,
        awsRegion: 'us-east-1',
        apiKey: null,
        awsAccessKey: 'dummy-id',
        awsSecretKey: 'dummy-secret',
      }),
    authorization: /^AWS4-HMAC-SHA256 Credential=dummy-id\//,
    route: /^\/model\/([^/]+)\/invoke(-with-response-stream)?$/,
    adapt: (response) =>
      response.headers.get('content-type')?.startsWith('text/event-stream')
        ? {
            status: 200,
            headers: new Headers({ 'content-type': 'application/vnd.amazon.eventstream' }),
            body: framesOf(response.body),
          }
        : response,
    throttled: awsError(429, 'ThrottlingException', 'Too many requests, please wait before trying again.'),
    midStream: 'throttlingException',
    tooLong: awsError(400, 'ValidationException', 'Input is too long for requested model.'),
  },
  Vertex: {
    models: ['claude-sonnet-4-5@20250929', 'claude-haiku-4-5@20251001'],
    // With an auth client of its own, the client never looks for default credentials.
    client: (baseURL) =>
      new AnthropicVertex({
        baseURL,
        region: 'global',
        projectId: 'demo',
        authClient: { getRequestHeaders: async () => new Headers({ authorization: 'Bearer dummy-token' }) },
      }),
    authorization: /^Bearer dummy-token$/,
    route:
      /^\/projects\/demo\/locations\/global\/publishers\/anthropic\/models\/([^/]+):(?:(streamRawPredict)|rawPredict)$/,
    adapt: (response) => response,
    throttled: json(429, [{ error: { code: 429, message: 'Quota exceeded.', status: 'RESOURCE_EXHAUSTED' } }]),
    midStream: 'overloaded_error',
    tooLong: faults.status(400, 'invalid_request_error', 'Prompt is too long'),
  },
};

it("retries Bedrock's 424, and reports its request id", async () => {
  const init = { status: 424, headers: { 'x-amzn-requestid': 'aws-1' } };
  const server = await serve({ fetch: async () => Response.json({ message: 'The model failed' }, init) });
  const client = PLATFORMS.Bedrock.client(server.baseURL);
  const actor = createActor(createAgent({ model: 'm', client, retryDelayMs: 1, maxRetries: 2 })).start();
  onTestFinished(() => (actor.stop(), server.close()));
  const events = await collect(query(actor, 'Go'));
  expect(ofType(events, 'retry')).toHaveLength(2);
  expect(events.at(-1).error).toMatchObject({ status: 424, requestId: 'aws-1' });
});

describe.each(Object.entries(PLATFORMS))('the %s client', (_, platform) => {
  const [main, spare] = platform.models;

  async function ask(script, options = {}) {
    const model = scriptedModel(script);
    const asked = [];
    const server = await serve({
      async fetch(url, init) {
        const [, id, streams] = platform.route.exec(decodeURIComponent(new URL(url).pathname));
        asked.push({
          model: id,
          stream: Boolean(streams),
          authorization: new Headers(init.headers).get('authorization'),
        });
        const body = JSON.stringify({ ...JSON.parse(init.body), model: id, stream: Boolean(streams) });
        return platform.adapt(await model.fetch('http://127.0.0.1/v1/messages', { ...init, body }));
      },
    });
    const client = platform.client(server.baseURL);
    const actor = createActor(createAgent({ model: main, client, retryDelayMs: 1, ...options })).start();
    onTestFinished(() => (actor.stop(), server.close()));
    const events = await collect(query(actor, 'Go'));
    expect([...model.rejected, ...brokenEventRules(events)]).toEqual([]);
    return { events, asked, result: events.at(-1) };
  }

  it('streams a tool round, and its model has a price', async () => {
    const look = tool('look', 'read', () => 'seen');
    const script = [[thinking('Look first'), toolUse('look', { at: 'é' })], 'All good'];
    const { events, asked, result } = await ask(script, { tools: [look], maxCostUsd: 1 });
    expect(result).toMatchObject({ reason: 'completed', text: 'All good', turnCount: 2 });
    expect(result.usage.costUsd).toBeGreaterThan(0);
    expect([look.runs, resultsIn(events)[0].content]).toEqual([[{ at: 'é' }], 'seen']);
    expect(
      ofType(events, 'stream_event')
        .map(({ event }) => event.delta?.text ?? '')
        .join(''),
    ).toBe('All good');
    const request = { model: main, stream: true, authorization: expect.stringMatching(platform.authorization) };
    expect(asked).toEqual([request, request]);
  });

  it('retries when it is throttled, before a reply and inside one', async () => {
    const { events, asked, result } = await ask([
      platform.throttled,
      faults.errorEvent(['Lost'], { type: platform.midStream }),
      'Hi',
    ]);
    expect(ofType(events, 'retry').map(({ error }) => error)).toMatchObject([
      { status: 429 },
      { type: platform.midStream },
    ]);
    expect([ofType(events, 'tombstone').length, asked.length, result.text]).toEqual([1, 3, 'Hi']);
  });

  it('falls back to another model when it stays overloaded', async () => {
    const { asked, result } = await ask([...[1, 2, 3].map(() => faults.overloaded()), 'Hi'], { fallbackModel: spare });
    expect([asked.map(({ model }) => model), result.text]).toEqual([[main, main, main, spare], 'Hi']);
  });

  it('asks again without streaming after a cut, and writes once', async () => {
    const save = tool('save', 'write');
    const { asked, result } = await ask([faults.cut([toolUse('save', {})]), [toolUse('save', {})], 'Saved'], {
      tools: [save],
    });
    expect(asked.map(({ stream }) => stream)).toEqual([true, false, true]);
    expect([save.runs.length, result.text]).toEqual([1, 'Saved']);
  });

  it('recognises a prompt that is too long', async () => {
    expect((await ask(() => platform.tooLong)).result.reason).toBe('prompt_too_long');
  });
});
