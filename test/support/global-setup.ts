import type { TestProject } from 'vitest/node';
import { startApiServer } from '../../hack/lib/api-server.js';
import { mustRun } from '../../hack/lib/child.js';
import { installCrds } from '../../hack/lib/crds.js';
import type { EndpointDetails } from '../../hack/lib/endpoint.js';
import { startEtcd } from '../../hack/lib/etcd.js';
import { REPO_ROOT } from '../../hack/lib/tunebridge.js';

declare module 'vitest' {
  interface ProvidedContext {
    etcdUrl: string;
    management: EndpointDetails;
    hosted: EndpointDetails;
    withNodes: EndpointDetails;
  }
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  if (!process.env.TUNEBRIDGE_SKIP_BUILD) await mustRun('npm', ['run', 'build'], { cwd: REPO_ROOT });

  const etcd = await startEtcd();
  const [management, hosted, withNodes] = await Promise.all([
    startApiServer(etcd),
    startApiServer(etcd),
    startApiServer(etcd),
  ]);
  await Promise.all([installCrds(hosted), installCrds(withNodes)]);

  project.provide('etcdUrl', etcd.url);
  project.provide('management', management.details);
  project.provide('hosted', hosted.details);
  project.provide('withNodes', withNodes.details);

  return async () => {
    await Promise.all([management.stop(), hosted.stop(), withNodes.stop()]);
    await etcd.stop();
  };
}
