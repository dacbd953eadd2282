export const user = (content) => ({ role: 'user', content });
export const assistant = (content) => ({ role: 'assistant', content });
export const params = (messages = [user('hi')], rest = {}) => ({ model: 'm', max_tokens: 100, messages, ...rest });

/** The events of one streamed request, and the error that ended it, if any. */
export async function stream(client, body = params(), options = {}) {
  const events = [];
  try {
    for await (const event of await client.beta.messages.create(
      { ...body, stream: true },
      { maxRetries: 0, ...options },
    ))
      events.push(event);
    return { events, types: events.map((event) => event.type) };
  } catch (error) {
    return { events, types: events.map((event) => event.type), error };
  }
}

export const textOf = (events) => events.map((event) => event.delta?.text ?? '').join('');
export const ask = (client, body = params(), options = {}) =>
  client.beta.messages.create(body, { maxRetries: 0, ...options });
export const post = (fetch, body = params(undefined, { stream: true }), init = {}) =>
  fetch('http://127.0.0.1/v1/messages', { method: 'POST', body: JSON.stringify(body), ...init });
