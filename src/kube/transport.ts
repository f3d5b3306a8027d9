import type { Readable } from 'node:stream';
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

/** What carries one request, such as a stream. */
export interface Carrier {
  /** Ends it at any stage. */
  cancel(): void;
}

/** A request as those who carry it see its sender. */
export interface Attempt {
  /** Why the sender has given up, once it has. */
  readonly failure: Error | undefined;
  carryBy(carrier: Carrier): void;
}

/** One way of carrying requests to a server. Once closed it stays closed. */
export interface Transport {
  /** Resolves with the reply's head. */
  send(request: WireRequest, attempt: Attempt): Promise<WireReply>;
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
