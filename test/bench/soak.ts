import { setTimeout as sleep } from 'node:timers/promises';
import { count, type Figure, median } from './figures.js';
import { POOLS_PER_CLUSTER } from './fleet.js';
import { each, nth, Rig, range } from './rig.js';
import { Subject } from './subject.js';

const STEADY_CLUSTERS = 200;
const PASSING_CLUSTERS = 20;
const EDIT_GAP_MS = 40;
const TURNOVER_MS = 1000;
const SAMPLE_MS = 5000;

/** Steady edits, while each second one cluster is registered under a new name and the oldest such is removed. */
export function soak(minutes: number): Promise<Figure[]> {
  return Rig.real(STEADY_CLUSTERS + PASSING_CLUSTERS + Math.ceil((minutes * 60_000) / TURNOVER_MS), async (rig) => {
    const pools = (await rig.addClusters(STEADY_CLUSTERS, POOLS_PER_CLUSTER)).flat();
    await each(range(PASSING_CLUSTERS), (index) => rig.addCluster(`p${index}`, 1));
    const subject = await Subject.start(rig.management);
    await subject.reports('Synced', STEADY_CLUSTERS + PASSING_CLUSTERS);

    const endMs = performance.now() + minutes * 60_000;
    const repeat = async (gapMs: number, task: (index: number) => Promise<unknown>) => {
      let index = 0;
      while (performance.now() < endMs) await Promise.all([task(index++), sleep(gapMs)]);
      return index;
    };
    const series: Record<string, number[]> = {
      'resident memory, MiB': [],
      'heap in use, MiB': [],
      'sockets and files': [],
      timers: [],
    };
    const [edited, passed] = await Promise.all([
      repeat(EDIT_GAP_MS, (index) => rig.edit(nth(pools, index))),
      repeat(TURNOVER_MS, async (index) => {
        await rig.addCluster(`p${index + PASSING_CLUSTERS}`, 1);
        await rig.management.admin.delete('Secret', `p${index}/p${index}`);
        await rig.management.admin.delete('ConfigMap', `p${index}/tuned-pool-0`);
      }),
      repeat(SAMPLE_MS, async () => {
        const metrics = await subject.metrics();
        const heapMiB = (metrics.get('nodejs_heap_size_used_bytes') ?? Number.NaN) / 2 ** 20;
        const timers = metrics.get('nodejs_active_resources{type="Timeout"}') ?? Number.NaN;
        const sample = [subject.memoryMiB().now, heapMiB, subject.descriptors(), timers];
        for (const [index, values] of Object.values(series).entries()) values.push(nth(sample, index));
      }),
    ]);
    await subject.stop();

    const load = `${count(edited)} edits; ${count(passed)} clusters came and went beside ${STEADY_CLUSTERS} that stayed`;
    return [{ work: `Soak, ${minutes} minutes`, measured: load }, ...Object.entries(series).map(flatness)];
  });
}

/** The first quarter is warm-up, so the last is held against the second. */
function flatness([name, values]: [string, number[]]): Figure {
  const size = values.length / 4;
  const quarters = range(4).map((index) =>
    median(values.slice(Math.floor(index * size), Math.floor((index + 1) * size))),
  );
  return {
    work: `Soak, ${name}`,
    measured: `${quarters.map(count).join(', ')} (each quarter's median)`,
    target: { text: 'last within 10% of second', met: nth(quarters, 3) <= 1.1 * nth(quarters, 1) },
  };
}
