import { setTimeout as sleep } from 'node:timers/promises';
import { type Relay, startRelay } from '../../hack/lib/relay.js';
import { startBare } from './bare.js';
import { atMost, count, type Figure, median, quantile, ratio } from './figures.js';
import { nth, type Pool, Rig, range } from './rig.js';
import { Subject } from './subject.js';

export const POOLS_PER_CLUSTER = 3;
const CLUSTERS = 1000;
/** A server's collection of garbage can double the time of one. */
const BURSTS = 15;
const IDLE_MS = 120_000;
/** Long enough for the hung writes to time out, the pings to fail, and the reconnects to begin. */
const HUNG_PHASE_MS = 45_000;
const SCRAPE_MS = 15_000;

/** A thousand clusters. Every tenth is reached through a relay, so that it can be hung. */
export function fleet(): Promise<Figure[]> {
  return Rig.real(CLUSTERS, async (rig) => {
    const relay = await startRelay(rig.hosted);
    const clusters = await rig.addClusters(CLUSTERS, POOLS_PER_CLUSTER, (index) =>
      isRelayed(index) ? relay.url : undefined,
    );
    const pools = clusters.map((own) => nth(own, 0));
    const limit = await rig.addLimitPools(CLUSTERS, true);
    const subject = await Subject.start(rig.management);
    await subject.reports('Synced', CLUSTERS);
    await rig.quiet();

    const bursts = async (): Promise<[number, number]> => {
      const [limitMs, bridgedMs]: [number[], number[]] = [[], []];
      for (const _ of range(BURSTS)) {
        limitMs.push(await rig.editAll(limit));
        bridgedMs.push(await rig.editAll(pools));
        // The controller then tells of those edits, which must not slow the limit down.
        await rig.quiet();
      }
      return [median(bridgedMs), median(limitMs)];
    };
    const ours = await bursts();
    const idle = await measureIdle(rig, subject);
    const restingMiB = subject.memoryMiB().now;
    const hung = await measureHung(rig, subject, relay, pools);
    const peakMiB = subject.memoryMiB().peak;
    await subject.stop();
    await relay.resume();
    const bridge = await startBare('bridge', rig.management);
    const bare = await bursts();
    await bridge.stop();
    relay.stop();

    const name = `${count(CLUSTERS)} clusters`;
    return [
      {
        work: `${name}, resident memory`,
        measured: `${count(restingMiB)} MiB at rest, ${count(peakMiB)} MiB at its peak`,
        target: atMost(peakMiB, 400, ' MiB'),
      },
      ratio(`${name}, one edit in each, median`, ...ours, 1.2),
      ratio('The same through the bare bridge', ...bare),
      idleFigure(name, idle),
      ratio(`10% of ${name} hung, the others' p99`, hung.hungMs, hung.healthyMs, 1.5),
    ];
  });
}

export function isRelayed(index: number): boolean {
  return index % 10 === 0;
}

export function idleFigure(name: string, { corePercent, writes }: { corePercent: number; writes: number }): Figure {
  return {
    work: `${name}, idle`,
    measured: `${corePercent.toFixed(1)}% of one core, ${writes} writes`,
    target: { text: 'under 3%, no writes', met: corePercent < 3 && writes === 0 },
  };
}

export async function measureIdle(rig: Rig, subject: Subject) {
  const [writesBefore, cpuBeforeMs, startMs] = [await rig.writes(), subject.cpuMs(), performance.now()];
  for (const _ of range(IDLE_MS / SCRAPE_MS)) {
    await sleep(SCRAPE_MS);
    await subject.metrics();
  }
  const corePercent = (100 * (subject.cpuMs() - cpuBeforeMs)) / (performance.now() - startMs);
  return { corePercent, writes: (await rig.writes()) - writesBefore };
}

/** Edits go round the whole fleet, the hung clusters included. Those of the healthy ones are timed. */
export async function measureHung(rig: Rig, subject: Subject, relay: Relay, pools: readonly Pool[]) {
  const p99 = async () => {
    const samples: number[] = [];
    for (let index = 0, endMs = performance.now() + HUNG_PHASE_MS; performance.now() < endMs; index++) {
      if (isRelayed(index)) await rig.editBlindly(nth(pools, index));
      else samples.push(await rig.edit(nth(pools, index)));
      await sleep(10);
    }
    return quantile(samples, 0.99);
  };
  const healthyMs = await p99();
  await relay.hang();
  const hungMs = await p99();
  await subject.reports('Unknown', pools.length / 10);
  return { healthyMs, hungMs };
}
