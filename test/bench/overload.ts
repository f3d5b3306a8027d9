import { setTimeout as sleep } from 'node:timers/promises';
import countBy from 'lodash/countBy.js';
import { CONTROLLER_USER } from '../../hack/lib/endpoint.js';
import { eventually } from '../../hack/lib/eventually.js';
import { atMost, count, type Figure, memoryRatio, none, time } from './figures.js';
import { during, nth, Rig } from './rig.js';
import { rollOut } from './rollout.js';
import { Subject } from './subject.js';

const PROBE_GAP_MS = 250;
/** The chart's, for its liveness probe. */
const PROBE_TIMEOUT_S = 5;
/** After that the leader stops writing. */
const RENEW_DEADLINE_S = 10;
/** Long enough for every cluster's back-off to reach its cap. */
const OUTAGE_MS = 30_000;
const MAX_REQUESTS_PER_SECOND = 100;

/** One controller on simulated servers: a start with an edit in it, an outage of every cluster, and then a rollout. */
export function overload(clusters = 5000): Promise<Figure[]> {
  return Rig.simulated(clusters, async (rig) => {
    const pools = (await rig.addClusters(clusters, 1)).flat();
    const startMs = performance.now();
    const subject = await Subject.start(rig.management);
    await eventually(() => subject.probeMs());
    let slowestProbeMs = 0;
    const probe = async () => (slowestProbeMs = Math.max(slowestProbeMs, await subject.probeMs()));

    const figures = await during(probe, PROBE_GAP_MS, async (): Promise<Figure[]> => {
      await eventually(async () => (await subject.waiting()) > 0, { timeoutMs: 120_000, intervalMs: 250 });
      // The last to be listed, and so to be started.
      const editMs = await rig.edit(nth(pools, clusters - 1));
      await subject.reports('Synced', clusters);
      const tookMs = performance.now() - startMs;
      await rig.quiet();
      const startMiB = subject.takePeakMiB();

      await rig.hosted.setFaults({ isDown: true });
      await Promise.all([subject.reports('Unknown', clusters), sleep(OUTAGE_MS)]);
      await rig.hosted.setFaults({});
      const backAt = new Date();
      await subject.reports('Synced', clusters);
      const recoveredMs = Date.now() - backAt.getTime();
      await rig.quiet();
      const outageMiB = subject.takePeakMiB();
      const lists = await rig.hosted.audit({ user: CONTROLLER_USER, verbs: ['list'], resource: 'tuneds' });
      const times = lists.map(({ stageTimestamp }) => stageTimestamp).filter((at) => new Date(at) > backAt);
      const busiest = Math.max(...Object.values(countBy(times, (at) => at.slice(0, 19))));

      const rollout = await rollOut(rig, subject, pools, false);
      const peakMiB = Math.max(startMiB, outageMiB, subject.takePeakMiB());
      return [
        {
          work: 'an edit during the start, for the last in line',
          measured: `${time(editMs)}, in a start of ${time(tookMs)}`,
          target: { text: 'a tenth of the start', met: editMs <= tookMs / 10 },
        },
        {
          work: 'after an outage of all, until Synced',
          measured: `${time(recoveredMs)}, at most ${busiest} in a second`,
        },
        memoryRatio('peak memory in that outage, against the start', outageMiB, startMiB, 1),
        { work: 'a rollout, until Ready', measured: time(rollout.tookMs) },
        { work: 'peak memory', measured: `${count(peakMiB)} MiB`, target: atMost(peakMiB, 1024, ' MiB') },
      ];
    });
    figures.push(
      {
        work: 'the slowest probe',
        measured: time(slowestProbeMs),
        target: atMost(slowestProbeMs / 1000, PROBE_TIMEOUT_S, ' s'),
      },
      await leaseFigure(rig),
    );
    await subject.stop();
    return figures.map((one) => ({ ...one, work: `${count(clusters)} simulated clusters, ${one.work}` }));
  });
}

/** A first start, and an edit in each cluster, while the management server answers only so many requests. */
export function throttled(clusters = 1000): Promise<Figure[]> {
  return Rig.simulated(clusters, async (rig) => {
    const pools = (await rig.addClusters(clusters, 1)).flat();
    await rig.management.setFaults({ maxRequestsPerSecond: MAX_REQUESTS_PER_SECOND });
    const startMs = performance.now();
    const subject = await Subject.start(rig.management);
    await subject.reports('Synced', clusters);
    await rig.quiet();
    const tookMs = performance.now() - startMs;
    await rig.editAll(pools);
    await subject.reports('Synced', clusters);
    await sleep(7000);
    await rig.quiet();

    const { admin } = rig.management;
    const configMaps = await admin.list('ConfigMap');
    const stored = [
      configMaps.filter(({ data }) => data['status.json']?.includes('"state": "Synced"')),
      configMaps.filter(({ metadata }) => metadata.name === 'tunebridge-edits'),
      (await admin.list('Event')).filter(({ reason }) => reason === 'TuningEdited'),
    ];
    const requests = await rig.management.audit({ user: CONTROLLER_USER });
    const refused = requests.filter(({ responseStatus }) => responseStatus?.code === 429);
    const figures = [
      { work: 'first start, until every status is stored', measured: time(tookMs) },
      { work: 'requests that got a 429', measured: `${count(refused.length)} of ${count(requests.length)}` },
      none('statuses, records of edits and Events that were lost', 3 * clusters - stored.flat().length),
      await leaseFigure(rig),
    ];
    await subject.stop();
    const name = `${count(clusters)} simulated clusters at ${MAX_REQUESTS_PER_SECOND} requests a second`;
    return figures.map((one) => ({ ...one, work: `${name}, ${one.work}` }));
  });
}

async function leaseFigure({ management }: Rig): Promise<Figure> {
  const renewals = (await management.writes({ resource: 'leases' })).filter((one) => one.responseStatus?.code === 200);
  const times = [...renewals.map(({ stageTimestamp }) => Date.parse(stageTimestamp)), Date.now()];
  const gapMs = Math.max(...times.slice(1).map((at, index) => at - nth(times, index)));
  return {
    work: 'the longest gap between renewals of the Lease',
    measured: time(gapMs),
    target: atMost(gapMs / 1000, RENEW_DEADLINE_S, ' s'),
  };
}
