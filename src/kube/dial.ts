import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import net, { type Socket } from 'node:net';
import tls, { createSecureContext, type SecureContext } from 'node:tls';
import type { SocksClient } from 'socks';
import { messageOf } from '../runtime/errors.js';
import { basic, type Credentials, type ServerAddress } from './endpoint.js';
import { ApiError } from './errors.js';

const keepAliveMs = 30_000;

/**
 * Opens a socket to the server: through its proxy if it has one, and with TLS unless its URL is `http:`.
 * Aborting the signal gives up the attempt, and has no effect afterwards.
 */
export async function dial(
  address: ServerAddress,
  secureContext: SecureContext,
  protocols: readonly string[],
  signal: AbortSignal,
): Promise<Socket> {
  const { server, proxy } = address;
  // Loaded before any socket is open, since the library would not notice one that closed in the meantime.
  const socks = proxy?.protocol === 'socks5:' ? (await import('socks')).SocksClient : undefined;
  const opened: Socket[] = [];
  const open = async <S extends Socket>(socket: S, event: string): Promise<S> => {
    opened.push(socket);
    // An error that nobody is waiting for must close the socket, not end the process.
    socket.on('error', () => socket.destroy()).setNoDelay(true);
    // No ping crosses the socket of an HTTP/1.1 watch, so nothing else keeps a NAT from forgetting it.
    socket.setKeepAlive(true, keepAliveMs);
    await once(socket, event, { signal });
    return socket;
  };
  const connect = (url: URL): Promise<Socket> =>
    url.protocol === 'https:'
      ? open(tls.connect({ ...hostAndPort(url), servername: sni(hostAndPort(url).host) }), 'secureConnect')
      : open(net.connect(hostAndPort(url)), 'connect');

  try {
    const tunnel = proxy && (await tunnelThrough(await connect(proxy), proxy, server, signal, socks));
    if (server.protocol === 'http:') return tunnel ?? (await connect(server));
    const name = address.serverName ?? hostAndPort(server).host;
    const secured = tls.connect({
      ...hostAndPort(server),
      socket: tunnel,
      secureContext,
      ALPNProtocols: [...protocols],
      servername: sni(name),
      rejectUnauthorized: !address.insecure,
      checkServerIdentity: (_, certificate) => tls.checkServerIdentity(name, certificate),
    });
    return await open(secured, 'secureConnect');
  } catch (error) {
    for (const socket of opened) socket.destroy();
    throw signal.aborted ? signal.reason : error;
  }
}

const defaultPorts: Readonly<Record<string, number>> = { 'https:': 443, 'http:': 80, 'socks5:': 1080 };

function hostAndPort(url: URL): { host: string; port: number } {
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: Number(url.port || defaultPorts[url.protocol]) };
}

function sni(host: string): string | undefined {
  return net.isIP(host) === 0 ? host : undefined;
}

async function tunnelThrough(
  socket: Socket,
  proxy: URL,
  server: URL,
  signal: AbortSignal,
  socks?: typeof SocksClient,
): Promise<Socket> {
  const user = decodeURIComponent(proxy.username);
  const password = decodeURIComponent(proxy.password);
  const giveUp = (): void => void socket.destroy();
  signal.addEventListener('abort', giveUp);
  try {
    if (socks !== undefined) {
      await socks.createConnection({
        command: 'connect',
        existing_socket: socket,
        destination: hostAndPort(server),
        proxy: { ...hostAndPort(proxy), type: 5, userId: user || undefined, password: password || undefined },
      });
    } else {
      const target = `${server.hostname}:${hostAndPort(server).port}`;
      const headers = { host: target, ...(user === '' ? {} : { 'proxy-authorization': basic(user, password) }) };
      const { statusCode } = await new Promise<IncomingMessage>((resolve, reject) => {
        request({ method: 'CONNECT', path: target, headers, createConnection: () => socket })
          .once('connect', resolve)
          .on('error', reject)
          .end();
      });
      if (statusCode !== 200) throw new Error(`the proxy ${proxy.host} answered HTTP ${statusCode}`);
    }
    return socket;
  } finally {
    signal.removeEventListener('abort', giveUp);
  }
}

/** Connections with the same certificates share one TLS context, for as long as any of them holds it. */
export class TlsContexts {
  readonly #contexts = new Map<string, WeakRef<SecureContext>>();
  readonly #collected = new FinalizationRegistry<string>((digest) => {
    if (this.#contexts.get(digest)?.deref() === undefined) this.#contexts.delete(digest);
  });

  for({ ca, cert, key }: Credentials): SecureContext {
    const digest = createHash('sha256').update(`${ca}\0${cert}\0${key}`).digest('base64');
    const shared = this.#contexts.get(digest)?.deref();
    if (shared !== undefined) return shared;
    try {
      const context = createSecureContext({ ca, cert, key });
      this.#contexts.set(digest, new WeakRef(context));
      this.#collected.register(context, digest);
      return context;
    } catch (error) {
      throw new ApiError('unauthorised', `the kubeconfig's certificate or key cannot be used: ${messageOf(error)}`);
    }
  }
}
