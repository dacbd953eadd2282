import { describeError, type Failure, type FailureKind } from '../../machines/contract/failure.ts';
import { isRecord } from '../../machines/messages/messages.ts';
import { isOverflow, sizesIn } from './overflow.ts';

/** The SDK's errors are read by their fields, since a platform client can bring its own copy of the classes. */
interface ErrorFields {
  name?: string;
  status?: number;
  type?: string | null;
  errorCode?: string | null;
  apiMessage?: string | null;
  requestID?: string | null;
  details?: { paths?: unknown } | null;
  headers?: { get?: (name: string) => string | null };
  error?: unknown;
  cause?: unknown;
  code?: unknown;
}

export interface Circumstances {
  /** The server had answered 200 when this went wrong. */
  accepted: boolean;
  streamed: boolean;
  usedMcpServers: boolean;
  /** Gateways and header checks quote the key in their messages. */
  secrets: readonly unknown[];
}

/** An error inside a 200 has a type but no status. The camel-cased ones are Bedrock's. */
const STATUS_OF_TYPE: Record<string, number> = {
  invalid_request_error: 400,
  validationException: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
  throttlingException: 429,
  overloaded_error: 529,
};

const SPEND_LIMITS = ['enforced_spend_limit_reached', 'contract_spend_limit_reached'];
const ABOUT_THE_FORM: unknown[] = [400, 404, 405, 406, 415, 422];
/** 424 is Bedrock's, for a model that failed while it ran. */
const RETRIED_STATUSES = [408, 409, 424, 429];
const REQUEST_ID_HEADERS = ['x-amzn-requestid', 'x-request-id'];
const NOT_MODEL_LOAD = ['compaction_unavailable', 'resumption_token_check_unavailable'];
const MEDIA_CODES = [
  'image_dimensions_too_large',
  'media_processing_failed',
  'media_download_failed',
  'document_text_limit_exceeded',
];
const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT', 'ERR_PROXY_TUNNEL'];

const TOO_MANY_BYTES = /too many total text bytes|request payload size exceeds/i;
const BAD_THINKING =
  /bound to a different conversation|invalid .?(signature|data).? in .?(redacted_)?thinking|thinking.{0,40}cannot be modified|thinking\.signature: /i;
const BAD_MEDIA =
  /\.(image|document|pdf)\b|image (exceeds|dimensions|does not match)|could not process (image|pdf)|too (many|much) (images|media)|pdf (pages|specified)/i;
const BLOCK_PATH = /messages\.\d+\.content\.\d+(?:(?:\.tool_result)?\.content\.\d+)?/g;
const LONGEST_MESSAGE = 2_000;

/** Some servers give an overflow's code and sizes only in fields beside the message. */
function withBody(message: string, { error: body }: ErrorFields): string {
  const { code, n_prompt_tokens, n_ctx } = isRecord(body) && isRecord(body.error) ? body.error : {};
  return `${message} ${JSON.stringify({ code, n_prompt_tokens, n_ctx })}`;
}

function kindOfRejection(status: number, code: string, text: string): FailureKind {
  if (status === 413 || code === 'request_json_values_limit_exceeded') return 'request_too_large';
  if (status !== 400 && status !== 422) return 'rejected';
  if (MEDIA_CODES.includes(code)) return 'media_refused';
  if (TOO_MANY_BYTES.test(text)) return 'request_too_large';
  if (BAD_THINKING.test(text)) return 'stale_thinking';
  return BAD_MEDIA.test(text) ? 'media_refused' : 'rejected';
}

function kindOfAnswer(error: ErrorFields, text: string): FailureKind {
  const status = error.status ?? STATUS_OF_TYPE[error.type ?? ''] ?? 500;
  const code = error.errorCode ?? '';
  // The header speaks of the response's status, and so says nothing about an error inside a 200.
  const advice = error.status ? error.headers?.get?.('x-should-retry') : undefined;
  const usuallyRetried = status >= 500 || RETRIED_STATUSES.includes(status);
  if (SPEND_LIMITS.includes(code)) return 'rejected';
  // Gateways pass an overflow on under a status of their own, and no retry cures it.
  const mayBeOverflow = status === 400 || status === 422 || (status >= 500 && status !== 529);
  if (mayBeOverflow && !MEDIA_CODES.includes(code) && isOverflow(withBody(text, error))) return 'prompt_too_long';
  if (advice === 'false' || (advice !== 'true' && !usuallyRetried)) return kindOfRejection(status, code, text);
  const isOverload = status === 529 || error.type === 'overloaded_error';
  return isOverload && !NOT_MODEL_LOAD.includes(code) ? 'overloaded' : 'unavailable';
}

function kindOfSilence(error: ErrorFields, { accepted, streamed }: Circumstances): FailureKind {
  const { name } = error;
  if (name === 'APIConnectionTimeoutError' || name === 'TimeoutError' || name === 'AbortError') return 'timeout';
  if (accepted) return streamed ? 'broken_stream' : 'unavailable';
  // A reply that is not streamed is parsed before the SDK hands it over.
  if (name === 'SyntaxError') return 'unavailable';
  const isPassing = hasCause(error, (cause) => cause.name === 'APIConnectionError' || cause.name === 'RetryableError');
  return isPassing ? 'unavailable' : 'configuration';
}

function retryAfterMs({ headers }: ErrorFields): number | undefined {
  const precise = Number.parseFloat(headers?.get?.('retry-after-ms') ?? '');
  const header = headers?.get?.('retry-after') ?? '';
  const coarse = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return [precise, coarse].find((ms) => ms > 0 && ms < 1e12);
}

function hasCause(error: ErrorFields, holds: (cause: ErrorFields) => boolean, depth = 0): boolean {
  return holds(error) || (depth < 5 && isRecord(error.cause) && hasCause(error.cause, holds, depth + 1));
}

const neverConnected = (error: ErrorFields): boolean =>
  hasCause(error, ({ code }) => NEVER_CONNECTED.includes(String(code)));

/** Only a refusal before the reply began, or a connection that was never made, proves that the model did not run. */
function modelMayHaveRun(error: ErrorFields, kind: FailureKind, { accepted }: Circumstances): boolean {
  if (accepted) return true;
  if (error.status)
    return (
      error.status === 408 ||
      error.status === 424 ||
      (error.status >= 500 && error.status !== 503 && error.status !== 529)
    );
  return kind !== 'configuration' && !neverConnected(error);
}

export function redact(text: string, secrets: readonly unknown[]): string {
  const isKey = (secret: unknown): secret is string => typeof secret === 'string' && secret.trim().length >= 8;
  return secrets.filter(isKey).reduce((safe, secret) => safe.replaceAll(secret.trim(), '[redacted]'), text);
}

export function classify(thrown: unknown, circumstances: Circumstances): Failure {
  const error: ErrorFields = isRecord(thrown) ? thrown : {};
  const message = redact(describeError(thrown), circumstances.secrets).slice(0, LONGEST_MESSAGE).toWellFormed();
  const answered = error.status !== undefined || error.error !== undefined;
  const found = answered ? kindOfAnswer(error, message) : kindOfSilence(error, circumstances);
  // Some gateways only stream. A request that is really bad will be refused again when it streams.
  const kind =
    found === 'rejected' && !circumstances.streamed && ABOUT_THE_FORM.includes(error.status) ? 'unavailable' : found;
  const wait = answered ? retryAfterMs(error) : undefined;
  const paths = Array.isArray(error.details?.paths) ? error.details.paths.map(String) : message.match(BLOCK_PATH);
  const requestId = error.requestID ?? REQUEST_ID_HEADERS.map((name) => error.headers?.get?.(name)).find(Boolean);
  return {
    kind,
    message: wait ? `${message} Try again after ${new Date(Date.now() + wait).toISOString()}.` : message,
    ...(error.status && { status: error.status }),
    ...(error.type && { type: error.type }),
    ...(error.errorCode && { code: error.errorCode }),
    ...(requestId && { requestId }),
    ...(wait && { retryAfterMs: wait }),
    ...(kind === 'prompt_too_long' && sizesIn(withBody(message, error))),
    ...((kind === 'media_refused' || kind === 'rejected') && paths && { paths: [...paths] }),
    ...(circumstances.usedMcpServers && modelMayHaveRun(error, kind, circumstances) && { serverMayHaveWritten: true }),
  };
}
