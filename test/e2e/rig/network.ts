import { spawnSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { mustRun } from '../../../hack/lib/child.js';

/** As the files in guest/ have them. */
export const NODE = 'worker-1';
export const [HOST_ADDRESS, GUEST_ADDRESS] = ['10.1.0.1', '10.1.0.2'];
export const [SERVICES, API_SERVICE_ADDRESS] = ['10.0.0.0/24', '10.0.0.1'];
const PODS = '10.2.0.0/24';
export const TAP = 'guest0';

/** Sets up this process's network namespace, unless an earlier test has. It refuses any namespace but a new one. */
export async function makeNetwork(): Promise<void> {
  if (spawnSync('ip', ['link', 'show', TAP]).status === 0) return;
  // Even the loopback is down in a new namespace.
  if (Object.keys(networkInterfaces()).length > 0) throw new Error('run this through hack/e2e, which isolates it');
  const commands = [
    'link set lo up',
    `tuntap add ${TAP} mode tap`,
    `address add ${HOST_ADDRESS}/24 dev ${TAP}`,
    `link set ${TAP} up`,
    `route add ${PODS} via ${GUEST_ADDRESS}`,
    // The API server reaches the webhook's Service through the guest's kube-proxy.
    `route add ${SERVICES} via ${GUEST_ADDRESS}`,
  ];
  await mustRun('ip', ['-batch', '-'], { input: commands.join('\n') });
}
