import { UsageError } from '../runtime/errors.js';

/** Where an API server is, and how it is reached. */
export interface ServerAddress {
  readonly server: URL;
  readonly proxy?: URL;
  readonly serverName?: string;
  readonly insecure: boolean;
  /** Whether to ask for gzip. */
  readonly compression: boolean;
}

export type HeaderMap = Readonly<Record<string, string | string[]>>;

export interface Credentials {
  /** The server that they are for. It travels with them, so that one server's token is never sent to another. */
  readonly address: ServerAddress;
  readonly headers: HeaderMap & { readonly authorization?: string };
  /** PEM. The CA is here too, because a file that holds one can be replaced like any other. */
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
  /** When they run out, where that is known. */
  readonly expiresAt?: Date;
}

/** An API server, and how to prove who we are. */
export interface Endpoint extends ServerAddress {
  /** Called again from time to time, and with `refused` after a 401, when nothing cached may be returned. */
  readonly credentials: (refused: boolean, signal?: AbortSignal) => Promise<Credentials>;
}

/** A kubeconfig that cannot be used. The message names a field and never quotes its value. */
export class KubeconfigError extends UsageError {}

export function parseServerUrl(text: string, field = 'server'): URL {
  const url = parseUrl(text.includes('://') ? text : `https://${text}`, field, ['https:', 'http:']);
  if (url.username !== '' || url.password !== '') {
    throw new KubeconfigError(`"${field}" holds a user name or password; move it to the user entry`);
  }
  return url;
}

export function parseProxyUrl(text: string, field = 'proxy-url'): URL {
  return parseUrl(text, field, ['http:', 'https:', 'socks5:']);
}

function parseUrl(text: string, field: string, protocols: readonly string[]): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url === undefined || !protocols.includes(url.protocol)) {
    throw new KubeconfigError(`"${field}" must be a URL that starts with ${protocols.join('// or ')}//`);
  }
  return url;
}

const defaultPorts: Readonly<Record<string, number>> = { 'https:': 443, 'http:': 80, 'socks5:': 1080 };

export function hostAndPort(url: URL): { host: string; port: number } {
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: Number(url.port || defaultPorts[url.protocol]) };
}

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

export function bearer(token: string): string {
  const trimmed = token.trim();
  if (!/^[\x20-\x7e]+$/.test(trimmed)) {
    throw new KubeconfigError('the token is empty, or holds a character that HTTP cannot carry; replace it');
  }
  return `Bearer ${trimmed}`;
}

export function basic(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}
