// The limit for a start. It reads the Secrets and the sources, and in each cluster it lists, watches, and creates the
// source's Tuned under a name of its own, unless that exists. Then it prints "done", and stays.
// With --reports it also makes the requests by which the controller keeps to one writer, and tells how a cluster stands.
import { parse } from 'yaml';
import { done, eachCluster, listAll, listAndWatch, management } from './bare-api.mjs';

const reports = process.argv.includes('--reports');
const name = reports ? 'reporting' : 'bare';

const [secrets, sources] = await Promise.all([
  listAll('secrets', 'tunebridge.dev/kubeconfig'),
  listAll('configmaps', 'hypershift.openshift.io/tuned-config'),
]);
const texts = new Map(sources.map(({ metadata, data }) => [metadata.namespace, data.tuning]));

if (reports) await listAndWatch(management, '/api/v1/configmaps?labelSelector=reporting');

await eachCluster(secrets, async (hosted, namespace, path) => {
  const tuned = { ...parse(texts.get(namespace)), metadata: { name } };
  const statuses = `/api/v1/namespaces/${namespace}/configmaps`;
  const claim = reports && (await management(statuses, { metadata: { name, labels: { reporting: 'true' } } }));
  const items = await listAndWatch(hosted, path);
  if (reports) await hosted(`/api/v1/namespaces/${namespace}`);
  if (!items.some((one) => one.metadata.name === name)) await hosted(path, tuned);
  if (!reports) return;
  await listAndWatch(hosted, '/api/v1/nodes');
  await management(`${statuses}/${name}`, { ...claim, data: { state: 'Synced' } }, 'PUT');
});
done();
