import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { WRITE_VERBS } from '../../hack/lib/audit.js';
import { Child } from '../../hack/lib/child.js';
import { eventually } from '../../hack/lib/eventually.js';
import { filesSecret } from '../../hack/lib/os-config-secret.js';
import { freePort, LOOPBACK } from '../../hack/lib/ports.js';
import { type PrivateKernel, startPrivateKernel } from '../../hack/lib/private-kernel.js';
import { createNode } from '../../hack/lib/stand-in-agent.js';
import { IsolatedProcess, MAIN } from '../../hack/lib/tunebridge.js';
import { configFiles, hostFiles, manyFiles, profileOfSize, profileWith } from './agent-profile.js';
import { atMost, count, type Figure, median, quantile, ratio, time } from './figures.js';
import { Measured } from './measured.js';
import { nth, type Pool, Rig, range } from './rig.js';
import { Subject } from './subject.js';

const SAMPLES = 180;
const WARM_UP = 20;
/** Lets the agent finish its report before the next sample begins. */
const GAP_MS = 100;
/** Two checks for drift, at the default interval. */
const IDLE_MS = 65_000;
const SIZES = [3, 300, 3000];
const SIZE_SAMPLES = 30;
const CLUSTER = 'blue';
const NODE = 'worker-1';
const PROBE = fileURLToPath(new URL('kernel-probe.mjs', import.meta.url));

/** The real controller and the real agent, over the real /proc/sys of a private namespace. */
export function agent(): Promise<Figure[]> {
  return Rig.with(async (rig) => {
    const kernel = await startPrivateKernel(rig.hosted.port);
    for (const [path, text] of Object.entries({ ...hostFiles, ...manyFiles(Math.max(...SIZES)) }))
      kernel.host.write(path, text);
    const pool = nth(await rig.addCluster(CLUSTER, 1), 0);
    const limit = nth(await rig.addLimitPools(1), 0);
    await createNode(rig.hosted.admin, NODE, { pool: pool.name });
    const probe = new Child(...kernel.inside(process.execPath, PROBE, kernel.host.path('net.core.somaxconn')));
    const controller = await Subject.start(rig.management);
    await controller.reports('Synced', 1);
    await eventually(() => probe.stdout.includes('ready'));

    const measure = async (name: string, ...flags: string[]): Promise<Figure[]> => {
      const subject = await startAgent(rig, kernel, flags);
      const [limitMs, oursMs]: [number[], number[]] = [[], []];
      for (const _ of range(WARM_UP + SAMPLES)) {
        limitMs.push(await rig.edit(limit, profileWith));
        oursMs.push(await editKernel(rig, pool, probe));
        await sleep(GAP_MS);
      }
      const ours = oursMs.slice(WARM_UP);
      return [
        ratio(`${name}, from an edit to the kernel, median`, median(ours), median(limitMs.slice(WARM_UP)), 4),
        { work: `${name}, from an edit to the kernel, p99`, measured: time(quantile(ours, 0.99)) },
        ...(await rest(rig, subject, name)),
      ];
    };

    const plain = await measure('The agent');
    await rig.hosted.admin.create(filesSecret('config', configFiles));
    // The namespace has no systemd, so `true` answers for it.
    const withFiles = await measure('With --config-secret', '--config-secret=config', '--host-exec=true');
    const missing = Object.keys(configFiles).find((path) => kernel.host.read(path) === undefined);
    if (missing !== undefined) throw new Error(`the agent did not write ${missing}`);
    const subject = await startAgent(rig, kernel, []);
    const sizes = await measureSizes(rig, pool, probe);
    await Promise.all([subject.stop(), controller.stop(), probe.kill()]);
    await kernel.stop();
    return [...plain, ...withFiles, ...sizes];
  });
}

/** With the flags and the environment that the chart gives it. */
async function startAgent(rig: Rig, kernel: PrivateKernel, flags: readonly string[]): Promise<Measured> {
  const { user } = await rig.hosted.clientCertificate(NODE);
  const env = { KUBECONFIG: rig.hosted.kubeconfigFile({ user }), NODE_NAME: NODE, UV_THREADPOOL_SIZE: '4' };
  const probe = `--health-probe-bind-address=${LOOPBACK}:${await freePort()}`;
  const args = ['agent', `--host-root=${kernel.host.root}`, `--target-namespace=${CLUSTER}`, probe, ...flags];
  return new Measured(new IsolatedProcess(...kernel.inside(process.execPath, MAIN, ...args), { env, keepChars: 4000 }));
}

/** One changed key, among more and more. Linear growth is ten times the time for ten times the keys. */
async function measureSizes(rig: Rig, pool: Pool, probe: Child): Promise<Figure[]> {
  const reportedHash = async (): Promise<string | undefined> =>
    (await rig.hosted.admin.get('Profile', `${CLUSTER}/${NODE}`)).metadata.annotations?.['tunebridge.dev/content-hash'];
  const mediansMs: number[] = [];
  for (const size of SIZES) {
    const samplesMs: number[] = [];
    for (const _ of range(SIZE_SAMPLES)) {
      const before = await reportedHash();
      samplesMs.push(await editKernel(rig, pool, probe, (value) => profileOfSize(size, value)));
      // Verifying every key takes longer than the gap, and would be charged to the next edit.
      await eventually(async () => (await reportedHash()) !== before);
      await sleep(GAP_MS);
    }
    mediansMs.push(median(samplesMs));
  }
  return [
    ratio('One changed key among 300, against one among 3', nth(mediansMs, 1), nth(mediansMs, 0), 2),
    ratio('One changed key among 3,000, against one among 300', nth(mediansMs, 2), nth(mediansMs, 1), 10),
  ];
}

async function editKernel(rig: Rig, pool: Pool, probe: Child, textWith = profileWith): Promise<number> {
  let wanted = '';
  const startNs = process.hrtime.bigint();
  await rig.edit(pool, (value) => textWith((wanted = value)));
  const seenNs = await eventually(() => new RegExp(`^${wanted} (\\d+)\n`, 'm').exec(probe.stdout)?.[1] ?? false);
  return Number(BigInt(seenNs) - startNs) / 1e6;
}

/** Lets an agent idle, and then stops it. */
async function rest(rig: Rig, subject: Measured, name: string): Promise<Figure[]> {
  await eventually(async () => {
    const { conditions } = (await rig.hosted.admin.get('Profile', `${CLUSTER}/${NODE}`)).status;
    const fault = conditions.find(({ reason }: { reason: string }) => reason !== 'AsExpected');
    if (fault !== undefined) throw new Error(`the profile did not apply in full: ${fault.message}`);
  });
  await sleep(2000);
  const written = () => rig.requests({ user: NODE, verbs: WRITE_VERBS });
  const [before, cpuBeforeMs] = [await written(), subject.cpuMs()];
  if (before === 0) throw new Error("the audit log has none of the agent's writes");
  await sleep(IDLE_MS);
  const writes = (await written()) - before;
  const corePercent = (100 * (subject.cpuMs() - cpuBeforeMs)) / IDLE_MS;
  const { now, peak } = subject.memoryMiB();
  await subject.stop();
  return [
    {
      work: `${name}, resident memory`,
      measured: `${count(now)} MiB at rest, ${count(peak)} MiB at its peak`,
      target: atMost(peak, 80, ' MiB'),
    },
    {
      work: `${name}, idle`,
      measured: `${corePercent.toFixed(2)}% of one core, ${writes} writes`,
      target: { text: 'no writes', met: writes === 0 },
    },
  ];
}
