import { setTimeout as sleep } from 'node:timers/promises';
import { getRelease } from '../../hack/lib/released.js';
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

/** The controller, the bare client and the last release take turns on the same servers. Each cluster has one pool. */
export async function start(clusters = 2000): Promise<Figure[]> {
  const { main } = await getRelease();
  return Rig.real(clusters, async (rig) => {
    await rig.addClusters(clusters, 1);
    const twice = async (measure: () => Promise<StartCost>) => {
      await rig.undeliver();
      const first = await measure();
      const writesBefore = await rig.writes();
      return { first, again: await measure(), writes: (await rig.writes()) - writesBefore };
    };
    // Whoever came first would pay for the servers' growth.
    await measureBare(rig, clusters, '--reports');
    const ours = await twice(() => measureStart(rig, clusters));
    const bare = await twice(() => measureBare(rig, clusters));
    const reporting = await twice(() => measureBare(rig, clusters, '--reports'));
    await rig.undeliver();
    const claiming = await measureBare(rig, clusters, '--claims');
    await rig.undeliver();
    const released = await measureStart(rig, clusters, main);

    const name = `${count(clusters)} clusters`;
    const [{ first, again }, limit] = [ours, bare.first];
    return [
      ratio(`${name}, first start, until each has its Tuned`, first.deliveredMs, limit.tookMs, 1.3),
      ratio(`${name}, first start, until each is Synced`, first.tookMs, limit.tookMs, 1.3),
      ratio(`${name}, first start, CPU time`, first.cpuMs, limit.cpuMs, 1.6),
      memoryRatio(`${name}, first start, peak memory`, first.peakMiB, limit.peakMiB, 1.2),
      ratio(`${name}, restart, until each is Synced`, again.tookMs, bare.again.tookMs, 1.3),
      none(`${name}, restart, writes`, ours.writes),
      ratio('The bare client with claims, first start', claiming.tookMs, limit.tookMs),
      ratio('The bare client with claims and statuses, first start', reporting.first.tookMs, limit.tookMs),
      ratio('The same, CPU time', reporting.first.cpuMs, limit.cpuMs),
      ratio('The same, restart', reporting.again.tookMs, bare.again.tookMs),
      ratio('The last release, first start, until each is Synced', released.tookMs, limit.tookMs),
      ratio('The same, CPU time', released.cpuMs, limit.cpuMs),
      memoryRatio('The same, peak memory', released.peakMiB, limit.peakMiB),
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
export async function measureStart(rig: Rig, clusters: number, main?: string): Promise<StartCost> {
  const startMs = performance.now();
  const subject = await Subject.start(rig.management, { main });
  const deliveredMs = await rig.holds(clusters).then(() => performance.now() - startMs);
  const tookMs = await subject.reports('Synced', clusters).then(() => performance.now() - startMs);
  await rig.quiet();
  const cost = { tookMs, deliveredMs, cpuMs: subject.cpuMs(), peakMiB: subject.memoryMiB().peak };
  await subject.stop();
  await sleep(GAP_MS);
  return cost;
}

async function measureBare(rig: Rig, clusters: number, ...flags: string[]): Promise<StartCost> {
  const startMs = performance.now();
  const bare = await startBare('client', rig.management, ...flags);
  const tookMs = performance.now() - startMs;
  const cost = { tookMs, deliveredMs: tookMs, cpuMs: bare.cpuMs(), peakMiB: bare.memoryMiB().peak };
  await rig.holds(clusters);
  await bare.stop();
  await sleep(GAP_MS);
  return cost;
}
