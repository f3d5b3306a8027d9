import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { LOOPBACK, onFreePort } from './ports.js';

/** One client's connection and its counterpart. While frozen, data and closes are held back in order. */
class Link {
  readonly #sockets: readonly Socket[];
  #held: (() => void)[] | undefined;

  constructor(client: Socket, targetPort: number) {
    const server = connect({ port: targetPort, host: LOOPBACK, noDelay: true });
    this.#sockets = [client, server];
    this.#forward(client, server);
    this.#forward(server, client);
  }

  freeze(): void {
    this.#held ??= [];
  }

  thaw(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const action of held) action();
  }

  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  reset(): void {
    for (const socket of this.#sockets) if (!socket.destroyed) socket.resetAndDestroy();
  }

  #forward(from: Socket, to: Socket): void {
    const pass = (action: () => void) => (this.#held ? this.#held.push(action) : action());
    from.on('data', (chunk) => pass(() => to.write(chunk)));
    from.on('close', () => pass(() => to.destroySoon()));
    // A close follows every error, and is passed on.
    from.on('error', () => {});
  }
}

/** A TCP relay in front of a loopback server, for breaking the network without touching the server. */
export class Relay {
  readonly port: number;
  /** For `kubeconfig({ server })`. TLS passes through, so the server's own certificate is the one to trust. */
  readonly url: string;
  readonly #targetPort: number;
  readonly #listener = createServer({ noDelay: true }, (client) => this.#accept(client));
  readonly #links = new Set<Link>();
  #hanging = false;
  #accepted = 0;
  #open = 0;

  constructor(port: number, targetPort: number) {
    this.port = port;
    this.url = `https://${LOOPBACK}:${port}`;
    this.#targetPort = targetPort;
  }

  /** Connections accepted since the start. */
  get accepted(): number {
    return this.#accepted;
  }

  /** Connections that clients hold now. */
  get open(): number {
    return this.#open;
  }

  /** Closes every connection. New ones are treated as before. */
  cut(): void {
    for (const link of this.#links) link.cut();
    this.#links.clear();
  }

  /** As `cut`, with RST in place of FIN. */
  reset(): void {
    for (const link of this.#links) link.reset();
    this.#links.clear();
  }

  /** Closes every connection and stops listening. Until `resume`, the relay holds no resources. */
  refuse(): void {
    this.#listener.close();
    this.cut();
  }

  /** Silences the present connections, as a NAT that forgot them does. New ones work. */
  freeze(): void {
    for (const link of this.#links) link.freeze();
  }

  /** Silences the present connections; new ones are accepted and never answered. */
  async hang(): Promise<void> {
    this.#hanging = true;
    this.freeze();
    await this.#listen();
  }

  /** Back to normal, delivering whatever was held. */
  async resume(): Promise<void> {
    this.#hanging = false;
    for (const link of this.#links) link.thaw();
    await this.#listen();
  }

  stop(): void {
    this.refuse();
  }

  async #listen(): Promise<void> {
    if (!this.#listener.listening) await once(this.#listener.listen(this.port, LOOPBACK), 'listening');
  }

  #accept(client: Socket): void {
    const link = new Link(client, this.#targetPort);
    if (this.#hanging) link.freeze();
    this.#links.add(link);
    this.#accepted++;
    this.#open++;
    client.once('close', () => this.#open--);
  }
}

export function startRelay(target: { readonly port: number }): Promise<Relay> {
  return onFreePort(async (port) => {
    const relay = new Relay(port, target.port);
    await relay.resume();
    return relay;
  });
}
