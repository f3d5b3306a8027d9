import { type ApiServer, startApiServer } from '../../../hack/lib/api-server.js';
import { installCrds } from '../../../hack/lib/crds.js';
import { startEtcd } from '../../../hack/lib/etcd.js';
import type { KubeObject } from '../../../hack/lib/objects.js';
import { getArtifacts } from './artifacts.js';
import { boot, type Guest, type Machine } from './guest.js';
import { HOST_ADDRESS, makeNetwork, NODE, TAP } from './network.js';
import { slowly } from './slowly.js';

const NAMESPACE = 'tuning';

/** Devices that virtio ones do not stand for: a network card that ethtool can tune, an ATA disk, and USB. */
const HARDWARE = [
  ['-netdev', 'hubport,id=idle,hubid=0', '-device', 'e1000e,netdev=idle,romfile='],
  ['-blockdev', 'null-co,node-name=empty,size=67108864,read-zeroes=on', '-device', 'ide-hd,drive=empty,bus=ide.0'],
  ['-device', 'qemu-xhci', '-device', 'usb-tablet'],
].flat();

/**
 * The guest with a Node and no kubelet, so that nothing else changes it. The image's agent runs there as a unit, with
 * the arguments and the view of the node that its pod has.
 */
export class BareNode {
  constructor(
    readonly server: ApiServer,
    private machine: Machine,
  ) {}

  get guest(): Guest {
    return this.machine.guest;
  }

  static async start(): Promise<BareNode> {
    const { guest: built, rootfs } = await getArtifacts();
    await makeNetwork();
    const [server, machine] = await Promise.all([
      startEtcd().then((etcd) => startApiServer(etcd, { sans: [HOST_ADDRESS], flags: ['--bind-address=0.0.0.0'] })),
      boot(built, { tap: TAP, disks: [rootfs.disk], others: HARDWARE }),
    ]);
    const { guest } = machine;
    await installCrds(server);
    await server.admin.createNamespace(NAMESPACE);
    await server.admin.create({ apiVersion: 'v1', kind: 'Node', metadata: { name: NODE } });
    await guest.write('/root/kubeconfig', server.kubeconfig({ server: `https://${HOST_ADDRESS}:${server.port}` }));
    // The kubelet's unit would bring containerd back at the next boot, though it does not start itself.
    await guest.run('systemctl disable --now kubelet containerd');
    return new BareNode(server, machine);
  }

  /** From now on it boots through the boot loader on its disk. */
  async bootFromDisk(): Promise<void> {
    this.machine = await this.machine.bootFromDisk();
  }

  /** Its log is /root/agent.log. */
  async startAgent(...flags: string[]): Promise<void> {
    await this.guest.write(
      '/root/agent',
      `set -e
       mount -o ro /dev/vdb /mnt; mount -t tmpfs none /mnt/run; mkdir /mnt/run/host
       mount --rbind / /mnt/run/host
       for folder in proc sys dev; do mount --rbind /$folder /mnt/$folder; done
       export PATH=/opt/node/bin:$PATH OPENSSL_CONF=/dev/null NODE_ENV=production
       exec chroot /mnt node /app/dist/main.js agent --node-name=${NODE} --namespace=${NAMESPACE} \\
         --kubeconfig=/run/host/root/kubeconfig --host-root=/run/host ${flags.join(' ')} \\
         --host-exec='nsenter --mount=/proc/1/ns/mnt --' 2>/root/agent.log`,
    );
    await this.guest.run('systemd-run --unit=agent --collect unshare --mount bash /root/agent');
    await slowly(() => this.server.admin.get('Profile', `${NAMESPACE}/${NODE}`));
  }

  /** Has the agent apply a profile, and gives its Profile once it has reported on that. */
  async tune(name: string, data: string): Promise<KubeObject> {
    await this.server.admin.apply({
      apiVersion: 'tuned.openshift.io/v1',
      kind: 'Tuned',
      metadata: { namespace: NAMESPACE, name: 'main', labels: { 'hypershift.openshift.io/nodePoolName': 'default' } },
      spec: { profile: [{ name, data }], recommend: [{ profile: name, priority: 10 }] },
    });
    return this.#reportOn(name);
  }

  async untune(): Promise<KubeObject> {
    await this.server.admin.delete('Tuned', `${NAMESPACE}/main`);
    return this.#reportOn('');
  }

  /** Its log is /var/log/tuned/tuned.log. */
  async startTuned(): Promise<void> {
    await this.guest.run('echo manual >/etc/tuned/profile_mode; : >/etc/tuned/active_profile; systemctl start tuned');
  }

  /** Has TuneD apply the same text, and waits until it has. */
  async tuneWithTuned(name: string, data: string): Promise<void> {
    await this.guest.run(`mkdir -p /etc/tuned/profiles/${name}`);
    await this.guest.write(`/etc/tuned/profiles/${name}/tuned.conf`, data);
    await this.guest.run(`
      log=/var/log/tuned/tuned.log; start=$(($(stat -c %s $log) + 1))
      ${askTuned(`switch_profile s ${name}`)} | grep true
      ${askTuned('start')}
      until [[ $(tail -c +$start $log) == *"'${name}' applied"* ]]; do sleep 1; done`);
  }

  async untuneWithTuned(): Promise<void> {
    await this.guest.run(askTuned('disable'));
  }

  #reportOn(name: string): Promise<KubeObject> {
    return slowly(async () => {
      const profile = await this.server.admin.get('Profile', `${NAMESPACE}/${NODE}`);
      const { metadata, spec, status } = profile;
      const isWhole =
        status?.observedGeneration === metadata.generation && metadata.annotations?.['tunebridge.dev/content-hash'];
      if (spec.config.tunedProfile !== name || !isWhole) throw new Error(`no report on "${name}" yet`);
      return profile;
    }, 100);
  }
}

function askTuned(call: string): string {
  return `busctl --timeout=300 call com.redhat.tuned /Tuned com.redhat.tuned.control ${call}`;
}
