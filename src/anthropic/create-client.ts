import type { Anthropic, ClientOptions } from '@anthropic-ai/sdk';
import { platformClient } from '#platform';

/** An SDK client that takes all of the SDK's options. On Node it spends less CPU on each request and each event. */
export function createClient(options: ClientOptions = {}): Anthropic {
  return platformClient(options);
}
