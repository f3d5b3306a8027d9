import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import net, { type Socket } from 'node:net';
import tls, { type ConnectionOptions, type PeerCertificate, type SecureContext } from 'node:tls';
import type { SocksClient } from 'socks';
import { http } from '../runtime/node-http.js';
import { basic, hostAndPort, type ServerAddress } from './endpoint.js';

const keepAliveMs = 30_000;

export interface DialTarget {
  readonly address: ServerAddress;
  /** With the kubeconfig's certificates. */
  readonly secureContext: SecureContext;
  /** With the machine's authorities. */
  readonly machineContext: () => SecureContext;
}

/**
 * Opens a socket to the server: through its proxy if it has one, and with TLS unless its URL is `http:`.
 * Aborting the signal gives up the attempt, and has no effect afterwards.
 */
export async function dial(
  { address, secureContext, machineContext }: DialTarget,
  protocols: readonly string[],
  signal: AbortSignal,
): Promise<Socket> {
  const { server, proxy } = address;
  // Loaded before any socket is open, since the library would not notice one that closed in the meantime.
  const socks = proxy?.protocol === 'socks5:' ? (await import('socks')).SocksClient : undefined;
  const opened: Socket[] = [];
  const open = async <S extends Socket>(socket: S, event: string): Promise<S> => {
    opened.push(socket);
    socket.on('error', closeOnError).setNoDelay(true);
    // No ping crosses the socket of an HTTP/1.1 watch, so nothing else keeps a NAT from forgetting it.
    socket.setKeepAlive(true, keepAliveMs);
    await once(socket, event, { signal });
    return socket;
  };
  const connect = (url: URL): Promise<Socket> => open(net.connect(hostAndPort(url)), 'connect');
  const secure = (url: URL, name: string, options: ConnectionOptions): Promise<Socket> => {
    const checkServerIdentity = identityCheck(name);
    const socket = tls.connect({ ...hostAndPort(url), servername: sni(name), checkServerIdentity, ...options });
    return open(socket, 'secureConnect');
  };
  const own = { secureContext, rejectUnauthorized: !address.insecure };
  /** kubectl meets a proxy with all the cluster's TLS settings. One that has its own name or authority will do too. */
  const secureProxy = (url: URL): Promise<Socket> => {
    const { host } = hostAndPort(url);
    const name = address.serverName ?? host;
    return secure(url, name, { ...own, checkServerIdentity: identityCheck(name, host) }).catch((error: unknown) => {
      if (signal.aborted || (error instanceof Error && 'syscall' in error)) throw error;
      return secure(url, host, { secureContext: machineContext() }).catch(() => Promise.reject(error));
    });
  };

  try {
    const toProxy = proxy && (await (proxy.protocol === 'https:' ? secureProxy(proxy) : connect(proxy)));
    const tunnel = toProxy && (await tunnelThrough(toProxy, proxy, server, signal, socks));
    if (server.protocol === 'http:') return tunnel ?? (await connect(server));
    const name = address.serverName ?? hostAndPort(server).host;
    return await secure(server, name, { ...own, socket: tunnel, ALPNProtocols: [...protocols] });
  } catch (error) {
    for (const socket of opened) socket.destroy();
    throw signal.aborted ? signal.reason : error;
  }
}

/** An error that nobody is waiting for must close the socket, not end the process. */
function closeOnError(this: Socket): void {
  this.destroy();
}

/** Either name will do. The socket keeps this function, so it is made where it holds on to nothing of the dialling. */
function identityCheck(name: string, other = name): ConnectionOptions['checkServerIdentity'] {
  return (_, peer) => checkIdentity(name, peer) && checkIdentity(other, peer);
}

/** Go's servers hang up on a name that ends in a dot. */
function sni(host: string): string | undefined {
  return net.isIP(host) === 0 ? host.replace(/\.$/, '') : undefined;
}

/** Node's own check fails for an IPv6 address in some releases. */
function checkIdentity(name: string, certificate: PeerCertificate): Error | undefined {
  if (net.isIPv6(name) && new X509Certificate(certificate.raw).checkIP(name) !== undefined) return undefined;
  return tls.checkServerIdentity(name, certificate);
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
        http
          .request({ method: 'CONNECT', path: target, headers, createConnection: () => socket })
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
