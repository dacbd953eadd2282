import { describe, expect, it } from 'vitest';
import { canContinue, loadSession, memoryStore } from '../../src/index.ts';
import { faults, reply, scriptedModel, text, thinking, toolUse } from '../../src/testing/index.ts';
import { ofType, open, tool } from '../support/session.ts';

/** An API that refuses each request for which `why` gives a message, and answers the others from the script. */
async function refusing(why, script, options = {}, input?) {
  const model = scriptedModel(script);
  const sent = [];
  const fetch = (url, init) => {
    sent.push(init.body);
    const message = why(init.body);
    if (!message) return model.fetch(url, init);
    return Promise.resolve(
      Response.json({ type: 'error', error: { type: 'invalid_request_error', message } }, { status: 400 }),
    );
  };
  return { ...(await open([], { client: model.client.withOptions({ fetch }), ...options }, { input })), sent, model };
}

const holding = (word) => (body) => body.includes(word) && 'Not acceptable.';
const url = (name) => ({ type: 'image', source: { type: 'url', url: `https://example.com/${name}.png` } });

describe('a request that is refused for an unknown reason', () => {
  it('fails after one small request if the settings are at fault', async () => {
    const { ask, sent, messages } = await refusing(() => 'top_k is not allowed', []);
    const { result } = await ask('Hello');
    expect(result.error).toMatchObject({ kind: 'rejected', status: 400 });
    expect(sent.map((body) => body.includes('Hello'))).toEqual([true, false]);
    expect(messages()).toHaveLength(1);
  });

  it('loses only the result that is at fault, runs no tool for a probe, and counts what the probes cost', async () => {
    const save = tool('save', 'write', ({ n }) => (n === 2 ? 'POISON' : `saved ${n}`));
    const script = (_, { results }) => (results.length < 3 ? [toolUse('save', { n: results.length + 1 })] : 'Done');
    const store = memoryStore();
    const calls = (request) => request.messages.filter(({ role }) => role === 'assistant').length;
    const byCalls = (request) => script(request, { results: { length: calls(request) } });
    const { ask, history, model } = await refusing(
      holding('POISON'),
      byCalls,
      { tools: [save], store },
      { sessionId: 's' },
    );
    const events = await ask('Save three');
    expect(events.result.reason).toBe('completed');
    expect(save.runs).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
    expect(history()).toMatch(/saved 1.*which succeeded.*saved 3/);
    expect(ofType(events, 'repair').map(({ changes }) => changes)).toEqual([
      ['Removed the tool_result at messages.4.content.0, with which the API refused the conversation.'],
    ]);
    expect(JSON.stringify((await loadSession(store, 's')).transcript)).toContain('POISON');
    const replies = ofType(events, 'reply').reduce((sum, { usage }) => sum + usage.input_tokens, 0);
    expect(model.requests.length).toBeGreaterThan(ofType(events, 'reply').length);
    expect(events.result.usage.input_tokens).toBeGreaterThan(replies);
  });

  it('takes out a prompt that is at fault, keeps it in the transcript, and leaves nothing to continue', async () => {
    const store = memoryStore();
    const { ask, history, actor } = await refusing(holding('POISON'), () => 'Fine', { store }, { sessionId: 's' });
    await ask('First');
    expect((await ask('POISON')).result.error.kind).toBe('rejected');
    expect(history()).not.toContain('POISON');
    expect(canContinue(actor.getSnapshot())).toBe(false);
    expect((await ask('Third')).result.reason).toBe('completed');
    expect(history()).toMatch(/First.*Third/);
    expect(JSON.stringify((await loadSession(store, 's')).transcript)).toContain('POISON');
  });

  it.each(['signed', 'unsigned'])('removes %s thinking, and nothing else, if that is at fault', async (kind) => {
    const thought = kind === 'signed' ? thinking('POISON') : { type: 'thinking', thinking: 'POISON', signature: '' };
    const { ask, messages } = await refusing(holding('POISON'), (_, { index }) =>
      index === 0 ? [thought, text('One')] : 'Two',
    );
    await ask('First');
    await ask('Second');
    expect(messages().map(({ content }) => content.map((block) => block.text).join())).toEqual([
      'First',
      'One',
      'Second',
      'Two',
    ]);
  });

  it('removes each of two dead URLs, and keeps the one that works', async () => {
    let areDead = false;
    const why = (body) => areDead && /dead/.test(body) && 'Could not process image: unable to download the file.';
    const { ask, history } = await refusing(why, () => 'Seen');
    for (const name of ['dead-1', 'alive', 'dead-2']) await ask([url(name), text('Look')]);
    areDead = true;
    expect((await ask('Again')).result.reason).toBe('completed');
    expect(history().match(/example\.com\/[\w-]+/g)).toEqual(['example.com/alive']);
  });

  it('compacts, and drops no prompt, if only the size is at fault', async () => {
    const { ask, history } = await refusing(
      (body) => body.length > 60_000 && 'Nope.',
      () => 'Noted',
    );
    const runs = [];
    for (let at = 0; at < 9; at++) runs.push(await ask(`Prompt ${at}: ${'word '.repeat(2_000)}`));
    expect(runs.map(({ result }) => result.reason)).toEqual(Array(9).fill('completed'));
    expect(ofType(runs.flat(), 'compaction').at(0)).toMatchObject({ trigger: 'overflow' });
    expect(ofType(runs.flat(), 'repair')).toEqual([]);
    expect(history()).toContain('Prompt 8');
  });

  it('stores no edit if the run is cancelled before one is accepted', async () => {
    const cancel = new AbortController();
    const why = (body) => (sent.length === 4 && cancel.abort(), holding('POISON')(body));
    const messages = ['POISON', 'b', 'c', 'd'].map((content, at) => ({ role: at % 2 ? 'assistant' : 'user', content }));
    const { ask, sent, history } = await refusing(why, () => 'Fine', {}, { messages });
    const events = await ask('Go', { signal: cancel.signal });
    expect(events.result.reason).toBe('aborted_streaming');
    expect(history()).toContain('POISON');
  });

  it('does not probe after an error about the account', async () => {
    const { ask, model } = await open([faults.status(403, 'permission_error', 'No')]);
    expect((await ask('Hello')).result.error.kind).toBe('rejected');
    expect(model.requests).toHaveLength(1);
  });
});

describe('after a refusal', () => {
  const refusal = reply([], { stopReason: 'refusal' });

  it('sends the refused prompt no more', async () => {
    const { ask, model } = await open(['One', refusal, 'Three']);
    for (const prompt of ['First', 'TRIGGER', 'Third']) await ask(prompt);
    expect(model.requests[2].messages.map(({ content }) => content[0].text)).toEqual(['First', 'One', 'Third']);
  });

  it('still tells the model which calls had run', async () => {
    const pay = tool('pay', 'write', () => 'TRIGGER in a result');
    const { ask, model } = await open([[toolUse('pay', { to: 'Bob' })], refusal, 'Fine'], { tools: [pay] });
    await ask('TRIGGER in a prompt');
    await ask('Next');
    const sent = JSON.stringify(model.requests[2].messages);
    expect(sent).not.toContain('TRIGGER');
    expect(sent).toMatch(/"to":"Bob".*which succeeded/);
  });
});
