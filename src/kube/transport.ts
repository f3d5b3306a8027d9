import type { Readable } from 'node:stream';
import { gunzipSync } from 'node:zlib';
import { codeOf } from '../runtime/errors.js';
import type { HeaderMap } from './endpoint.js';
import { ApiError } from './errors.js';

export interface WireRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: HeaderMap;
  readonly body?: string;
  /** Its reply is read whole, and so may come as gzip. */
  readonly mayCompress?: boolean;
  /** Asked again by a transport that had to wait before it could send. Gives the reason not to, if there is one. */
  readonly veto?: () => Error | undefined;
}

/** The request crossed with the end of its connection and had no effect, so it may be sent again. */
export class Unprocessed extends ApiError {
  constructor() {
    super('unreachable', 'the server turned the request away unread');
  }
}

export interface WireReply {
  readonly code: number;
  readonly retryAfter?: string;
  readonly body: Readable;
  /** No ping crosses its socket, so only its own bytes show that it is alive. */
  readonly isUnpinged?: boolean;
  /** Once the body has closed: whether the server ended it, as opposed to its being cut. */
  isWhole(): boolean;
}

/** One way of carrying requests to a server. Once closed it stays closed. */
export interface Transport {
  /** Resolves with the reply's head. Aborting the signal ends the exchange at any stage. */
  send(request: WireRequest, signal: AbortSignal): Promise<WireReply>;
  /** Calls back if the server shows a sign of life. */
  ping(onAnswer: () => void): void;
  close(cause: Error): void;
}

export interface TransportEvents {
  /** It takes no new requests, though those under way may finish. */
  onDraining(): void;
  onClosed(): void;
}

/** A gateway may serve the API below a path of its own. */
export function pathPrefixOf(server: URL): string {
  return server.pathname.replace(/\/+(?=\/|$)/g, '');
}

const newline = 0x0a;
/** A chunk costs far more than a byte to hold, so a reply that drips in is joined up as it comes. */
const maxLooseChunks = 1024;

/** Reads a whole reply as text. The limit applies both before and after it is inflated. */
export async function readText(reply: WireReply, maxBytes: number): Promise<string> {
  const pending = new Pending(maxBytes);
  await consume(reply, (chunk) => pending.push(chunk));
  const bytes = pending.take();
  // No text starts as gzip does, and a gateway may drop the header that would say so.
  return (bytes[0] === 0x1f && bytes[1] === 0x8b ? inflate(bytes, maxBytes) : bytes).toString();
}

function inflate(bytes: Buffer, maxBytes: number): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: maxBytes, chunkSize: 256 * 1024 });
  } catch (error) {
    if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(maxBytes);
    throw new ApiError('server', 'the reply is damaged gzip');
  }
}

function tooLarge(maxBytes: number): ApiError {
  return new ApiError('too-large', `a reply is larger than the limit of ${maxBytes / 2 ** 20} MiB`);
}

/** Hands over each complete line of a reply, until the server ends it. The limit applies to one line. */
export async function readLines(reply: WireReply, maxBytes: number, onLine: (line: string) => void): Promise<void> {
  const pending = new Pending(maxBytes);
  await consume(reply, (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(newline); end !== -1; end = chunk.indexOf(newline, start)) {
      pending.push(chunk.subarray(start, end));
      start = end + 1;
      onLine(pending.take().toString());
    }
    if (start < chunk.length) pending.push(chunk.subarray(start));
  });
  if (!pending.isEmpty) throw new Error('the reply ended in the middle of a line');
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's message would quote the reply, which may be a Secret.
    throw new ApiError('server', 'the reply is not JSON; is this a Kubernetes API server?');
  }
}

function consume(reply: WireReply, onChunk: (chunk: Buffer) => void): Promise<void> {
  const { body } = reply;
  return new Promise((resolve, reject) => {
    const finish = (): void => (reply.isWhole() ? resolve() : reject(new Error('the connection was cut')));
    if (body.destroyed) return reject(body.errored ?? new Error('the connection was cut'));
    body.on('error', reject).once('close', finish);
    body.on('data', (chunk: Buffer) => {
      try {
        if (!body.destroyed) onChunk(chunk);
      } catch (error) {
        reject(error);
        body.destroy();
      }
    });
  });
}

class Pending {
  readonly #maxBytes: number;
  #chunks: Buffer[] = [];
  #joined = 0;
  #bytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  get isEmpty(): boolean {
    return this.#bytes === 0;
  }

  push(chunk: Buffer): void {
    this.#bytes += chunk.length;
    if (this.#bytes > this.#maxBytes) throw tooLarge(this.#maxBytes);
    this.#chunks.push(chunk);
    if (this.#chunks.length - this.#joined >= maxLooseChunks) {
      this.#joined = this.#chunks.push(Buffer.concat(this.#chunks.splice(this.#joined)));
    }
  }

  take(): Buffer {
    const whole = this.#chunks.length === 1 ? this.#chunks[0] : Buffer.concat(this.#chunks);
    this.#chunks = [];
    this.#joined = 0;
    this.#bytes = 0;
    return whole ?? Buffer.alloc(0);
  }
}
