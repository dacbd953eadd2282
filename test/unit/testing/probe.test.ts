import { describe, expect, it, vi } from 'vitest';
import { PROBE_TEXT } from '../../../src/integration.ts';
import { faults, record, replay, scriptedModel, text } from '../../../src/testing/index.ts';
import { params, post, stream, textOf, user } from './conversation.ts';

const probe = (rest = {}) => params([user([text(PROBE_TEXT)])], rest);
const refusal = (status, message = 'No') => faults.status(status, 'invalid_request_error', message);
const outcome = async (client, body?) => {
  const { events, error } = await stream(client, body);
  return error ? `${error.status} ${error.error.error.message}` : textOf(events);
};

describe('the scripted model', () => {
  it.each([
    [refusal(400), '400 No'],
    [refusal(422), '422 No'],
    [faults.errorEvent(['Half'], { type: 'invalid_request_error' }), 'undefined invalid_request_error'],
  ])('refuses a probe as it did the request, and uses no step (%#)', async (step, refused) => {
    const { client, requests, rejected } = scriptedModel([step, 'Next']);
    const outcomes = [await outcome(client), await outcome(client, probe()), await outcome(client)];
    expect([outcomes, requests.length, rejected]).toEqual([[refused, refused, 'Next'], 2, []]);
  });

  it('does not call a function for a probe, also when the function threw', async () => {
    const script = vi.fn().mockReturnValueOnce(refusal(400)).mockRejectedValueOnce(new Error('Oops'));
    const { client } = scriptedModel(script);
    for (const _ of [1, 2]) expect(await outcome(client)).toBe(await outcome(client, probe()));
    expect(script).toHaveBeenCalledTimes(2);
  });

  it('accepts a probe after its own rules refused the history, and uses no step', async () => {
    const { client, rejected } = scriptedModel(['First']);
    await outcome(client, params([user(' ')]));
    expect([await outcome(client, probe()), await outcome(client), rejected.length]).toEqual(['OK', 'First', 1]);
  });

  it('refuses a probe whose settings break a rule, and notes the rule once', async () => {
    const { client, rejected } = scriptedModel([]);
    const refused = await outcome(client, params(undefined, { top_k: 1 }));
    expect([await outcome(client, probe({ top_k: 1 })), rejected.length]).toEqual([refused, 1]);
  });

  it('answers each of several sessions with its own refusal', async () => {
    const { client } = scriptedModel([refusal(400, 'A'), refusal(400, 'B'), 'C']);
    for (const system of ['a', 'b', 'c']) await outcome(client, params(undefined, { system }));
    expect(await outcome(client, probe({ system: 'a' }))).toBe('400 A');
    expect(await outcome(client, probe({ system: 'b' }))).toBe('400 B');
  });

  it('takes the same words for a prompt when no refusal awaits a probe', async () => {
    const { client } = scriptedModel(['One', refusal(400), 'Two']);
    const outcomes = [];
    for (const body of [probe(), params(), probe(), probe()]) outcomes.push(await outcome(client, body));
    expect(outcomes).toEqual(['One', '400 No', '400 No', 'Two']);
  });
});

describe('a replay', () => {
  async function recorded(script, ...bodies) {
    const recorder = record(scriptedModel(script).fetch);
    for (const body of bodies) await (await post(recorder.fetch, { ...body, stream: true })).text();
    return replay(recorder.cassette());
  }

  it('answers a probe that was not recorded with the refusal before it', async () => {
    const player = await recorded([refusal(400), 'Next'], params(), params());
    const { client } = player;
    const outcomes = [await outcome(client), await outcome(client, probe()), await outcome(client)];
    expect([outcomes, player.remaining]).toEqual([['400 No', '400 No', 'Next'], 0]);
  });

  it('plays a probe that was recorded', async () => {
    const { client } = await recorded([], params([user(' ')]), probe());
    await outcome(client, params([user(' ')]));
    expect(await outcome(client, probe())).toBe('OK');
  });

  it("keeps a request's difference from the cassette as the error", async () => {
    const { client } = await recorded(['One'], params());
    const differs = await outcome(client, params([user('ho')]));
    expect(differs).toMatch('Request 1 differs');
    expect(await outcome(client, probe())).toBe(differs);
  });
});
