/** How the bytes of a reply become text, within a limit. */
import { gunzipSync } from 'node:zlib';
import { codeOf } from '../runtime/errors.js';
import { ApiError } from './errors.js';

/** Either method ends the exchange if it throws. */
export interface BodyReader<T> {
  push(chunk: Buffer): void;
  /** The server has ended the reply in good order. */
  end(): T;
}

/** The limit on one reply or one watch event. etcd stores no object above 1.5 MiB, and lists are paged to fit. */
export const maxReplyBytes = 16 * 2 ** 20;

const newline = 0x0a;
/** A chunk costs far more than a byte to hold, so a reply that drips in is joined up as it comes. */
const maxLooseChunks = 1024;

/** Reads a whole reply. The limit applies both before and after it is inflated. */
export class TextReader implements BodyReader<string> {
  readonly #maxBytes: number;
  readonly #pending: PendingBytes;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
    this.#pending = new PendingBytes(maxBytes);
  }

  push(chunk: Buffer): void {
    this.#pending.push(chunk);
  }

  end(): string {
    const bytes = this.#pending.take();
    // No text starts as gzip does, and a gateway may drop the header that would say so.
    return (bytes[0] === 0x1f && bytes[1] === 0x8b ? inflate(bytes, this.#maxBytes) : bytes).toString();
  }
}

/** Hands over each complete line of a reply. The limit applies to one line. */
export class LineReader implements BodyReader<void> {
  readonly #pending: PendingBytes;
  readonly #onLine: (line: string) => void;

  constructor(maxBytes: number, onLine: (line: string) => void) {
    this.#pending = new PendingBytes(maxBytes);
    this.#onLine = onLine;
  }

  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(newline); end !== -1; end = chunk.indexOf(newline, start)) {
      this.#pending.push(chunk.subarray(start, end));
      start = end + 1;
      this.#onLine(this.#pending.take().toString());
    }
    if (start < chunk.length) this.#pending.push(chunk.subarray(start));
  }

  end(): void {
    if (!this.#pending.isEmpty) throw new Error('the reply ended in the middle of a line');
  }
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's message would quote the reply, which may be a Secret.
    throw new ApiError('server', 'the reply is not JSON; is this a Kubernetes API server?');
  }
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

class PendingBytes {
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
