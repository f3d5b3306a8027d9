import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cacheRoot, fillOnce } from '../../hack/lib/cache.js';
import {
  type Certificate,
  createAuthority,
  issueClientCertificate,
  issueServingCertificate,
} from '../../hack/lib/certificates.js';
import { CONTROLLER_USER } from '../../hack/lib/endpoint.js';

/** What makes one server pass for a cluster of its own. It picks the serving certificate by the name that is asked for. */
export interface ClusterIdentity {
  readonly serverName: string;
  /** The certificate of the authority that signed `serving`, and nothing else. */
  readonly ca: string;
  readonly serving: Certificate;
  readonly client: Certificate;
}

export interface Identities {
  /** It signs every client's certificate. A server names its clients' authorities in the handshake, so it cannot have thousands. */
  readonly clientCa: string;
  readonly clusters: readonly ClusterIdentity[];
}

const BATCH = 500;

/** They take minutes to make, so they are cached. */
export async function getIdentities(count: number): Promise<Identities> {
  const authority = await cached('clients', createAuthority);
  const clusters: ClusterIdentity[] = [];
  for (let from = 0; from < count; from += BATCH) {
    const make = () => Promise.all(Array.from({ length: BATCH }, (_, index) => newIdentity(from + index, authority)));
    clusters.push(...(await cached(`from-${from}`, make)));
  }
  return { clientCa: authority.cert, clusters: clusters.slice(0, count) };
}

async function newIdentity(index: number, clientAuthority: Certificate): Promise<ClusterIdentity> {
  const [serverName, authority] = [`api.c${index}.test`, await createAuthority()];
  return {
    serverName,
    ca: authority.cert,
    serving: await issueServingCertificate(authority, [serverName]),
    client: await issueClientCertificate(clientAuthority, CONTROLLER_USER, ['system:masters']),
  };
}

async function cached<T>(name: string, make: () => Promise<T>): Promise<T> {
  // A certificate lasts for 365 days.
  const period = Math.floor(Date.now() / (300 * 24 * 60 * 60_000));
  const folder = join(cacheRoot(process.env), `bench-identities-${period}`, name);
  await fillOnce(folder, async () => {
    mkdirSync(folder);
    writeFileSync(join(folder, 'made.json'), JSON.stringify(await make()), { mode: 0o600 });
  });
  return JSON.parse(readFileSync(join(folder, 'made.json'), 'utf8'));
}
