import { osConfigKey, osConfigNamespace, secretChecksumAnnotation } from '../../api/os-config.js';
import { type Collection, configMapSchema, parseReply, type Versioned, versionOf } from '../../kube/resource.js';
import { decodeText } from '../../text/encoding.js';
import { type Reading, sha256 } from './model.js';

export interface ConfigSecret extends Versioned {
  /** The config's text, if its checksum holds. */
  readonly text: Reading<string>;
  /** Empty if it does not. */
  readonly checksum: string;
}

export function secretNamed(name: string): Collection<ConfigSecret> {
  const decode = (raw: unknown): ConfigSecret => {
    const { metadata, data } = parseReply(configMapSchema, raw);
    const checksum = metadata.annotations[secretChecksumAnnotation];
    const text = verified(data[osConfigKey], checksum);
    return { ...versionOf(metadata), text, checksum: text.state === 'read' ? (checksum ?? '').toLowerCase() : '' };
  };
  return {
    resource: { apiVersion: 'v1', plural: 'secrets', decode },
    namespace: osConfigNamespace,
    fieldSelector: `metadata.name=${name}`,
  };
}

export function verified(base64: string | undefined, checksum: string | undefined): Reading<string> {
  const invalid = (cause: string): Reading<string> => ({ state: 'invalid', causes: [cause] });
  if (base64 === undefined) return invalid(`it has no key ${osConfigKey}`);
  const bytes = Buffer.from(base64, 'base64');
  if (checksum?.toLowerCase() !== sha256(bytes)) {
    const fault = checksum === undefined ? 'is missing' : 'does not match';
    return invalid(`its annotation ${secretChecksumAnnotation} ${fault}; it must be the SHA-256 of ${osConfigKey}`);
  }
  const decoded = decodeText(bytes);
  if (decoded.state === 'read') return { state: 'read', value: decoded.text };
  return { state: 'invalid', causes: decoded.findings.map(({ message }) => `${osConfigKey}: ${message}`) };
}
