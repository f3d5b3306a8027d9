import type { Socket } from 'node:net';

/** 256 kbit/s. The kernel and gateways buffer an upload, so its progress cannot be seen and has to be assumed. */
const uploadBytesPerSecond = 32 * 1024;
const largeBytes = 64 * 1024;
/** Uploads share the link evenly, so on a slow one too many at once would all run out of time. */
const maxUnansweredBytes = 4 * 2 ** 20;

/** What crosses the sockets to one server, by which a slow link is told from a dead one. */
export class Traffic {
  readonly #sockets = new Set<Socket>();
  /** Uploads that wait for another to be answered. */
  readonly #waiting: (() => void)[] = [];
  #closedBytes = 0;
  #unansweredBytes = 0;

  get receivedBytes(): number {
    let bytes = this.#closedBytes;
    for (const socket of this.#sockets) bytes += socket.bytesRead;
    return bytes;
  }

  /** How long the uploads under way may take, and so hold up whatever follows them. */
  get uploadMs(): number {
    return Math.floor(this.#unansweredBytes / uploadBytesPerSecond) * 1000;
  }

  count(socket: Socket): void {
    this.#sockets.add(socket);
    socket.once('close', () => {
      this.#sockets.delete(socket);
      this.#closedBytes += socket.bytesRead;
    });
  }

  /** Calls `send` at once, unless the body is large and must wait for others to be answered. */
  async upload<T>(bytes: number, send: () => Promise<T>): Promise<T> {
    const mustWait = (): boolean => bytes > largeBytes && this.#unansweredBytes > maxUnansweredBytes;
    while (mustWait()) await new Promise<void>((wake) => this.#waiting.push(wake));
    this.#unansweredBytes += bytes;
    try {
      return await send();
    } finally {
      this.#unansweredBytes -= bytes;
      for (const wake of this.#waiting.splice(0)) wake();
    }
  }
}
