// A rollout gives the node a value that cuts it off. The controller runs outside the guest, as a management cluster's does.
import { expect, it, onTestFailed } from 'vitest';
import { installFleetTuningCrd } from '../../hack/lib/crds.js';
import { spawnTunebridge } from '../../hack/lib/tunebridge.js';
import { REPOSITORY } from './rig/artifacts.js';
import { startCluster } from './rig/cluster.js';
import { GUEST_ADDRESS, HOST_ADDRESS, NODE } from './rig/network.js';
import { slowly } from './rig/slowly.js';
import { postMortem, TARGET } from './scene.js';

/** The kernel reads it for each packet that it sends, and a router drops one that comes with 1. So old connections die too. */
const TTL = 'net.ipv4.ip_default_ttl';

/** Puts a router between the node and its API server. */
const ROUTER = `
  ip netns add router
  ip link add near type veth peer name far netns router
  ip link add wire link enp0s1 netns router type macvlan mode bridge
  ip netns exec router bash -ec '
    ip address add 10.1.0.3/32 dev far; ip link set far up
    ip address add 10.1.0.3/24 dev wire; ip link set wire up
    sysctl -q net.ipv4.ip_forward=1 net.ipv4.conf.{all,far,wire}.rp_filter=0'
  sysctl -q net.ipv4.conf.{all,enp0s1,near}.rp_filter=0
  ip address add ${GUEST_ADDRESS}/32 dev near; ip link set near up
  ip route add ${HOST_ADDRESS} via 10.1.0.3 dev near onlink`;

it('a node that a revision cuts off undoes it, and the rollout fails on its word', async () => {
  const cluster = await startCluster();
  const { server, guest, sh } = cluster;
  onTestFailed(async () => console.error(await postMortem(cluster)));
  await guest.run(ROUTER);
  await installFleetTuningCrd(server);
  await sh(`
    helm install tunebridge deploy/charts/tunebridge-hosted -n kube-system \\
      --set image.repository=${REPOSITORY},image.tag=today,gate.enabled=false
    kubectl label node ${NODE} hypershift.openshift.io/nodePool=workers`);
  const kubeconfig = server.kubeconfigFile();
  spawnTunebridge(['run', '--kubeconfig', kubeconfig, '--hosted-kubeconfig', kubeconfig, '-n', 'default']);

  const profileSays = (words: string) =>
    slowly(async () => expect(await sh(`kubectl get profiles -n ${TARGET} -o json`)).toContain(words), 3000);
  const apply = (ttl: string, rollout: object) =>
    server.admin.apply({
      apiVersion: 'tunebridge.dev/v1alpha1',
      kind: 'FleetTuning',
      metadata: { name: 'network' },
      spec: { sysctls: { [TTL]: ttl }, rollout },
    });
  const outcome = (condition: string) =>
    sh(
      `kubectl wait fleettuning/network --for=condition=${condition} --timeout=8m -o jsonpath={.status.progress.outcome}`,
    );
  /** The value, and whether the node can open a connection to its API server. */
  const look = () =>
    guest.run(
      `echo $(sysctl -n ${TTL}) $(timeout 3 bash -c ': </dev/tcp/${HOST_ADDRESS}/${server.port}' && echo open)`,
    );

  await profileSays('AsExpected');
  await apply('32', { soak: '0s' });
  expect([await outcome('Ready'), await look()]).toEqual(['every wave passed', '32 open']);

  // Nothing is rolled back from the centre. The time is short of that after which a Node is no longer Ready.
  await apply('1', { onFailure: 'Pause', revertAfter: '10s' });
  await slowly(async () => expect(await look()).toBe('1'), 200);
  expect(await outcome('Stalled')).toContain(`a node was cut off, and undid this revision (${NODE}: `);
  await profileSays('CutOff');
  expect(await sh(`kubectl get tuneds -n ${TARGET} -o yaml`)).toMatch(/ip_default_ttl=1\b/);
  expect(await look()).toBe('32 open');
  expect(await guest.run('grep "^w" /var/lib/tunebridge/boot-values.conf')).toMatch(/ip_default_ttl - - - - 32\b/);
});
