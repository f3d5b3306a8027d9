import { execFileSync } from 'node:child_process';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { getProgram } from '../../hack/lib/programs.js';
import { agent, keys } from './agent.js';
import { edits } from './edits.js';
import { type Figure, markdown } from './figures.js';
import { fleet, POOLS_PER_CLUSTER } from './fleet.js';
import { large } from './large.js';
import { nodes } from './nodes.js';
import { rollout } from './rollout.js';
import { scale } from './scale.js';
import { soak } from './soak.js';
import { validate } from './validate.js';

const USAGE = `Usage: hack/bench [scenario...] [--sizes 10,100,1000] [--minutes 20]

  edits   one edit, drift repair and a burst, against the limit
  fleet   1,000 clusters: memory, an edit in each, idling, and a tenth of them hung
  nodes   the same for 100 clusters of 50 nodes, which report and come and go
  agent   from an edit to a real kernel in a private namespace; the agent's memory and idling
  keys    the same for one changed key among 3, 300 and 3,000
  rollout a FleetTuning to as many clusters as the largest of --sizes
  profile the same with a whole Tuned of 4 KiB
  scale   cold start and memory at each of --sizes
  large   sources of ten times the usual size, and at the size limit
  validate awkward inputs at two sizes, through the command's checks and the webhook's
  soak    steady edits and clusters coming and going, for --minutes

With no scenario, all but the soak run. It exits 1 if a target is missed.
BENCH_NODE_FLAGS go to the controller's node, as --cpu-prof does for profiling.`;

const METHOD = `Method: real API servers on loopback, and the controller as a separate process with the chart's flags.
The limit is a client that writes the ConfigMap and then the Tuned, on the same servers in the same run. Both are
timed from the start of the first write to the event on a hosted watch. Requests are counted from the audit logs,
without Leases. One server plays every hosted cluster; in a fleet each has its own Secret, client certificate,
connection, target namespace and ${POOLS_PER_CLUSTER} pools. The clusters of 50 nodes share their Nodes, and each has
its own Profiles. The agent's edits are timed until the kernel holds the value. Validation is timed in this process,
as CPU time for each unit of size, at one size against a quarter of it.`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    sizes: { type: 'string', default: '10,100,1000' },
    minutes: { type: 'string', default: '20' },
    help: { type: 'boolean', short: 'h' },
  },
});
const sizes = values.sizes.split(',').map(Number);
const minutes = Number(values.minutes);
const scenarios = new Map<string, () => Promise<Figure[]>>([
  ['edits', edits],
  ['fleet', fleet],
  ['nodes', nodes],
  ['agent', agent],
  ['keys', keys],
  ['rollout', () => rollout(Math.max(...sizes))],
  ['profile', () => rollout(Math.max(...sizes), true)],
  ['scale', () => scale(sizes)],
  ['large', large],
  ['validate', () => Promise.resolve(validate())],
  ['soak', () => soak(minutes)],
]);
const chosen = positionals.length > 0 ? positionals : [...scenarios.keys()].filter((name) => name !== 'soak');
if (values.help || chosen.some((name) => !scenarios.has(name)) || ![...sizes, minutes].every((number) => number > 0)) {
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
  `${markdown(figures)}\n\n${METHOD}\n\nHardware: ${machine}, shared by everything; Node.js ${process.version}; ${kubernetes}.`,
);
process.exit(figures.some((figure) => figure.target?.met === false) ? 1 : 0);
