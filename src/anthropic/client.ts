import type { Anthropic } from '@anthropic-ai/sdk';

/** Typed by shape, so that the Bedrock, Vertex and Foundry clients fit. */
export interface Client {
  beta: { messages: Pick<Anthropic['beta']['messages'], 'create'> };
  timeout?: number;
  apiKey?: unknown;
  authToken?: unknown;
  accessToken?: unknown;
}
