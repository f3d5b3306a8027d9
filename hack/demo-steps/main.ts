import { MAIN } from '../lib/tunebridge.js';
import { BACKLOG } from './node.js';
import { heading, type Stage, say, setStage } from './stage.js';
import { tellStory } from './story.js';

const USAGE = `Usage: hack/demo [--keep | --empty]

  --keep   afterwards, leave the clusters, the controller, the gate and the agents up until Ctrl-C
  --empty  start the clusters and nothing else, to try the charts and commands on`;

const [option, ...rest] = process.argv.slice(2);
if (rest.length > 0 || ![undefined, '--keep', '--empty'].includes(option)) {
  console.log(USAGE);
  process.exit(option === '--help' || option === '-h' ? 0 : 2);
}

// The servers and their files go when this process exits.
let finished = false;
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(finished ? 0 : 130));

try {
  heading('Starting a management cluster and three hosted clusters: four real API servers, on loopback');
  const stage = await setStage();
  if (option === '--empty') {
    invite(stage, ['kubectl create secret generic blue --from-file=kubeconfig=$BLUE']);
  } else {
    const node = await tellStory(stage);
    heading('Every step held.');
    if (option === undefined) process.exit(0);
    const read = node.inside('cat', node.host.path(BACKLOG)).flat().join(' ');
    invite(stage, ['tunebridge status', 'kubectl edit configmap tuned-workers', `${read}   # on ${node.name}`]);
  }
  finished = true;
} catch (error) {
  console.error(`\nThe demo failed: ${error instanceof Error ? error.message : String(error)}`);
  process.exit(1);
}

function invite({ kubeconfig, hosted }: Stage, suggestions: readonly string[]): void {
  say('Everything stays up until Ctrl-C. In another terminal:\n');
  say(`export KUBECONFIG=${kubeconfig}`);
  for (const [name, server] of Object.entries(hosted)) say(`${name.toUpperCase()}=${server.kubeconfigFile()}`);
  say(`alias tunebridge='node ${MAIN}'\n\n${suggestions.join('\n')}`);
}
