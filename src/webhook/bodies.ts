import type { IncomingMessage } from 'node:http';
import type { Clock } from '../runtime/clock.js';
import { RequestError } from './review.js';

/** An update carries two objects, and the API server takes up to 3 MiB for one. */
export const maxBodyBytes = 7 * 2 ** 20;
const maxHeldBytes = 32 * 2 ** 20;
/** A body this small is let in however much the large ones hold. */
const smallBodyBytes = 256 * 1024;

/** Reads requests' bodies, with limits on the size and time of each, and on what large ones hold together. */
export class Bodies {
  readonly #clock: Clock;
  readonly #timeoutMs: number;
  #heldBytes = 0;

  constructor(clock: Clock, timeoutMs: number) {
    this.#clock = clock;
    this.#timeoutMs = timeoutMs;
  }

  /** The body counts as held until `use` has finished. */
  async with<T>(request: IncomingMessage, use: (body: string) => Promise<T>): Promise<T> {
    const bytes = Number(request.headers['content-length'] ?? maxBodyBytes);
    if (bytes > maxBodyBytes) throw tooLarge();
    const held = bytes > smallBodyBytes ? bytes : 0;
    if (this.#heldBytes + held > maxHeldBytes) throw new RequestError(503, 'too many large requests; try again');
    this.#heldBytes += held;
    try {
      return await use(await this.#read(request));
    } finally {
      this.#heldBytes -= held;
    }
  }

  #read(request: IncomingMessage): Promise<string> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let bytes = 0;
      const fail = (error: RequestError): void => {
        cancel();
        request.off('data', onData);
        chunks.length = 0;
        reject(error);
      };
      const onData = (chunk: Buffer): void => {
        bytes += chunk.length;
        if (bytes > maxBodyBytes) fail(tooLarge());
        else chunks.push(chunk);
      };
      const cancel = this.#clock.after(this.#timeoutMs, () =>
        fail(new RequestError(408, `the body did not arrive within ${this.#timeoutMs / 1000}s`)),
      );
      request.on('data', onData);
      request.on('error', () => fail(new RequestError(400, 'the body was cut off')));
      request.on('end', () => {
        cancel();
        resolve(Buffer.concat(chunks.splice(0)).toString());
      });
    });
  }
}

function tooLarge(): RequestError {
  return new RequestError(413, `the body is over the limit of ${maxBodyBytes / 2 ** 20} MiB`);
}
