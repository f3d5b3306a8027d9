import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import { osConfigKey, osConfigNamespace, secretChecksumAnnotation } from '../../api/os-config.js';
import { type Collection, metadataSchema, parseReply, stringMap, type Versioned } from '../../kube/resource.js';
import { type Reading, sha256 } from './model.js';

export interface ConfigSecret extends Versioned {
  /** The config's text, if its checksum holds. */
  readonly text: Reading<string>;
}

const secretSchema = z.object({ metadata: metadataSchema, data: stringMap });

export function secretNamed(name: string): Collection<ConfigSecret> {
  const decode = (raw: unknown): ConfigSecret => {
    const { metadata, data } = parseReply(secretSchema, raw);
    const { namespace, uid, resourceVersion, annotations } = metadata;
    const text = verified(data[osConfigKey], annotations[secretChecksumAnnotation]);
    return { namespace, name, uid, resourceVersion, text };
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
  return isUtf8(bytes) ? { state: 'read', value: bytes.toString() } : invalid(`${osConfigKey} is not UTF-8`);
}
