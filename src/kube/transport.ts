import type { Readable } from 'node:stream';

export interface WireRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string;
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
