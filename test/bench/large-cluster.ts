import chunk from 'lodash/chunk.js';
import { eventually } from '../../hack/lib/eventually.js';
import { createNode, report } from '../../hack/lib/stand-in-agent.js';
import { count, type Figure, memoryRatio, ratio } from './figures.js';
import { POOLS_PER_CLUSTER } from './fleet.js';
import { each, Rig, range } from './rig.js';
import { Subject } from './subject.js';

const REPORTS_AT_ONCE = 50;

/** One cluster that grows tenfold. At each size a controller starts, and then an edit of each pool reaches every node. */
export function largeCluster(largest = 5000): Promise<Figure[]> {
  return Rig.real(1, async (rig) => {
    const { admin } = rig.hosted;
    const pools = await rig.addCluster('large', POOLS_PER_CLUSTER);
    const first = await Subject.start(rig.management);
    await first.reports('Synced', 1);
    const emptyMiB = first.memoryMiB().peak;
    await first.stop();

    const measure = async (size: number) => {
      const nodes = await admin.list('Node');
      const add = (index: number) => createNode(admin, `node-${index}`, { pool: `pool-${index % POOLS_PER_CLUSTER}` });
      nodes.push(...(await each(range(size - nodes.length, nodes.length), add)));
      const reportAll = async () => {
        for (const some of chunk(nodes, REPORTS_AT_ONCE)) await report(admin, 'large', some);
      };
      await reportAll();

      const startMs = performance.now();
      const subject = await Subject.start(rig.management);
      const counts = (state: string) =>
        eventually(async () => (await subject.metrics()).get(`tunebridge_nodes{state="${state}"}`) === size, {
          timeoutMs: 120_000,
          intervalMs: 100,
        });
      await counts('current');
      const tookMs = performance.now() - startMs;
      await rig.quiet();
      const cpuBeforeMs = subject.cpuMs();
      await rig.editAll(pools);
      await counts('behind');
      await reportAll();
      await counts('current');
      const cost = { tookMs, editCpuMs: subject.cpuMs() - cpuBeforeMs, addedMiB: subject.memoryMiB().peak - emptyMiB };
      await subject.stop();
      return cost;
    };
    const [small, large] = [await measure(largest / 10), await measure(largest)];

    const name = `A cluster of ${count(largest)} nodes against ${count(largest / 10)}`;
    return [
      ratio(`${name}, a start until all are counted`, large.tookMs, small.tookMs, 10),
      ratio(`${name}, CPU time for an edit that reaches all`, large.editCpuMs, small.editCpuMs, 10),
      memoryRatio(`${name}, peak memory above that with no nodes`, large.addedMiB, small.addedMiB, 10),
    ];
  });
}
