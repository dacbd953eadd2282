import { Readable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { relabelMedia } from '../../machines/messages/media.ts';
import { estimate } from '../../src/history/estimate.ts';
import { reply, toolUse } from '../../src/testing/index.ts';
import { ofType, open, resultsIn, tool } from '../support/session.ts';

const bytes = (latin1) => Buffer.from(latin1, 'latin1');
const JPEG = bytes('\xff\xd8\xff\xe0\0\x10JFIF');
const media = (type, media_type, data) => ({
  type,
  source: { type: 'base64', media_type, data: data.toString('base64') },
});
const jpeg = media('image', 'image/jpeg', JPEG);
const pdfOf = (body) => media('document', 'application/pdf', bytes(`%PDF-1.7\n${body}`));
const pdf = (pages, padding = 0) =>
  pdfOf(
    `1 0 obj <</Type /Pages>> endobj\n${Array.from({ length: pages }, (_, n) => `${n + 2} 0 obj <</Type/Page>> endobj\n`).join('')}${' '.repeat(padding)}`,
  );

async function outcome(value) {
  const get = tool('get', 'read', (_, { progress }) => (progress(value), value));
  const { ask, messages } = await open([[toolUse('get')], 'Done'], { tools: [get] });
  const events = await ask('Go');
  expect(events.result.reason).toBe('completed');
  return { ...messages()[2].content[0], progress: ofType(events, 'progress')[0].data };
}

class Secret {
  #value = 1;
  get value() {
    return this.#value;
  }
}
class Point {
  x = 1;
}
const deep = (levels) => Array.from({ length: levels }).reduce((inner) => [inner], 1);
const shared = { n: 1 };

describe('a value that JSON would empty or garble', () => {
  it.each([
    ['a Map', new Map([['apples', new Set([3])]]), { apples: [3] }],
    [
      'a Map with other keys',
      new Map().set(1, 'a').set('1', 'b'),
      [
        [1, 'a'],
        ['1', 'b'],
      ],
    ],
    ['bytes inside data', { a: Buffer.from('é'), b: new Uint8Array([0, 255]) }, { a: 'é', b: { base64: 'AP8=' } }],
    ['typed arrays', [new Float32Array([0.5]), new BigInt64Array([7n])], [[0.5], ['7']]],
    ['numbers that JSON lacks', { a: Number.NaN, b: [-1 / 0] }, { a: 'NaN', b: ['-Infinity'] }],
    [
      'an error inside data',
      { error: Object.assign(new TypeError('No'), { code: 'E', request: { key: 'secret' } }) },
      { error: { name: 'TypeError', message: 'No', code: 'E' } },
    ],
    [
      'other built-ins',
      [/a/g, new Date(0), new Date(Number.NaN), new URLSearchParams('a=1&a=2'), new Headers({ b: '1' })],
      [
        '/a/g',
        '1970-01-01T00:00:00.000Z',
        'Invalid Date',
        [
          ['a', '1'],
          ['a', '2'],
        ],
        { b: '1' },
      ],
    ],
    ['public fields and shared objects', [new Point(), shared, shared, {}], [{ x: 1 }, { n: 1 }, { n: 1 }, {}]],
  ])('is converted, as a result and as progress: %s', async (_, value, plain) => {
    const { content, is_error, progress } = await outcome(value);
    expect([JSON.parse(content), progress, is_error]).toEqual([plain, plain, undefined]);
  });

  it.each(
    [
      [new Blob(['a']), /it is an unread Blob/],
      [{ page: new Response('a') }, /page is an unread Response/],
      [new ReadableStream(), /unread ReadableStream/],
      [Readable.from(['a']), /unread Readable/],
      [{ keys: new Map().keys() }, /keys is an unread/],
      [{ rows: [Promise.resolve(1)] }, /rows\.0 is an unread Promise/],
      [{ user: new Secret() }, /user is an instance of Secret with no public data/],
      [new WeakMap(), /WeakMap with no public data/],
      [() => 1, /it is a function/],
      [deep(50_000), /nested more than 128 levels/],
    ].map(([value, problem]) => [problem, () => value]),
  )('is an error that says %s', async (problem, make) => {
    const said = expect.stringMatching(problem);
    expect(await outcome(make())).toMatchObject({ is_error: true, content: said, progress: said });
  });

  it.each([
    ['text', Buffer.from('hello'), { content: 'hello' }],
    ['an image', JPEG, { content: [jpeg] }],
    ['the source of a block', [{ ...jpeg, source: { ...jpeg.source, data: JPEG } }], { content: [jpeg] }],
    ['anything else', new Uint8Array([0, 1]).buffer, { is_error: true, content: expect.stringMatching(/2 bytes/) }],
  ])('is read by its bytes: %s', async (_, value, result) => {
    expect(await outcome(value)).toMatchObject(result);
  });

  it('is an error result if it is an Error', async () => {
    expect(await outcome(new Error('Gone'))).toMatchObject({ is_error: true, content: 'Error: Gone' });
  });
});

describe('media', () => {
  it.each([
    ['image/jpeg', JPEG],
    ['image/png', bytes('\x89PNG\r\n\x1a\n\0\0')],
    ['image/gif', bytes('GIF89a\x01\0')],
    ['image/gif', bytes('GIF87a\x01\0')],
    ['image/webp', bytes('RIFF\xff\x01\x02\xfdWEBPVP8 ')],
  ])('reach the model as %s if their bytes say so', async (type, data) => {
    expect((await outcome([media('image', 'image/jpg', data)])).content).toEqual([media('image', type, data)]);
  });

  it('are relabelled at any depth and across kinds, and left alone when they are right', () => {
    const wrap = (...content) => [
      { type: 'tool_result', content: [{ type: 'document', source: { type: 'content', content } }, ...content] },
    ];
    const asUrl = { ...jpeg, source: { ...jpeg.source, data: `data:image/png;base64,${jpeg.source.data}` } };
    const right = wrap(jpeg, jpeg, pdf(1));
    expect(relabelMedia(wrap(media('document', 'application/pdf', JPEG), asUrl, { ...pdf(1), type: 'image' }))).toEqual(
      right,
    );
    expect(relabelMedia(right)).toBe(right);
  });
});

describe('a PDF', () => {
  it.each([
    ['its page objects', pdf(3, 2_000_000), 3],
    ['a page that was edited, once', pdfOf('4 0 obj <</Type /Page>> endobj\n'.repeat(2)), 1],
    ['a linearised header', pdfOf('1 0 obj <</Linearized 1/L 900/N 12/T 800>>'), 12],
    ['its size, if the pages are hidden', pdfOf(' '.repeat(450_000)), 5],
  ])('is counted by %s', (_, block, pages) => {
    expect(estimate(block)).toBe(pages * 2_500);
  });

  it('reaches the model whole and in its place while the text beside it is cut', async () => {
    const file = pdf(30, 2_000_000);
    const { content } = await outcome([{ type: 'text', text: 'word '.repeat(40_000) }, file]);
    expect(content[0].text).toMatch(/characters were cut/);
    expect(content[1].source.data === file.source.data).toBe(true);
  });

  it('gives way to a note if its pages cannot fit', async () => {
    expect((await outcome([pdf(500)])).content).toEqual([
      { type: 'text', text: expect.stringMatching(/about 500 pages was left out/) },
    ]);
  });
});

it('neither cuts a result for code nor counts it towards the context', async () => {
  const caller = { type: 'code_execution_20260120', tool_id: 'srvtoolu_1' };
  const rows = 'row '.repeat(300_000);
  const calls = [
    { type: 'server_tool_use', id: 'srvtoolu_1', name: 'code_execution', input: {} },
    { type: 'tool_use', name: 'rows', input: {}, caller },
    toolUse('rows'),
  ];
  const script = [
    reply(calls, { message: { container: { id: 'box' } } }),
    [{ type: 'code_execution_tool_result', tool_use_id: 'srvtoolu_1', content: {} }, 'Done'],
  ];
  const tools = [{ type: caller.type, name: 'code_execution' }, tool('rows', 'read', () => rows)];
  const { ask, model } = await open(script, { tools }, { contextWindow: 1e7 });
  const events = await ask('Go');
  const [forCode, forModel] = model.requests[1].messages.at(-1).content;
  expect([forCode.content.length, resultsIn(events).length]).toEqual([rows.length, 2]);
  expect(JSON.stringify(forModel.content)).toMatch(/characters were cut/);
  expect(ofType(events, 'compaction').map(({ step }) => step)).toEqual(['budget']);
});
