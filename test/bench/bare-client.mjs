// The limit for a start. It reads the Secrets and the sources, and in each cluster it lists, watches, and creates the
// source's Tuned, unless that exists. Then it prints "done", and stays.
// With --claims it first stores a claim on the cluster, as one writer for each requires.
// With --reports it also reads the target namespace and the nodes, and stores a status in that claim.
import { parse } from 'yaml';
import { done, eachCluster, listAll, listAndWatch, management } from './bare-api.mjs';

const reports = process.argv.includes('--reports');
const claims = reports || process.argv.includes('--claims');
const [name, statusLabel] = ['bare', 'tunebridge.dev/status'];

const [secrets, sources, statuses] = await Promise.all([
  listAll('secrets', 'tunebridge.dev/kubeconfig'),
  listAll('configmaps', 'hypershift.openshift.io/tuned-config'),
  claims ? listAndWatch(management, `/api/v1/configmaps?labelSelector=${statusLabel}%3Dtrue`) : [],
]);
const texts = new Map(sources.map(({ metadata, data }) => [metadata.namespace, data.tuning]));
const claimed = new Set(statuses.map(({ metadata }) => metadata.namespace));

await eachCluster(secrets, async (hosted, namespace, path) => {
  const tuned = { ...parse(texts.get(namespace)), metadata: { name } };
  const configMaps = `/api/v1/namespaces/${namespace}/configmaps`;
  const metadata = { name, labels: { [statusLabel]: 'true' } };
  const claim = claims && !claimed.has(namespace) && (await management(configMaps, { metadata }));
  const items = await listAndWatch(hosted, path);
  if (reports) await hosted(`/api/v1/namespaces/${namespace}`);
  if (items.length === 0) await hosted(path, tuned);
  if (reports) await listAndWatch(hosted, '/api/v1/nodes');
  if (reports && claim) await management(`${configMaps}/${name}`, { ...claim, data: { state: 'Synced' } }, 'PUT');
});
done();
