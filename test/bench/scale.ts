import { count, type Figure, time } from './figures.js';
import { POOLS_PER_CLUSTER } from './fleet.js';
import { each, Rig, range } from './rig.js';
import { Subject } from './subject.js';

/** A restart of more than this is left out, to save time: it costs about what the first start does. */
const MAX_RESTARTED = 1000;

/** For each size, on fresh servers: a first start, which creates every Tuned and status, and then a restart. */
export async function scale(sizes: readonly number[]): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const size of sizes) {
    await Rig.with(async (rig) => {
      await each(range(size), (index) => rig.addCluster(`c${index}`, POOLS_PER_CLUSTER));
      for (const kind of size > MAX_RESTARTED ? ['first start'] : ['first start', 'restart']) {
        figures.push({ work: `${count(size)} clusters, ${kind}`, measured: await start(rig, size) });
      }
    });
  }
  return figures;
}

async function start(rig: Rig, size: number): Promise<string> {
  const startMs = performance.now();
  const subject = await Subject.start(rig.management);
  await subject.reports('Synced', size);
  const tookMs = performance.now() - startMs;
  await rig.holds(size * POOLS_PER_CLUSTER);
  await rig.quiet();
  const [cpuMs, { peak }] = [subject.cpuMs(), subject.memoryMiB()];
  await subject.stop();
  return `${time(tookMs)}, ${time(cpuMs)} of CPU, ${count(peak)} MiB at its peak`;
}
