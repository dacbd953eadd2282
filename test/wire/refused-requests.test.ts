import { RetryableError } from '@anthropic-ai/sdk/core/error';
import { describe, expect, it } from 'vitest';
import { createAgent } from '../../src/index.ts';
import { faults } from '../../src/testing/index.ts';
import { ofType, open } from '../support/session.ts';

const expired = () => faults.status(401, 'authentication_error', 'The token has expired');

describe.each(['createClient', 'stock'])('a 401 on %s', (transport) => {
  const renewing = {
    credentials: (next) => ({ apiKey: null, credentials: async () => ({ token: next(), expiresAt: 4e9 }) }),
    'a key function': (next) => ({ apiKey: async () => next() }),
  };

  it.each(Object.entries(renewing))('is sent once more with a fresh token from %s', async (_, optionsWith) => {
    let tokens = 0;
    const clientOptions = optionsWith(() => `token-${++tokens}`);
    const { ask, model } = await open([expired(), 'Hi', expired(), expired()], {}, { transport, clientOptions });
    expect([(await ask('Go')).result.text, tokens]).toEqual(['Hi', 2]);
    expect([(await ask('Again')).result.error.status, model.requests.length]).toEqual([401, 4]);
  });

  it.each([{}, { apiKey: null, authToken: 'dummy-token' }])(
    'is final with a fixed secret (%j)',
    async (clientOptions) => {
      const { ask, model } = await open(expired, {}, { transport, clientOptions });
      expect([(await ask('Go')).result.error.status, model.requests.length]).toEqual([401, 1]);
    },
  );
});

it.each([
  ['a RetryableError', new RetryableError('Again'), 'completed'],
  ['an error that one caused', new Error('Wrapped', { cause: new RetryableError() }), 'completed'],
  ['no other error', new Error('Broken'), 'error'],
])('retries %s of middleware', async (_, error, reason) => {
  let calls = 0;
  const middleware = [(request, next) => (calls++ === 0 ? Promise.reject(error) : next(request))];
  const { ask } = await open(['Hi'], {}, { clientOptions: { middleware } });
  expect((await ask('Go')).result.reason).toBe(reason);
});

describe('an overflow', () => {
  const failureFor = async (status, error) => {
    const { ask } = await open(() => faults.raw({ status, body: { error } }), { maxRetries: 1 });
    const events = await ask('Go');
    return { ...events.result.error, retries: ofType(events, 'retry').length };
  };
  const limit = "This model's maximum context length is 32768 tokens";

  it.each([
    ['request (40000 tokens) exceeds the available context size (32768 tokens), try increasing it', 40_000, 32_768],
    [`${limit}. However, your messages resulted in 40,000 tokens.`, 40_000, 32_768],
    [`${limit}. However, you requested 41000 tokens (40000 in the messages, 1000 in the completion).`, 40_000, 31_768],
    [
      `'max_tokens' is too large: 2000. ${limit} and your request has 31000 input tokens (2000 > 32768 - 31000).`,
      31_000,
      30_768,
    ],
    [
      `${limit}. However, you requested 1000 output tokens and your prompt contains 40000 input tokens.`,
      40_000,
      31_768,
    ],
    ['The decoder prompt (length 40000) is longer than the maximum model length of 32768.', 40_000, 32_768],
    ["The input (40000 tokens) is longer than the model's context length (32768 tokens).", 40_000, 32_768],
    ['The input token count (40000) exceeds the maximum number of tokens allowed (32768).', 40_000, 32_768],
    ['litellm.ContextWindowExceededError: Max Input Tokens=32768, Got=40000', 40_000, 32_768],
    ['input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000', 190_000, 168_000],
    ['prompt too long; exceeded max context length by 512 tokens', undefined, undefined],
    ['the input length exceeds the context length', undefined, undefined],
    ['Input is too long for requested model.', undefined, undefined],
  ])('is read from "%s"', async (message, tokens, window) => {
    const failure = await failureFor(400, { message });
    expect([failure.kind, failure.tokens, failure.window]).toEqual(['prompt_too_long', tokens, window]);
  });

  it('is read from the fields of the body, and is not retried under a 500', async () => {
    const error = { message: 'Too much', type: 'exceed_context_size_error', n_prompt_tokens: 40_000, n_ctx: 32_768 };
    const expected = { kind: 'prompt_too_long', tokens: 40_000, window: 32_768, retries: 0 };
    expect(await failureFor(500, error)).toMatchObject(expected);
    expect((await failureFor(400, { message: 'No', code: 'context_length_exceeded' })).kind).toBe('prompt_too_long');
  });

  it('is not seen in a rate limit', async () => {
    expect((await failureFor(429, { message: 'Input is too long for your rate limit' })).retries).toBe(1);
  });
});

describe('params that the loop cannot honour', () => {
  const unusable = {
    resumption: { type: 'enabled' },
    compaction: { type: 'summarize' },
    thread: { type: 'create' },
    fallback_credit_token: 'token',
  };

  it.each(Object.entries(unusable))('refuses %s wherever it is given', (key, value) => {
    const spec = { model: 'm', params: { [key]: value } };
    expect(() => createAgent(spec)).toThrow(`params.${key} cannot work in the loop`);
    expect(() => createAgent({ model: 'n', fallbackModel: [spec] })).toThrow(`fallbackModel[0].params.${key}`);
    expect(() => createAgent({ model: 'n', compaction: { summaryModel: spec } })).toThrow(`summaryModel.params.${key}`);
  });

  it('takes them when they are off', () => {
    expect(() => createAgent({ model: 'm', params: { resumption: { type: 'disabled' }, thread: null } })).not.toThrow();
  });

  it('refuses two formats for the answer', () => {
    const params = { output_config: { format: { type: 'json_schema', schema: {} } } };
    expect(() => createAgent({ model: 'm', params, output: { type: 'object' } })).toThrow('Keep one of them');
  });
});
