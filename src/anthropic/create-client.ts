import type { Anthropic, ClientOptions } from '@anthropic-ai/sdk';
import { platformClient } from '#platform';
import { shareLines } from './capacity/line.ts';

/** An SDK client that takes all of the SDK's options. On Node it spends less CPU on each request and each event. */
export function createClient(options: ClientOptions = {}): Anthropic {
  return platformClient(options);
}

let lastDefault: Anthropic | undefined;

/** For an agent that was given none. Agents whose environment names the same account share its limits. */
export function createDefaultClient(): Anthropic {
  const [last, client] = [lastDefault, createClient()];
  if (last?.baseURL === client.baseURL && last.apiKey === client.apiKey && last.authToken === client.authToken)
    shareLines(client, last);
  lastDefault = client;
  return client;
}
