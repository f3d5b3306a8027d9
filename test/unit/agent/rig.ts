import { pino } from 'pino';
import type { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { NodeReconciler, type NodeReconcilerOptions } from '../../../src/agent/reconciler.js';
import { StateFile } from '../../../src/agent/state/file.js';
import type { AgentInputs } from '../../../src/agent/watcher.js';
import { hostedPoolLabel, pausedAnnotation } from '../../../src/api/names.js';
import { HostPrograms } from '../../../src/host/programs.js';
import { HostRoot } from '../../../src/host/root.js';
import type { Sysctls } from '../../../src/tuned/layers/sysctls.js';
import { FakeClock } from '../../support/fake-clock.js';
import { generatedTuned } from '../../support/generated.js';

const versioned = { namespace: '', uid: 'uid', resourceVersion: '1' };

export const sysctls = (...lines: string[]) => ['[sysctl]', ...lines].join('\n');

export interface TuneOptions {
  /** The global scope, in the generated Tuned of `ALL`. */
  readonly layers?: Sysctls;
  /** Those of the FleetTuning `baseline`. */
  readonly defaults?: Sysctls;
  readonly paused?: boolean;
  readonly profile?: string;
  readonly annotations?: Readonly<Record<string, string>>;
}

/** One run of an agent, without its API server. */
export async function startAgent(
  host: ScratchHost,
  overrides: Partial<NodeReconcilerOptions> & { hostExec?: string[] } = {},
) {
  const root = new HostRoot(host.root);
  const clock = new FakeClock();
  const lines: Record<string, string>[] = [];
  const logger = pino({}, { write: (line) => void lines.push(JSON.parse(line)) });
  // `false` stands in for the host's programs, so that no test can reach this machine's.
  const programs = new HostPrograms(root, overrides.hostExec ?? ['false']);
  const context = { root, programs, clock, logger, dryRun: false, allowsProgramKeys: false, ...overrides };
  const store = await StateFile.open(context);
  const reconciler = new NodeReconciler({ ...context, store });

  /** `undefined` is no Tuned at all. */
  const inputsOf = (data: string | undefined, options: TuneOptions = {}): AgentInputs => {
    const { profile = 'p', annotations = {}, layers, defaults, paused } = options;
    const spec = { profile: [{ name: profile, data }], recommend: [{ profile, priority: 20 }] };
    const tuneds = [
      ...(data === undefined ? [] : [{ name: 't', labels: { [hostedPoolLabel]: 'w' }, annotations, spec }]),
      ...((layers ?? defaults) ? [{ ...generatedTuned('ALL', layers ?? {}, {}, defaults), annotations: {} }] : []),
    ].map((tuned) => ({ ...versioned, generation: 1, digest: '', ...tuned }));
    return {
      node: { ...versioned, name: 'n', labels: {}, annotations: paused ? { [pausedAnnotation]: 'true' } : {} },
      pool: 'w',
      tuneds,
    };
  };
  /** As the agent's loop does, it tries the short way first. */
  const tune = async (data: string | undefined, options: TuneOptions = {}) => {
    await reconciler.writeEdit(inputsOf(data, options));
    const snapshot = (await reconciler.reconcile(inputsOf(data, options)))!;
    const said = (severity: string) =>
      snapshot.diagnostics.filter((one) => one.severity === severity).map((one) => one.message);
    return { ...snapshot, errors: said('error'), warnings: said('warning') };
  };
  /** The keys written or restored since the last call. */
  const writes = () =>
    lines
      .splice(0)
      .filter(({ msg }) => /^(wrote|restored) a key/.test(msg ?? ''))
      .map(({ key, to }) => `${key}=${to}`);
  return {
    store,
    reconciler,
    inputsOf,
    revert: () => reconciler.revert(),
    reported: () => reconciler.bootTuning()(),
    clock,
    tune,
    edit: (data: string | undefined, options?: TuneOptions) => reconciler.writeEdit(inputsOf(data, options)),
    writes,
    offline: () => reconciler.reconcile(undefined),
  };
}
