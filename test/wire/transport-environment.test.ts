import { execFile } from 'node:child_process';
import dns from 'node:dns';
import net from 'node:net';
import { fileURLToPath } from 'node:url';
import { inspect, promisify } from 'node:util';
import { APIConnectionError, APIUserAbortError, toFile } from '@anthropic-ai/sdk';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { connect, isolateProxyVariables } from './transport/clients.ts';
import { createCertificate, delta, drain, frame, listen, open, serve, serveProxy, sse } from './transport/servers.ts';

isolateProxyVariables();

const event = delta('a');
const answer = (res) => sse(res).end(frame(event));

async function askInChild(kind, api, env) {
  const script = fileURLToPath(new URL('transport/ask.ts', import.meta.url));
  const args = ['--conditions=agentchart-source', script, kind, api.url];
  const { stdout } = await promisify(execFile)(process.execPath, args, { env: { ...process.env, ...env } });
  return JSON.parse(stdout);
}

describe.each(['stock', 'lean'])('TLS on the %s transport', (kind) => {
  it('refuses an unknown certificate', async () => {
    const api = await serve(answer, createCertificate());
    const { error } = await drain(open(await connect[kind](api)));
    expect(error).toBeInstanceOf(APIConnectionError);
    expect(error.cause.cause.code).toBe('DEPTH_ZERO_SELF_SIGNED_CERT');
  });

  it('trusts NODE_EXTRA_CA_CERTS, and leaves nothing that holds the process open', async () => {
    const tls = createCertificate();
    const api = await serve(answer, tls);
    expect(await askInChild(kind, api, { NODE_EXTRA_CA_CERTS: tls.certPath })).toEqual({
      events: [event],
      holding: [],
    });
  });
});

describe('a proxy in the environment', () => {
  it('tunnels TLS with its own credentials, and never sees the key', async () => {
    const tls = createCertificate();
    const api = await serve(answer, tls);
    const proxy = await serveProxy(api);
    const env = { NODE_EXTRA_CA_CERTS: tls.certPath, HTTPS_PROXY: proxy.url.replace('//', '//user:pass@') };
    expect((await askInChild('lean', api, env)).events).toEqual([event]);
    expect(proxy.seen).toMatchObject([{ 'proxy-authorization': `Basic ${btoa('user:pass')}` }]);
    expect(JSON.stringify(proxy.seen)).not.toContain('test-key');
    expect(api.requests[0].headers['proxy-authorization']).toBeUndefined();
  });

  it.each([
    ['HTTP_PROXY', '', 1],
    ['http_proxy', '', 1],
    ['HTTPS_PROXY', '', 0],
    ['HTTP_PROXY', 'other.test, 127.0.0.1', 0],
    ['HTTP_PROXY', '*', 0],
  ])('in %s with NO_PROXY=%j carries %i plain requests', async (name, noProxy, count) => {
    const api = await serve(answer);
    const proxy = await serveProxy(api);
    vi.stubEnv(name, proxy.url).stubEnv('NO_PROXY', noProxy);
    expect(await drain(open(await connect.lean(api)))).toEqual({ events: [event] });
    expect(proxy.seen).toHaveLength(count);
  });

  it('carries uploads, and requests with other fetch options', async () => {
    const api = await serve(answer);
    const proxy = await serveProxy(api);
    vi.stubEnv('HTTP_PROXY', proxy.url);
    const client = await connect.lean(api);
    await client.files.upload({ file: await toFile(Buffer.from('é🙂'), 'a.txt') });
    expect(await drain(open(client, { fetchOptions: { cache: 'no-store' } }))).toEqual({ events: [event] });
    expect(proxy.seen).toHaveLength(2);
  });

  it.each([
    ['HTTP_PROXY', (url) => url],
    ['https_proxy', (url) => url.toUpperCase()],
  ])('in %s tunnels TLS', async (name, spell) => {
    const api = await serve(answer, createCertificate());
    const proxy = await serveProxy(api);
    vi.stubEnv(name, spell(proxy.url));
    const { error } = await drain(open(await connect.lean(api)));
    expect([error.cause.cause.code, proxy.seen.length]).toEqual(['DEPTH_ZERO_SELF_SIGNED_CERT', 1]);
  });

  it.each([
    ['localhost', 0],
    ['other.test localhost', 0],
    ['host', 1],
  ])('with NO_PROXY=%j carries %i requests to a subdomain of localhost', async (noProxy, count) => {
    const api = await serve(answer);
    const proxy = await serveProxy(api);
    vi.stubEnv('HTTP_PROXY', proxy.url).stubEnv('NO_PROXY', noProxy);
    // The name is resolved here, so that no resolver is asked.
    const lookup = vi.spyOn(dns, 'lookup');
    lookup.mockImplementation((_, { all }, done) =>
      done(null, all ? [{ address: '127.0.0.1', family: 4 }] : '127.0.0.1', 4),
    );
    onTestFinished(() => lookup.mockRestore());
    const client = await connect.lean({ url: api.url.replace('127.0.0.1', 'api.localhost') });
    expect(await drain(open(client))).toEqual({ events: [event] });
    expect(proxy.seen).toHaveLength(count);
  });

  it('reports a refused tunnel without its password, and closes the connection', async () => {
    const refuse = (socket) => socket.once('data', () => socket.write('HTTP/1.1 407 Who\r\n\r\n'));
    const proxy = await listen(net.createServer(refuse));
    vi.stubEnv('HTTPS_PROXY', proxy.url.replace('//', '//user:secret@'));
    const { error } = await drain(open(await connect.lean(await serve(answer, createCertificate()))));
    expect(error).toBeInstanceOf(APIConnectionError);
    expect(error.cause.cause.statusCode).toBe(407);
    expect(inspect(error, { depth: null })).not.toContain('secret');
    await vi.waitFor(() => expect(proxy.sockets.size).toBe(0));
  });

  it('does not delay an abort by stalling', async () => {
    const controller = new AbortController();
    const proxy = await listen(net.createServer(() => controller.abort()));
    vi.stubEnv('HTTPS_PROXY', proxy.url);
    const client = await connect.lean(await serve(answer, createCertificate()));
    expect((await drain(open(client, { signal: controller.signal }))).error).toBeInstanceOf(APIUserAbortError);
  });

  it('fails the request when it is not a URL, naming the variable and not its password', async () => {
    const api = await serve(answer);
    vi.stubEnv('HTTP_PROXY', 'user:secret@127.0.0.1');
    const { error } = await drain(open(await connect.lean(api)));
    expect(error.message).toContain('INVALID_HTTP_PROXY');
    expect(inspect(error, { depth: null })).not.toContain('secret');
    expect(api.requests).toEqual([]);
  });
});
