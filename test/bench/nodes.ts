import { eventually } from '../../hack/lib/eventually.js';
import type { KubeObject } from '../../hack/lib/objects.js';
import { startRelay } from '../../hack/lib/relay.js';
import { createNode, heartbeat, report } from '../../hack/lib/stand-in-agent.js';
import { atMost, count, type Figure, median, ratio } from './figures.js';
import { idleFigure, isRelayed, measureHung, measureIdle, POOLS_PER_CLUSTER } from './fleet.js';
import { during, each, nth, Rig, range } from './rig.js';
import { Subject } from './subject.js';

const CLUSTERS = 100;
const NODES = 50;
/** How often a kubelet updates a Node that has not changed. */
const HEARTBEAT_MS = 300_000;
const CHURN_MS = 1000;

/** A fleet whose nodes report. Nodes belong to a server, so the clusters share them, and each has its own Profiles. */
export function nodes(): Promise<Figure[]> {
  return Rig.real(CLUSTERS, async (rig) => {
    const { admin } = rig.hosted;
    const relay = await startRelay(rig.hosted);
    const clusters = await rig.addClusters(CLUSTERS, POOLS_PER_CLUSTER, (index) =>
      isRelayed(index) ? relay.url : undefined,
    );
    const pools = clusters.map((own) => nth(own, 0));
    const limit = await rig.addLimitPools(CLUSTERS, true);
    const all = await each(range(NODES), (index) =>
      createNode(admin, `node-${index}`, { pool: `pool-${index % POOLS_PER_CLUSTER}` }),
    );
    const subject = await Subject.start(rig.management);
    await subject.reports('Synced', CLUSTERS);

    const catchUp = async (reporting: readonly KubeObject[]) => {
      for (const { cluster } of pools) await report(admin, cluster, reporting);
      const current = async () => (await subject.metrics()).get('tunebridge_nodes{state="current"}');
      await eventually(async () => (await current()) === CLUSTERS * NODES, { timeoutMs: 120_000, intervalMs: 250 });
      await rig.quiet();
    };
    const beat = (turn: number) => heartbeat(admin, nth(all, turn).metadata.name);
    let isSpareThere = false;
    const churn = async (turn: number) => {
      await beat(turn);
      await (isSpareThere ? admin.delete('Node', 'spare') : createNode(admin, 'spare', { pool: 'pool-0' }));
      isSpareThere = !isSpareThere;
    };

    await catchUp(all);
    const idle = await during(beat, HEARTBEAT_MS / NODES, () => measureIdle(rig, subject));
    const restingMiB = subject.memoryMiB().now;

    const [limitMs, oursMs]: [number[], number[]] = [[], []];
    for (const _ of range(5)) {
      limitMs.push(await during(churn, CHURN_MS, () => rig.editAll(limit)));
      // The controller reports on that churn a second later, which belongs to neither side's time.
      await rig.quiet();
      oursMs.push(await during(churn, CHURN_MS, () => rig.editAll(pools)));
      // So that each edit finds current nodes, and puts them behind.
      await catchUp(all.filter((_node, index) => index % POOLS_PER_CLUSTER === 0));
    }
    const hung = await during(churn, CHURN_MS, () => measureHung(rig, subject, relay, pools));
    const peakMiB = subject.memoryMiB().peak;
    await subject.stop();
    relay.stop();

    const name = `${CLUSTERS} clusters of ${NODES} nodes`;
    return [
      {
        work: `${name}, resident memory`,
        measured: `${count(restingMiB)} MiB at rest, ${count(peakMiB)} MiB at its peak`,
        target: atMost(peakMiB, 400, ' MiB'),
      },
      ratio(`${name}, one edit in each, median`, median(oursMs), median(limitMs), 2),
      idleFigure(name, idle),
      ratio(`10% of ${name} hung, the others' p99`, hung.hungMs, hung.healthyMs, 1.5),
    ];
  });
}
