import { setTimeout as sleep } from 'node:timers/promises';
import { startBare } from './bare.js';
import { atMost, type Figure, median, ratio, time } from './figures.js';
import { nth, type Pool, Rig, range } from './rig.js';
import { Subject } from './subject.js';

const SAMPLES = 300;
const WARM_UP = 50;
/** Lets the servers finish with one sample before the next begins. */
const GAP_MS = 10;
/** Lets the controller tell of a burst, so that this does not slow the limit down. */
const BURST_GAP_MS = 1000;

/** One cluster at a time. Our samples and the limit's alternate, so that noise falls on both. */
export function edits(): Promise<Figure[]> {
  return Rig.real(3, async (rig) => {
    const few = await rig.addCluster('few', 5);
    const usual = await rig.addCluster('usual', 50);
    const many = await rig.addCluster('many', 500);
    const limit = await rig.addLimitPools(50);
    const subject = await Subject.start(rig.management);
    await subject.reports('Synced', 3);
    await rig.quiet();

    const editIn = (pools: readonly Pool[]) => (index: number) => rig.edit(nth(pools, index));
    // The drift follows an edit of the same pool, since repeated drift of one version is slowed down on purpose.
    const tasks = [
      editIn(limit),
      editIn(usual),
      (index: number) => rig.drift(nth(usual, index)),
      editIn(few),
      editIn(many),
    ];
    const bursts = () => alternate(21, [() => rig.editAll(limit), () => rig.editAll(usual)], BURST_GAP_MS);
    await alternate(WARM_UP, tasks);
    const [limitMs = 0, usualMs = 0, driftMs = 0, fewMs = 0, manyMs = 0] = await alternate(SAMPLES, tasks);
    const [burstLimitMs = 0, burstMs = 0] = await bursts();

    const requestsFor = async (pools: readonly Pool[]) => {
      await rig.quiet();
      const before = await rig.requests({});
      for (const pool of pools) await rig.edit(pool);
      await rig.quiet();
      return ((await rig.requests({})) - before) / pools.length;
    };
    const [requests, requestsAlone] = [await requestsFor(usual), await requestsFor(few.slice(0, 1))];
    await subject.stop();

    const bridge = await startBare('bridge', rig.management);
    await alternate(WARM_UP + SAMPLES, [editIn(usual), editIn(few), editIn(many)], 0);
    const [bareLimitMs = 0, bareMs = 0] = await bursts();
    await bridge.stop();

    return [
      ratio('One edit among 50 pools, median', usualMs, limitMs, 1.75),
      ratio('Drift repair, median', driftMs, limitMs, 1.75),
      ratio('All 50 pools edited at once, median', burstMs, burstLimitMs, 1.3),
      ratio('The same through the bare bridge', bareMs, bareLimitMs),
      { work: 'Requests for each of 50 edits, both sides', measured: requests.toFixed(2), target: atMost(requests, 3) },
      { work: 'Requests for an edit by itself, with its Event and record', measured: String(requestsAlone) },
      { work: 'One edit among 5 and among 500 pools, median', measured: `${time(fewMs)} and ${time(manyMs)}` },
    ];
  });
}

/** Each task's median. */
async function alternate(
  rounds: number,
  tasks: readonly ((round: number) => Promise<number>)[],
  gapMs = GAP_MS,
): Promise<number[]> {
  const samples = tasks.map((): number[] => []);
  for (const round of range(rounds)) {
    for (const [index, task] of tasks.entries()) {
      samples[index]?.push(await task(round));
      await sleep(gapMs);
    }
  }
  return samples.map(median);
}
