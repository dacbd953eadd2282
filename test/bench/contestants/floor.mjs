// The least that the work can cost: node:http, no SDK, no checks, and each message serialised once.
import { request } from 'node:http';
import { MODEL } from '../workloads.mjs';

function exchange(url, history, onEvent) {
  return new Promise((resolve, reject) => {
    const sent = request(url, { method: 'POST', headers: { 'content-type': 'application/json' } }, (response) => {
      let rest = '';
      response.setEncoding('utf8').on('error', reject).on('end', resolve);
      response.on('data', (chunk) => {
        const frames = (rest + chunk).split('\n\n');
        rest = frames.pop();
        for (const frame of frames) onEvent(JSON.parse(frame.slice(frame.indexOf('{'))));
      });
    });
    sent
      .on('error', reject)
      .end(
        Buffer.concat([Buffer.from(`{"model":"${MODEL}","stream":true,"messages":[`), ...history, Buffer.from(']}')]),
      );
  });
}

export const prepare =
  (baseURL, { run, onText }) =>
  async () => {
    const history = [Buffer.from('{"role":"user","content":"Go"}')];
    for (;;) {
      const content = [];
      /** @type {Promise<object>[]} */
      const results = [];
      let json = '';
      await exchange(`${baseURL}/v1/messages`, history, ({ type, delta, content_block }) => {
        const block = content.at(-1);
        if (type === 'content_block_start') content.push(content_block);
        else if (delta?.type === 'input_json_delta') json += delta.partial_json;
        else if (delta?.type === 'text_delta') {
          block.text += delta.text;
          onText(delta.text);
        } else if (type === 'content_block_stop' && block.type === 'tool_use') {
          [block.input, json] = [JSON.parse(json), ''];
          results.push(
            run(block.input).then((text) => ({ type: 'tool_result', tool_use_id: block.id, content: text })),
          );
        }
      });
      if (results.length === 0) return;
      const round = [
        { role: 'assistant', content },
        { role: 'user', content: await Promise.all(results) },
      ];
      history.push(Buffer.from(`,${JSON.stringify(round).slice(1, -1)}`));
    }
  };
