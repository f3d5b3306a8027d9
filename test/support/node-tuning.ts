import { acceptAnnotation } from '../../src/api/names.js';
import type { Recommendation } from '../../src/api/tuned.js';
import { type Choice, type ChoiceInput, choose } from '../../src/tuned/desired/choose.js';
import type { NodeTuned } from '../../src/tuned/desired/skips.js';
import type { Tuning } from '../../src/tuned/desired/tuning.js';
import type { HostFacts } from '../../src/tuned/loader/host.js';
import { builtInPlugins } from '../../src/tuned/plugins/registry.js';
import { stockProfile } from '../../src/tuned/selection/pool.js';

type Texts = Readonly<Record<string, string>>;

/** A node on which nothing could be read. */
export const blankHost: HostFacts = { cmdline: '', variableFile: () => undefined };

export const twoSockets: HostFacts = {
  ...blankHost,
  onlineCpus: '0-6',
  presentCpus: '0-7',
  sockets: { 0: [0, 2, 4, 6], 1: [1, 3, 5] },
  cpuinfo: 'processor\t: 0\nvendor_id\t: AuthenticAMD\nflags\t\t: fpu hypervisor\n',
  uname: 'Linux worker-1 6.1.0 #1 SMP x86_64',
  isVirtual: true,
};

export interface NodeTunedShape {
  readonly name?: string;
  /** By default, one rule recommends the first profile for every node. */
  readonly recommend?: readonly Recommendation[];
  readonly accept?: string;
}

export function nodeTuned(profiles: Texts, { name = 'own', recommend, accept }: NodeTunedShape = {}): NodeTuned {
  const profile = Object.entries(profiles).map(([one, data]) => ({ name: one, data }));
  return {
    name,
    hostedName: name,
    annotations: accept === undefined ? {} : { [acceptAnnotation]: accept },
    spec: { profile, recommend: recommend ?? [{ profile: profile[0]?.name, priority: 20 }] },
  };
}

export type Around = Partial<Omit<ChoiceInput, 'stock' | 'tuneds'>> & { readonly stock?: Texts };

/** A text stands for one Tuned with that one profile. */
export function choiceOf(given: string | readonly NodeTuned[], { stock = {}, ...rest }: Around = {}): Choice {
  return choose({
    tuneds: typeof given === 'string' ? [nodeTuned({ p: given })] : given,
    stock: Object.entries(stock).map(([name, text]) => stockProfile(name, text, `/stock/${name}/tuned.conf`)),
    nodeLabels: {},
    plugins: builtInPlugins,
    host: twoSockets,
    allowsProgramKeys: false,
    ...rest,
  });
}

export function tuningOf(given: string | readonly NodeTuned[], around?: Around): Tuning {
  const choice = choiceOf(given, around);
  if (choice.state === 'resolved') return choice.tuning;
  throw new Error(`it does not resolve: ${JSON.stringify(choice.diagnostics)}`);
}

/** Each as `id=value`, or as the id alone if it has no value. */
export function writesOf({ assignments }: Tuning): string[] {
  return assignments.map(({ id, value }) => (value === undefined ? id : `${id}=${value}`));
}

export function diagnosticsOf({ diagnostics }: Pick<Tuning, 'diagnostics'>): string[] {
  return diagnostics.map(({ severity, message }) => `${severity}: ${message}`);
}
