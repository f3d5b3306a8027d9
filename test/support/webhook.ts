import { writeFileSync } from 'node:fs';
import type { ClientRequest, IncomingMessage } from 'node:http';
import { type RequestOptions, request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { type Certificate, createAuthority, issueServingCertificate } from '../../hack/lib/certificates.js';
import { tempFolder } from '../../hack/lib/owned.js';
import { LOOPBACK } from '../../hack/lib/ports.js';

export interface Serving extends Certificate {
  /** The authority's certificate. */
  readonly ca: string;
  /** Holds `tls.crt` and `tls.key`. */
  readonly folder: string;
}

export interface Exchange {
  /** Its body is the caller's to write and end. */
  readonly request: ClientRequest;
  readonly reply: Promise<{ code: number | undefined; body: string }>;
}

/** A certificate for the loopback address, from an authority of its own. */
export async function newServing(folder = tempFolder('tls')): Promise<Serving> {
  const authority = await createAuthority();
  const { cert, key } = await issueServingCertificate(authority, [LOOPBACK]);
  writeFileSync(join(folder, 'tls.crt'), cert);
  writeFileSync(join(folder, 'tls.key'), key);
  return { cert, key, folder, ca: authority.cert };
}

export function reviewOf(object: unknown): string {
  const admission = { uid: 'the-uid', operation: 'CREATE', object };
  return JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: admission });
}

/** Begins a request, on a new connection. */
export function begin({ headers, ...options }: RequestOptions): Exchange {
  const defaults = { host: LOOPBACK, path: '/validate-configmap?timeout=10s', method: 'POST', agent: false };
  const sent = request({
    ...defaults,
    ...options,
    headers: Object.assign({ 'content-type': 'application/json' }, headers),
  });
  const reply = new Promise<IncomingMessage>((resolve, reject) =>
    sent.on('response', resolve).on('error', reject),
  ).then(async (response) => ({ code: response.statusCode, body: await text(response) }));
  return { request: sent, reply };
}

export function send(options: RequestOptions, body = ''): Exchange['reply'] {
  const exchange = begin(options);
  exchange.request.end(body);
  return exchange.reply;
}
