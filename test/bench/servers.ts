import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ApiServer, startApiServer } from '../../hack/lib/api-server.js';
import { installCrds } from '../../hack/lib/crds.js';
import type { ApiEndpoint } from '../../hack/lib/endpoint.js';
import { startEtcd } from '../../hack/lib/etcd.js';
import { tempFolder } from '../../hack/lib/owned.js';
import type { Identities } from './identities.js';
import { SimulatedServer } from './simulated/server.js';

/** A management server, and a hosted one that plays a cluster for each identity. */
export interface Servers<Server extends ApiEndpoint> {
  readonly management: Server;
  readonly hosted: Server;
  stop(): Promise<unknown>;
}

export async function realServers({ clientCa, clusters }: Identities): Promise<Servers<ApiServer>> {
  const [etcd, folder] = [await startEtcd(), tempFolder('identities')];
  const flags = clusters.map(({ serverName, serving }) => {
    const both = join(folder, `${serverName}.pem`);
    writeFileSync(both, serving.cert + serving.key, { mode: 0o600 });
    return `--tls-sni-cert-key=${both},${both}`;
  });
  const [management, hosted] = await Promise.all([startApiServer(etcd), startApiServer(etcd, { clientCa, flags })]);
  await installCrds(hosted);
  // A server delays every create of a resource whose CRD is less than five seconds old.
  await sleep(5000);
  return { management, hosted, stop: () => Promise.all([management.stop(), hosted.stop()]).then(() => etcd.stop()) };
}

export async function simulatedServers(identities: Identities): Promise<Servers<SimulatedServer>> {
  const [management, hosted] = await Promise.all([
    SimulatedServer.start({ ...identities, clusters: [] }),
    SimulatedServer.start(identities),
  ]);
  return { management, hosted, stop: () => Promise.all([management.stop(), hosted.stop()]) };
}
