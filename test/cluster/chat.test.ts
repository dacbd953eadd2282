import { describe, expect, it } from 'vitest';
import { pause, unclosed } from '../../src/testing/index.ts';
import { chatSuite } from '../browser/chat/suite.ts';
import { visiting } from '../browser/chat/visit.ts';
import { behindNginx } from './support/behind-nginx.ts';
import { never } from './support/watch.ts';

describe('two servers behind nginx, on Postgres and Temporal', () => chatSuite(behindNginx));

describe('nginx, with its default buffering', () => {
  // By default it speaks HTTP/1.0 to a server, and that is when it holds a stream back.
  const visit = visiting((url) => behindNginx(url, (config) => config.replace(/proxy_http_version .*/, '')));

  it('passes text on while the reply is written, from whichever server is next', async () => {
    const tab = await visit([[unclosed('The first words'), pause(never)]]);
    const [streams, servers] = [[], new Set()];
    tab.page.on('response', (response) => {
      servers.add(response.headers()['x-server']);
      if (response.headers()['content-type'] === 'text/event-stream') streams.push(response.request().method());
    });
    await tab.say('Hi');
    await tab.shows('Hi', 'The first words');
    expect(streams).toEqual(['POST']);
    await tab.page.reload();
    await tab.shows('Hi', 'The first words');
    expect(servers.size).toBe(2);
  });
});
