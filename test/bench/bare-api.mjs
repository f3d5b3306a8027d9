// What the bare client and the bare bridge share: requests with no deadline, retry or check of the reply.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { text } from 'node:stream/consumers';
import { parse } from 'yaml';

const CLUSTERS_AT_ONCE = 50;

/** @param {string} kubeconfig */
function open(kubeconfig) {
  const { clusters, users } = parse(kubeconfig);
  const [{ cluster }, { user }] = [clusters[0], users[0]];
  const [ca, cert, key] = [
    cluster['certificate-authority-data'],
    user['client-certificate-data'],
    user['client-key-data'],
  ].map((data) => data && Buffer.from(data, 'base64'));
  const session = connect(cluster.server, { ca, cert, key, servername: cluster['tls-server-name'] });
  const headers = { 'content-type': 'application/json', ...(user.token && { authorization: `Bearer ${user.token}` }) };
  return async (path, body, method = body ? 'POST' : 'GET') => {
    const stream = session.request({ ...headers, ':path': path, ':method': method });
    if (body) stream.end(JSON.stringify(body));
    const [{ ':status': code }] = await once(stream, 'response');
    if (code >= 300) throw new Error(`${path}: ${code} ${await text(stream)}`);
    return path.includes('watch=') ? stream : JSON.parse(await text(stream));
  };
}

export const management = open(readFileSync(process.env.KUBECONFIG, 'utf8'));

export async function listAll(resource, label) {
  const all = [];
  for (let next = ''; next !== undefined; ) {
    const { items, metadata } = await management(
      `/api/v1/${resource}?labelSelector=${label}%3Dtrue&limit=500&continue=${next}`,
    );
    all.push(...items);
    next = metadata.continue || undefined;
  }
  return all;
}

export async function listAndWatch(request, path) {
  const { items, metadata } = await request(path);
  const watch = `${path}${path.includes('?') ? '&' : '?'}watch=1&resourceVersion=${metadata.resourceVersion}`;
  (await request(watch)).resume();
  return items;
}

/** Connects to each Secret's cluster, a few at a time, and hands `serve` the connection, the namespace and its Tuneds' path. */
export async function eachCluster(secrets, serve) {
  async function work() {
    for (let secret = secrets.pop(); secret !== undefined; secret = secrets.pop()) {
      const { namespace } = secret.metadata;
      const hosted = open(Buffer.from(secret.data.kubeconfig, 'base64').toString());
      await serve(hosted, namespace, `/apis/tuned.openshift.io/v1/namespaces/${namespace}/tuneds`);
    }
  }
  await Promise.all(Array.from({ length: CLUSTERS_AT_ONCE }, work));
}

/** Prints "done", and stays until it is stopped. */
export function done() {
  process.on('SIGTERM', () => process.exit(0));
  console.log('done');
}
