import { Anthropic } from '@anthropic-ai/sdk';
import { afterEach, beforeEach, vi } from 'vitest';
import { createClient } from '../../../src/anthropic/create-client.ts';
import { asAgent, serveProxy } from './servers.ts';

const settings = (api, options) => ({ apiKey: 'test-key', baseURL: api.url, maxRetries: 0, ...options });

export const connect = {
  stock: async (api, options = {}) => new Anthropic(settings(api, options)),
  lean: async (api, options = {}) => createClient(settings(api, options)),
  async proxied(api, options = {}) {
    vi.stubEnv('HTTP_PROXY', (await serveProxy(api)).url);
    return createClient(settings(api, options));
  },
  agent: async (api, options = {}) => asAgent(await connect.lean(api, options)),
  'proxied agent': async (api, options = {}) => asAgent(await connect.proxied(api, options)),
};

export function isolateProxyVariables() {
  beforeEach(() => {
    for (const name of Object.keys(process.env)) if (/^(https?|no)_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  });
  afterEach(() => vi.unstubAllEnvs());
}
