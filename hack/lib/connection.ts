import { once } from 'node:events';
import { type ClientHttp2Session, type ClientHttp2Stream, connect } from 'node:http2';
import { text } from 'node:stream/consumers';

const REQUEST_TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  readonly statusCode: number;

  constructor(statusCode: number, message: string) {
    super(message);
    this.statusCode = statusCode;
  }
}

export function hasStatus(error: unknown, statusCode: number): boolean {
  return error instanceof ApiError && error.statusCode === statusCode;
}

export interface RequestOptions {
  /** Sent as JSON. */
  readonly body?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
  readonly timeoutMs?: number;
}

export interface ConnectionOptions {
  readonly url: string;
  readonly ca: string;
  readonly servername?: string;
  readonly token?: string;
  readonly cert?: string;
  readonly key?: string;
}

/** One kept HTTP/2 connection, made again when it is found closed. It repeats no request that the server has read, and keeps no process alive. */
export class Connection {
  readonly #options: ConnectionOptions;
  #session: ClientHttp2Session | undefined;

  constructor(options: ConnectionOptions) {
    this.#options = options;
  }

  /** Gives the parsed JSON of a 2xx answer, or its text if it is not JSON. Any other answer is an ApiError. */
  request(method: string, path: string, options: RequestOptions = {}): Promise<any> {
    const timeoutMs = options.timeoutMs ?? REQUEST_TIMEOUT_MS;
    return againIfUnread(async () => {
      const stream = this.#send(method, path, options);
      const timer = setTimeout(
        () => stream.destroy(new Error(`${method} ${path}: no answer within ${timeoutMs} ms`)),
        timeoutMs,
      );
      try {
        const { isJson } = await accepted(stream, `${method} ${path}`);
        const body = await text(stream);
        return isJson ? JSON.parse(body) : body;
      } finally {
        clearTimeout(timer);
      }
    });
  }

  /** Gives the body of a long-running GET, once the server has accepted it. */
  stream(path: string): Promise<ClientHttp2Stream> {
    return againIfUnread(async () => {
      const stream = this.#send('GET', path, {});
      await accepted(stream, `GET ${path}`);
      return stream;
    });
  }

  close(): void {
    this.#session?.destroy();
  }

  #send(method: string, path: string, { body, headers }: RequestOptions): ClientHttp2Stream {
    const { url, token, ...tls } = this.#options;
    if (this.#session === undefined || this.#session.closed || this.#session.destroyed) {
      // A session's error also reaches each of its streams, where it is reported.
      this.#session = connect(url, { ...tls, maxSessionMemory: 256 }).on('error', () => {});
      this.#session.unref();
    }
    const stream = this.#session.request(
      {
        ':method': method,
        ':path': path,
        'content-type': 'application/json',
        'user-agent': 'test-admin',
        ...(token !== undefined && { authorization: `Bearer ${token}` }),
        ...headers,
      },
      { endStream: body === undefined },
    );
    if (body !== undefined) stream.end(toJson(body));
    return stream;
  }
}

/** The server ends an idle connection, and refuses a request that has crossed its word of that. */
function againIfUnread<T>(attempt: () => Promise<T>): Promise<T> {
  return attempt().catch((error: unknown) => {
    if (error instanceof Error && error.message.includes('NGHTTP2_REFUSED_STREAM')) return attempt();
    throw error;
  });
}

async function accepted(stream: ClientHttp2Stream, request: string): Promise<{ isJson: boolean }> {
  // A stream that is cut closes without an error.
  const [headers] = await Promise.race([once(stream, 'response'), once(stream, 'close')]);
  if (headers === undefined) throw new Error(`${request}: the connection closed before an answer`);

  const statusCode = Number(headers[':status']);
  const isJson = String(headers['content-type']).startsWith('application/json');
  if (statusCode < 300) return { isJson };
  const body = await text(stream);
  throw new ApiError(statusCode, `${request}: ${statusCode} ${isJson ? JSON.parse(body).message : body}`);
}

// The server reads an apply body as YAML, which refuses or rewrites these characters unless they are escaped.
function toJson(body: unknown): string {
  return JSON.stringify(body).replace(
    /[\u007f-\u009f\u2028\u2029\ufffe\uffff]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
