import http from 'node:http';
import https from 'node:https';
import type { Duplex } from 'node:stream';
import { isHttp } from './exchange.ts';

// The limit is that of Node's fetch. An agent's `timeout` closes idle sockets only.
const POOL = { keepAlive: true, timeout: 4_000, maxFreeSockets: Number.POSITIVE_INFINITY };

const variable = (name: string): string => process.env[name.toLowerCase()] ?? process.env[name] ?? '';

export const hasProxy = (): boolean => Boolean(variable('HTTP_PROXY') || variable('HTTPS_PROXY'));

/** Node would pass over a value that it cannot use, and go straight to the host. */
function proxyUrl(name: string): string | undefined {
  const value = variable(name);
  const url = URL.parse(value);
  if (!value || (url && isHttp(url))) return url?.href;
  // The value is left out, as it may hold a password.
  const error = new Error(`${name} is not an http: or https: URL. Write it as http://host:port, or unset it.`);
  throw Object.assign(error, { code: `INVALID_${name}` });
}

function proxySettings(): http.ProxyEnv {
  const HTTP_PROXY = proxyUrl('HTTP_PROXY');
  // Node takes a host's subdomains along only after a leading dot.
  const hosts = variable('NO_PROXY').match(/[^\s,]+/g) ?? [];
  const NO_PROXY = hosts.flatMap((host) => [host, `.${host}`]).join();
  return { HTTP_PROXY, HTTPS_PROXY: proxyUrl('HTTPS_PROXY') ?? HTTP_PROXY, NO_PROXY };
}

/** Node leaves the connection to a proxy open when the proxy refuses a tunnel, which would hold the process open. */
class SecureAgent extends https.Agent {
  override createConnection(
    ...[options, done]: Parameters<https.Agent['createConnection']>
  ): Duplex | null | undefined {
    return super.createConnection(options, (error, socket) => {
      if (error) socket?.destroy();
      done?.(error, socket);
    });
  }
}

const pools = new Map<string, http.Agent>();

/** The connections that all clients share, through the proxy that the environment names now. */
export function poolFor(secure: boolean): http.Agent {
  const proxyEnv = hasProxy() ? proxySettings() : undefined;
  const key = JSON.stringify([secure, proxyEnv]);
  return pools.getOrInsertComputed(key, () => new (secure ? SecureAgent : http.Agent)({ ...POOL, proxyEnv }));
}
