import { createHash } from 'node:crypto';
import { createSecureContext, type SecureContext } from 'node:tls';
import { messageOf } from '../runtime/errors.js';
import type { Credentials } from './endpoint.js';
import { ApiError } from './errors.js';

/** Connections with the same certificates share one TLS context, for as long as any of them holds it. */
export class TlsContexts {
  readonly #contexts = new Map<string, WeakRef<SecureContext>>();
  readonly #collected = new FinalizationRegistry<string>((digest) => {
    if (this.#contexts.get(digest)?.deref() === undefined) this.#contexts.delete(digest);
  });

  for({ ca, cert, key }: Credentials): SecureContext {
    const digest = createHash('sha256').update(`${ca}\0${cert}\0${key}`).digest('base64');
    const shared = this.#contexts.get(digest)?.deref();
    if (shared !== undefined) return shared;
    try {
      const context = createSecureContext({ ca, cert, key });
      this.#contexts.set(digest, new WeakRef(context));
      this.#collected.register(context, digest);
      return context;
    } catch (error) {
      throw new ApiError('unauthorised', `the kubeconfig's certificate or key cannot be used: ${messageOf(error)}`);
    }
  }
}
