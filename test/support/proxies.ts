import { once } from 'node:events';
import http from 'node:http';
import https, { type ServerOptions } from 'node:https';
import net from 'node:net';
import type { Duplex } from 'node:stream';
import { LOOPBACK } from '../../hack/lib/ports.js';
import { listen } from './fake-server.js';

/** A proxy that notes the address it is asked for, and always connects to the one loopback port. */
export async function startProxy(
  scheme: 'http' | 'https' | 'socks5',
  targetPort: number,
  login: string,
  tls: ServerOptions = {},
) {
  const asked: string[] = [];
  const join = (client: Duplex, address: string, greeting: string | Buffer): void => {
    asked.push(address);
    client.write(greeting);
    const target = net.connect(targetPort, LOOPBACK);
    target.on('error', () => {}).once('close', () => client.destroy());
    client.on('error', () => {}).once('close', () => target.destroy());
    client.pipe(target).pipe(client);
  };

  const connectProxy = () =>
    (scheme === 'https' ? https.createServer(tls) : http.createServer()).on('connect', (request, client) => {
      const known = request.headers['proxy-authorization'] === `Basic ${Buffer.from(login).toString('base64')}`;
      if (known) join(client, request.url ?? '', 'HTTP/1.1 200 OK\r\n\r\n');
      else client.resume().end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    });

  // RFC 1928 and 1929, for a destination given by name. Each message waits for our answer, so each arrives alone.
  const socks = async (client: net.Socket): Promise<void> => {
    const next = async (): Promise<Buffer> => (await once(client, 'data'))[0];
    await next();
    client.write(Buffer.from([5, 2]));
    const auth = await next();
    const userEnd = 2 + auth.readUInt8(1);
    const given = `${auth.toString('utf8', 2, userEnd)}:${auth.toString('utf8', userEnd + 1)}`;
    if (given !== login) return void client.end(Buffer.from([1, 1]));
    client.write(Buffer.from([1, 0]));
    const request = await next();
    const address = `${request.toString('utf8', 5, request.length - 2)}:${request.readUInt16BE(request.length - 2)}`;
    join(client, address, Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
  };

  const server =
    scheme !== 'socks5' ? connectProxy() : net.createServer((client) => void socks(client).catch(() => {}));
  const { port } = await listen(server);
  return { asked, urlWith: (userInfo: string) => `${scheme}://${userInfo}@${LOOPBACK}:${port}` };
}
