import type { Readable } from 'node:stream';
import { ApiError } from './errors.js';

export interface WireRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string;
  /** Asked again by a transport that had to wait before it could send. Gives the reason not to, if there is one. */
  readonly veto?: () => Error | undefined;
}

/** The request crossed with the end of its connection and had no effect, so it may be sent again. */
export class Unprocessed extends ApiError {
  constructor() {
    super('unreachable', 'the server turned the request away unread');
  }
}

/** We closed a connection that the server had asked us to leave. Nothing was lost, so a watch may resume. */
export class Retired extends ApiError {
  constructor() {
    super('unreachable', 'the server asked for a new connection');
  }
}

export interface Reply {
  readonly code: number;
  readonly retryAfter?: string;
  readonly body: Readable;
  /** Once the body has closed: whether the server ended it, as opposed to its being cut. */
  isWhole(): boolean;
}

/** One way of carrying requests to a server. Once closed it stays closed. */
export interface Transport {
  /** Resolves with the reply's head. Aborting the signal ends the exchange at any stage. */
  send(request: WireRequest, signal: AbortSignal): Promise<Reply>;
  /** Calls back if the server shows a sign of life. */
  ping(onAnswer: () => void): void;
  close(cause: Error): void;
}

export interface TransportEvents {
  /** It takes no new requests, though those under way may finish. */
  onDraining(): void;
  onClosed(): void;
}
