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
const SIZE_TURNS = 3;
const SAMPLES_IN_TURN = 10;
/** The controller checks and records an edit some 300 ms later. That grows with the keys, and is not the next edit's work. */
const SIZE_GAP_MS = 600;
const CLUSTER = 'blue';
const NODE = 'worker-1';
const PROBE = fileURLToPath(new URL('kernel-probe.mjs', import.meta.url));

interface Scene {
  readonly rig: Rig;
  readonly kernel: PrivateKernel;
  readonly pool: Pool;
  readonly limit: Pool;
  readonly probe: Child;
}

/** The real controller and the real agent, over the real /proc/sys of a private namespace. */
function inScene(measure: (scene: Scene) => Promise<Figure[]>): Promise<Figure[]> {
  return Rig.real(1, async (rig) => {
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
    const figures = await measure({ rig, kernel, pool, limit, probe });
    await Promise.all([controller.stop(), probe.kill()]);
    await kernel.stop();
    return figures;
  });
}

export function agent(): Promise<Figure[]> {
  return inScene(async ({ rig, kernel, pool, limit, probe }) => {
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
    return [...plain, ...withFiles];
  });
}

export function keys(): Promise<Figure[]> {
  return inScene(async (scene) => {
    const subject = await startAgent(scene.rig, scene.kernel, []);
    const figures = await measureSizes(scene, subject);
    await subject.stop();
    return figures;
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
async function measureSizes({ rig, pool, limit, probe }: Scene, subject: Measured): Promise<Figure[]> {
  const reportedHash = async (): Promise<string | undefined> =>
    (await rig.hosted.admin.find('Profile', `${CLUSTER}/${NODE}`))?.metadata.annotations?.[
      'tunebridge.dev/content-hash'
    ];
  const sample = async (size: number) => {
    const textWith = (value: string): string => profileOfSize(size, value);
    const [before, limitMs] = [await reportedHash(), await rig.edit(limit, textWith)];
    await sleep(GAP_MS);
    const oursMs = await editKernel(rig, pool, probe, textWith);
    await eventually(async () => (await reportedHash()) !== before);
    await sleep(SIZE_GAP_MS);
    return { size, limitMs, oursMs };
  };
  const samples: Awaited<ReturnType<typeof sample>>[] = [];
  // The sizes take turns, so that warming up and noise fall on each. The first edit of a turn changes more than one key.
  for (const size of range(SIZE_TURNS).flatMap(() => SIZES)) {
    await sample(size);
    for (const _ of range(SAMPLES_IN_TURN)) samples.push(await sample(size));
  }
  const medianAt = (size: number, whose: 'oursMs' | 'limitMs' = 'oursMs'): number =>
    median(samples.flatMap((one) => (one.size === size ? one[whose] : [])));
  return [
    ratio('One changed key among 300, against one among 3', medianAt(300), medianAt(3), 2),
    ratio('The same for the limit', medianAt(300, 'limitMs'), medianAt(3, 'limitMs')),
    ratio('One changed key among 3,000, against one among 300', medianAt(3000), medianAt(300), 10),
    ...SIZES.map((size) =>
      ratio(
        `One among ${count(size)}, against the limit`,
        medianAt(size),
        medianAt(size, 'limitMs'),
        size < 3000 ? 4 : undefined,
      ),
    ),
    { work: 'The agent, peak memory with 3,000 keys', measured: `${count(subject.memoryMiB().peak)} MiB` },
  ];
}

async function editKernel(rig: Rig, pool: Pool, probe: Child, textWith = profileWith): Promise<number> {
  let wanted = '';
  const { tookMs, startNs } = await rig.beginEdit(pool, (value) => textWith((wanted = value)));
  await tookMs;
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
