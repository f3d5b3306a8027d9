import { setTimeout as sleep } from 'node:timers/promises';
import sumBy from 'lodash/sumBy.js';
import type { ApiEndpoint } from '../../hack/lib/endpoint.js';
import { eventually } from '../../hack/lib/eventually.js';
import { freePort, LOOPBACK } from '../../hack/lib/ports.js';
import { IsolatedProcess, MAIN } from '../../hack/lib/tunebridge.js';
import { chartEnv } from './chart-env.js';
import { Measured } from './measured.js';

const LEAST_MS_PER_CLUSTER = 0.5;

/** The controller, as a separate process with the flags and the environment that the chart gives it. */
export class Subject extends Measured {
  private constructor(
    child: IsolatedProcess,
    readonly metricsUrl: string,
    readonly probeUrl: string,
  ) {
    super(child);
  }

  static async start(management: ApiEndpoint, { probeStalls = false, main = MAIN } = {}): Promise<Subject> {
    const [metrics, probes] = [`${LOOPBACK}:${await freePort()}`, `${LOOPBACK}:${await freePort()}`];
    const listeners = ['--metrics-bind-address', metrics, '--health-probe-bind-address', probes];

    const nodeFlags = process.env.BENCH_NODE_FLAGS?.split(' ') ?? [];
    if (probeStalls) nodeFlags.push(`--import=${new URL('stall-probe.mjs', import.meta.url).href}`);
    const env = { KUBECONFIG: management.kubeconfigFile(), ...chartEnv() };
    const child = new IsolatedProcess(process.execPath, [...nodeFlags, main, 'run', '--leader-elect', ...listeners], {
      env,
      keepChars: 4000,
    });
    return new Subject(child, `http://${metrics}/metrics`, `http://${probes}/healthz`);
  }

  /** Each sample by its name and labels, as `/metrics` spells them. */
  async metrics(): Promise<Map<string, number>> {
    const lines = (await (await fetch(this.metricsUrl)).text()).split('\n').filter((line) => /^[a-z]/.test(line));
    return new Map(
      lines.map((line) => [line.slice(0, line.lastIndexOf(' ')), Number(line.slice(line.lastIndexOf(' ')))]),
    );
  }

  /** How many clusters wait for their turn. */
  async waiting(): Promise<number> {
    return sumBy([...(await this.metrics())], ([name, value]) => (name.startsWith('tunebridge_waiting_') ? value : 0));
  }

  /** How long the liveness probe takes to pass. */
  async probeMs(): Promise<number> {
    const startMs = performance.now();
    const answer = await (await fetch(this.probeUrl)).text();
    if (answer !== 'ok\n') throw new Error(`the probe fails: ${answer}`);
    return performance.now() - startMs;
  }

  /** It asks seldom while many are missing, since its scrapes count in the controller's CPU time. */
  async reports(state: string, clusters: number): Promise<void> {
    await eventually(
      async () => {
        if (!this.child.running) return true;
        const missing = Math.abs(clusters - ((await this.metrics()).get(`tunebridge_clusters{state="${state}"}`) ?? 0));
        await sleep(missing * LEAST_MS_PER_CLUSTER);
        return missing === 0;
      },
      { timeoutMs: 1_800_000, intervalMs: 50 },
    );
    if (!this.child.running) throw new Error(`the controller has exited:\n${this.child.lastLines()}`);
  }

  /** The longest that the event loop was held since the last call. It needs `probeStalls`. */
  async longestStallMs(): Promise<number> {
    const before = this.child.stdout;
    this.child.signal('SIGUSR2');
    await eventually(() => this.child.stdout !== before, { intervalMs: 5 });
    return Number(this.child.stdout.slice(before.length));
  }
}
