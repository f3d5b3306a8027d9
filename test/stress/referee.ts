import type { KubeObject } from '../../hack/lib/objects.js';
import { valueIn } from '../../hack/lib/tuning.js';
import type { Watch } from '../../hack/lib/watch.js';
import { KEYS, type Node, ORIGINALS, PODS, TARGET_NAMESPACE, UNTUNED, type World } from './world.js';

/** Made by a slip, for a pool that has no node. */
function isAstray({ metadata }: KubeObject): boolean {
  return metadata.labels?.['hypershift.openshift.io/nodePoolName'] === 'wrokers';
}

/** Watches what must hold at every moment, from when the first tuning has arrived. */
export class Referee {
  readonly breaches = new Set<string>();
  /** The runs of containers that the gate has cleared. */
  readonly cleared = new Set<string>();
  readonly #world: World;
  /** For each run of a container, the value in the cluster's Tuned when it began. */
  readonly #owed = new Map<string, number>();
  readonly #watches: Watch[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(world: World) {
    this.#world = world;
  }

  async start(): Promise<void> {
    for (const node of this.#world.nodes) {
      const { admin } = node.server;
      this.#watches.push(
        await admin.watch('Tuned', TARGET_NAMESPACE, {
          onEvent: ({ type, object }) => {
            if (type === 'DELETED' && !isAstray(object))
              this.breaches.add(`the Tuned ${object.metadata.name} was deleted`);
          },
        }),
        await admin.watch('ConfigMap', PODS, { onEvent: ({ object }) => this.#judge(node, object) }),
      );
    }
    this.#timer = setInterval(() => this.#readHosts(), 10);
  }

  /** Throws if a watch may have missed something. */
  stop(): void {
    clearInterval(this.#timer);
    for (const watch of this.#watches) {
      watch.events();
      watch.stop();
    }
  }

  /** Plays the kubelet, for the node's pod and the untuned one. Gives the ID of the new run. */
  async restartContainers({ name, server: { admin } }: Node): Promise<string> {
    const containerID = `containerd://${this.#owed.size}`;
    const tuneds = await admin.list('Tuned', TARGET_NAMESPACE);
    this.#owed.set(
      containerID,
      Number(
        tuneds
          .filter((one) => !isAstray(one))
          .map(valueIn)
          .find(Boolean),
      ),
    );
    const state = { running: { startedAt: new Date().toISOString() } };
    const run = { name: 'database', containerID, state, image: 'database', imageID: '', ready: false, restartCount: 0 };
    for (const pod of [name, UNTUNED]) {
      const status = { containerStatuses: [run] };
      await admin.mergePatch('Pod', `${PODS}/${pod}`, { status }, { subresource: 'status' });
    }
    return containerID;
  }

  #judge({ name, host }: Node, { metadata, data }: KubeObject): void {
    const { containerId, blocking } = JSON.parse(data?.['gate.json'] ?? '{}');
    const owed = this.#owed.get(containerId);
    if (owed === undefined || blocking.length > 0) return;
    const found = host.read(KEYS.source);
    if (metadata.ownerReferences[0].name === UNTUNED) this.breaches.add('the gate cleared the pod on the untuned node');
    // An ordinary file is empty for a moment while it is written.
    else if (found !== '' && Number(found) < owed)
      this.breaches.add(`the gate cleared the pod on ${name} at ${found}, when its Tuned said ${owed}`);
    else this.cleared.add(containerId);
  }

  #readHosts(): void {
    for (const { name, host } of this.#world.nodes) {
      for (const key of [KEYS.source, KEYS.scope, KEYS.fleet]) {
        if (host.read(key) === ORIGINALS[key]) this.breaches.add(`${key} went back to its original on ${name}`);
      }
    }
  }
}
