import { setTimeout as sleep } from 'node:timers/promises';
import { tunedText } from '../../hack/lib/tuning.js';
import { count, type Figure, time } from './figures.js';
import { nth, type Pool, Rig } from './rig.js';
import { Subject } from './subject.js';

const LIMIT_BYTES = 512 * 1024;
const USUAL_BYTES = tunedText().length;

/** Grows by rules, which cost far more to parse, byte for byte, than profile text does. */
function withRules(bytes: number): (value: string) => string {
  const rule = '  - priority: 30\n    profile: net\n';
  return (value) => tunedText({ value }) + rule.repeat(Math.floor((bytes - tunedText({ value }).length) / rule.length));
}

/** Large sources are edited in one cluster while another gets a stream of ordinary edits, as does the limit. */
export function large(): Promise<Figure[]> {
  return Rig.real(2, async (rig) => {
    const big = await rig.addCluster('big', 500);
    const other = await rig.addCluster('other', 5);
    const limit = await rig.addLimitPools(5);
    const subject = await Subject.start(rig.management, { probeStalls: true });
    await subject.reports('Synced', 2);
    await rig.quiet();
    for (const pool of big) await rig.edit(pool);

    const figures: Figure[] = [];
    const cases: [work: string, pools: number, bytes: number][] = [
      ['One source of 10× the usual size', 1, 10 * USUAL_BYTES],
      ['500 such sources at once', 500, 10 * USUAL_BYTES],
      ['One source at the size limit', 1, LIMIT_BYTES],
      ['20 such sources at once', 20, LIMIT_BYTES],
    ];
    for (const [work, pools, bytes] of cases) {
      await subject.longestStallMs();
      const startMs = performance.now();
      const arrived = (async () => {
        const begun = [];
        for (const pool of big.slice(0, pools)) begun.push((await rig.beginEdit(pool, withRules(bytes))).tookMs);
        await Promise.all(begun);
        return performance.now() - startMs;
      })();
      const [othersMs, limitMs] = await Promise.all([editUntil(rig, other, arrived), editUntil(rig, limit, arrived)]);
      const parts = [
        `arrives in ${time(await arrived)}`,
        `longest stall ${time(await subject.longestStallMs())}`,
        `another cluster's slowest edit ${time(Math.max(...othersMs))}, the limit's ${time(Math.max(...limitMs))}`,
      ];
      figures.push({ work, measured: parts.join('; ') });
    }
    const peakMiB = subject.memoryMiB().peak;
    const gapMs = await longestRenewalGapMs(rig);
    await subject.stop();
    return [
      ...figures,
      {
        work: 'Throughout those',
        measured: `Lease renewals at most ${time(gapMs)} apart; ${count(peakMiB)} MiB at its peak`,
      },
    ];
  });
}

async function editUntil(rig: Rig, pools: readonly Pool[], done: Promise<unknown>): Promise<number[]> {
  const samples: number[] = [];
  const ended = done.then(() => false);
  do samples.push(await rig.edit(nth(pools, samples.length)));
  while (await Promise.race([ended, sleep(20, true)]));
  return samples;
}

async function longestRenewalGapMs(rig: Rig): Promise<number> {
  const timesMs = (await rig.management.writes({ resource: 'leases' })).map((entry) =>
    Date.parse(entry.stageTimestamp),
  );
  return Math.max(...timesMs.slice(1).map((atMs, index) => atMs - nth(timesMs, index)));
}
