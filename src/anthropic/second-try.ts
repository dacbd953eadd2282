import type { MessageCreateParamsBase } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { describeError } from '../../machines/contract/failure.ts';
import { awaitsServerResult } from '../../machines/journal/session.ts';
import { isRecord } from '../../machines/messages/messages.ts';
import type { ModelCall } from './call-model.ts';
import type { Client } from './client.ts';
import { withoutId } from './container.ts';

const CONTAINER_IS_GONE = /container.{0,80}(expired|not found|does not exist)/i;

/** A client with no fixed secret gets one for each request, and the SDK has dropped a cached token after a 401. */
const renewsToken = ({ apiKey, authToken, accessToken }: Client): boolean => !apiKey && !authToken && !accessToken;

/** What to send at once in place of a request that was refused for a stale token or container, if that can help. */
export function secondTry(error: unknown, call: ModelCall): MessageCreateParamsBase | undefined {
  const { client, params, history, container } = call;
  const status = isRecord(error) ? error.status : undefined;
  if (status === 401) return renewsToken(client) ? params : undefined;
  const namedOurs = container && params.container && !awaitsServerResult(history);
  return namedOurs && (status === 400 || status === 404) && CONTAINER_IS_GONE.test(describeError(error))
    ? { ...params, container: withoutId(params.container) }
    : undefined;
}
