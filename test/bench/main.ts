import { execFileSync } from 'node:child_process';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { getProgram } from '../../hack/lib/programs.js';
import { agent, keys } from './agent.js';
import { edits } from './edits.js';
import { type Figure, markdown } from './figures.js';
import { fleet } from './fleet.js';
import { gate } from './gate.js';
import { large } from './large.js';
import { largeCluster } from './large-cluster.js';
import { nodes } from './nodes.js';
import { overload, throttled } from './overload.js';
import { rollout } from './rollout.js';
import { soak } from './soak.js';
import { scale, start } from './start.js';
import { validate } from './validate.js';

const USAGE = `Usage: hack/bench [scenario...] [--size N] [--minutes 20]

  edits      one edit, drift repair and a burst, against the limit
  fleet      1,000 clusters: memory, an edit in each, idling, and a tenth of them hung
  nodes      the same for 100 clusters of 50 nodes, which report and come and go
  agent      from an edit to a real kernel in a private namespace; the agent's memory and idling
  keys       the same for one changed key among 3, 300 and 3,000
  large      sources of ten times the usual size, and at the size limit
  validate   awkward inputs at two sizes, through the command's checks and the webhook's
  soak       steady edits and clusters coming and going, for --minutes

These take another --size:

  start      a first start and a restart of 2,000 clusters, against a bare client
  scale      a first start of 10,000 simulated clusters, against a tenth of them
  overload   5,000 simulated clusters: an edit during the start, an outage of all, and a rollout
  throttled  1,000 simulated clusters, while the management cluster answers 429
  rollout    a FleetTuning to 1,000 clusters
  profile    the same with a whole Tuned of 4 KiB
  cluster    one cluster of 5,000 nodes, against a tenth of them
  gate       a gated pod on each of 1,000 nodes

With no scenario, all but the soak run. It exits 1 if a target is missed.
BENCH_NODE_FLAGS go to the controller's node, as --cpu-prof does for profiling.`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    size: { type: 'string' },
    minutes: { type: 'string', default: '20' },
    help: { type: 'boolean', short: 'h' },
  },
});
const size = values.size === undefined ? undefined : Number(values.size);
const minutes = Number(values.minutes);
const scenarios = new Map<string, () => Promise<Figure[]>>([
  ['edits', edits],
  ['fleet', fleet],
  ['nodes', nodes],
  ['agent', agent],
  ['keys', keys],
  ['start', () => start(size)],
  ['scale', () => scale(size)],
  ['overload', () => overload(size)],
  ['throttled', () => throttled(size)],
  ['rollout', () => rollout(size)],
  ['profile', () => rollout(size, true)],
  ['cluster', () => largeCluster(size)],
  ['gate', () => gate(size)],
  ['large', large],
  ['validate', () => Promise.resolve(validate())],
  ['soak', () => soak(minutes)],
]);
const chosen = positionals.length > 0 ? positionals : [...scenarios.keys()].filter((name) => name !== 'soak');
if (values.help || chosen.some((name) => !scenarios.has(name)) || ![size ?? 1, minutes].every((number) => number > 0)) {
  console.log(USAGE);
  process.exit(values.help ? 0 : 2);
}

const figures: Figure[] = [];
for (const name of chosen) {
  console.error(`Running ${name}`);
  figures.push(...((await scenarios.get(name)?.()) ?? []));
}
const kubernetes = execFileSync(await getProgram('kube-apiserver'), ['--version'], { encoding: 'utf8' }).trim();
const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(
  `${markdown(figures)}\n\ndocs/performance.md has the method.\nHardware: ${machine}, shared by everything; Node.js ${process.version}; ${kubernetes}.`,
);
process.exit(figures.some((figure) => figure.target?.met === false) ? 1 : 0);
