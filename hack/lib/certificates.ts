// oxlint-disable-next-line import/no-unassigned-import -- @peculiar/x509 refuses to load without it
import 'reflect-metadata';
import { createPrivateKey, KeyObject, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { noteCredential } from './credentials.js';

/** Both in PEM. */
export interface Certificate {
  readonly cert: string;
  readonly key: string;
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 24 * 60 * 60_000;

export async function createAuthority(): Promise<Certificate> {
  const keys = await generateKeys();
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    name: 'CN=tunebridge test authority',
    keys,
    signingAlgorithm: ALGORITHM,
    ...validity(),
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
  return toPem(cert, keys);
}

/** `hosts` are DNS names and IP addresses. */
export function issueServingCertificate(authority: Certificate, hosts: readonly string[]): Promise<Certificate> {
  const names = hosts.map((value): x509.JsonGeneralName => ({ type: isIP(value) ? 'ip' : 'dns', value }));
  return issue(
    authority,
    [{ CN: ['tunebridge test server'] }],
    [
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(names),
    ],
  );
}

export function issueIntermediate(authority: Certificate): Promise<Certificate> {
  const extensions = [new x509.BasicConstraintsExtension(true, undefined, true)];
  return issue(authority, [{ CN: ['tunebridge test intermediate'] }], extensions, x509.KeyUsageFlags.keyCertSign);
}

export function issueClientCertificate(
  authority: Certificate,
  user: string,
  groups: readonly string[],
): Promise<Certificate> {
  const subject = [...groups.map((group) => ({ O: [group] })), { CN: [user] }];
  return issue(authority, subject, [new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth])]);
}

async function issue(
  authority: Certificate,
  subject: x509.JsonName,
  extensions: x509.Extension[],
  usage = x509.KeyUsageFlags.digitalSignature,
): Promise<Certificate> {
  const keys = await generateKeys();
  const authorityKey = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
  const cert = await x509.X509CertificateGenerator.create({
    subject,
    issuer: new x509.X509Certificate(authority.cert).subjectName,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey('pkcs8', authorityKey, ALGORITHM, false, ['sign']),
    signingAlgorithm: ALGORITHM,
    ...validity(),
    extensions: [new x509.KeyUsagesExtension(usage, true), ...extensions],
  });
  return toPem(cert, keys);
}

function generateKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
}

function validity(): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(Date.now() - DAY_MS), notAfter: new Date(Date.now() + 365 * DAY_MS) };
}

function toPem(cert: x509.X509Certificate, keys: webcrypto.CryptoKeyPair): Certificate {
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  noteCredential(key);
  return { cert: `${cert.toString('pem')}\n`, key };
}
