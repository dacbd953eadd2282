import { Anthropic, type ClientOptions } from '@anthropic-ai/sdk';
import { platformFetch } from '#platform';

export function createClient(options: ClientOptions = {}): Anthropic {
  return new Anthropic({ fetch: platformFetch(), ...options });
}
