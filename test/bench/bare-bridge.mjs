// The least that any bridge does for an edit. It watches the sources and the Tuneds, parses a source that has changed,
// and replaces its pool's Tuned, which must exist. It checks nothing, and reports nothing.
import { createInterface } from 'node:readline';
import { parse } from 'yaml';
import { done, eachCluster, listAll, listAndWatch, management } from './bare-api.mjs';

const writers = new Map();

await eachCluster(await listAll('secrets', 'tunebridge.dev/kubeconfig'), async (hosted, namespace, path) => {
  for (let tuned of await listAndWatch(hosted, path)) {
    writers.set(`${namespace}/${tuned.metadata.labels['hypershift.openshift.io/nodePoolName']}`, async (spec) => {
      const metadata = { ...tuned.metadata, managedFields: undefined };
      tuned = await hosted(`${path}/${metadata.name}`, { ...tuned, metadata, spec }, 'PUT');
    });
  }
});

const sources = '/api/v1/configmaps?labelSelector=hypershift.openshift.io/tuned-config%3Dtrue';
let { resourceVersion } = (await management(sources)).metadata;
done();

// The server ends a watch that a burst has left behind.
for (;;) {
  const input = await management(`${sources}&watch=1&resourceVersion=${resourceVersion}`);
  for await (const line of createInterface({ input })) {
    const { metadata, data } = JSON.parse(line).object;
    const pool = metadata.annotations['hypershift.openshift.io/nodePool'].split('/').at(-1);
    void writers.get(`${metadata.namespace}/${pool}`)(parse(data.tuning).spec);
    ({ resourceVersion } = metadata);
  }
}
