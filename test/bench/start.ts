import { setTimeout as sleep } from 'node:timers/promises';
import { startBare } from './bare.js';
import { count, type Figure, memoryRatio, none, ratio, time } from './figures.js';
import { Rig } from './rig.js';
import { Subject } from './subject.js';

/** Lets the servers drop the connections of the last process. */
const GAP_MS = 5000;

export interface StartCost {
  /** Until every cluster is Synced. */
  readonly tookMs: number;
  /** Until every cluster has its Tuned. */
  readonly deliveredMs: number;
  readonly cpuMs: number;
  readonly peakMiB: number;
}

/** A first start and a restart, and then the bare client's. Each cluster has one pool. */
export function start(clusters = 2000): Promise<Figure[]> {
  return Rig.real(clusters, async (rig) => {
    await rig.addClusters(clusters, 1);
    const first = await measureStart(rig, clusters);
    const writesBefore = await rig.writes();
    const again = await measureStart(rig, clusters);
    const writes = (await rig.writes()) - writesBefore;
    const [bareFirst, bareAgain] = [await measureBare(rig, 2 * clusters), await measureBare(rig, 2 * clusters)];
    const reporting = await measureBare(rig, 3 * clusters, '--reports');

    const name = `${count(clusters)} clusters`;
    return [
      ratio(`${name}, first start, until each has its Tuned`, first.deliveredMs, bareFirst.tookMs, 1.3),
      ratio(`${name}, first start, until each is Synced`, first.tookMs, bareFirst.tookMs, 1.3),
      ratio(`${name}, first start, CPU time`, first.cpuMs, bareFirst.cpuMs, 1.6),
      memoryRatio(`${name}, first start, peak memory`, first.peakMiB, bareFirst.peakMiB, 1.2),
      ratio(`${name}, restart, until each is Synced`, again.tookMs, bareAgain.tookMs, 1.3),
      none(`${name}, restart, writes`, writes),
      ratio('The bare client with claims, nodes and statuses, time', reporting.tookMs, bareFirst.tookMs),
      ratio('The same, CPU time', reporting.cpuMs, bareFirst.cpuMs),
      ratio('Our first start against that client, until each is Synced', first.tookMs, reporting.tookMs),
      ratio('The same, CPU time', first.cpuMs, reporting.cpuMs),
    ];
  });
}

/** On simulated servers. What ten clusters take is the cost of the process itself, and is left out. */
export async function scale(clusters = 10_000): Promise<Figure[]> {
  const measure = (size: number) =>
    Rig.simulated(size, async (rig) => {
      await rig.addClusters(size, 1);
      return { size, ...(await measureStart(rig, size)) };
    });
  const [base, small, large] = [await measure(10), await measure(Math.round(clusters / 10)), await measure(clusters)];
  const ofEach = (field: keyof StartCost) =>
    [large, small].map((one) => (one[field] - base[field]) / (one.size - base.size));
  const [[largeMs = 0, smallMs = 0], [largeMiB = 0, smallMiB = 0]] = [ofEach('tookMs'), ofEach('peakMiB')];
  const name = `Each of ${count(large.size)} simulated clusters against ${count(small.size)}`;
  return [
    ...[base, small, large].map(({ size, tookMs, cpuMs, peakMiB }) => ({
      work: `${count(size)} simulated clusters, first start`,
      measured: `${time(tookMs)}, ${time(cpuMs)} of CPU, ${count(peakMiB)} MiB at its peak`,
    })),
    ratio(`${name}, time`, largeMs, smallMs, 1.25),
    memoryRatio(`${name}, memory`, largeMiB, smallMiB, 1.25),
  ];
}

/** CPU time and memory count until it is quiet, so they include every status. */
export async function measureStart(rig: Rig, clusters: number): Promise<StartCost> {
  const startMs = performance.now();
  const subject = await Subject.start(rig.management);
  const deliveredMs = await rig.holds(clusters).then(() => performance.now() - startMs);
  const tookMs = await subject.reports('Synced', clusters).then(() => performance.now() - startMs);
  await rig.quiet();
  const cost = { tookMs, deliveredMs, cpuMs: subject.cpuMs(), peakMiB: subject.memoryMiB().peak };
  await subject.stop();
  await sleep(GAP_MS);
  return cost;
}

/** Afterwards there must be so many `tuneds`. */
async function measureBare(rig: Rig, tuneds: number, ...flags: string[]): Promise<Omit<StartCost, 'deliveredMs'>> {
  const startMs = performance.now();
  const bare = await startBare('client', rig.management, ...flags);
  const cost = { tookMs: performance.now() - startMs, cpuMs: bare.cpuMs(), peakMiB: bare.memoryMiB().peak };
  await rig.holds(tuneds);
  await bare.stop();
  await sleep(GAP_MS);
  return cost;
}
