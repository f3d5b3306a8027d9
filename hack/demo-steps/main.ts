import { MAIN } from '../lib/tunebridge.js';
import { tuneNode } from './node.js';
import { heading, say, setStage } from './stage.js';
import { tellStory } from './story.js';

const args = process.argv.slice(2);
const keep = args.includes('--keep');
if (args.some((arg) => arg !== '--keep')) {
  console.log(
    'Usage: hack/demo [--keep]\n\n  --keep  leave the clusters, the controller and the agent up until Ctrl-C',
  );
  process.exit(args.includes('--help') || args.includes('-h') ? 0 : 2);
}

// The servers and their files go when this process exits.
let finished = false;
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(finished ? 0 : 130));

try {
  heading('Starting a management cluster and three hosted clusters: four real API servers, on loopback');
  const stage = await setStage();
  await tellStory(stage);
  const readCommand = await tuneNode(stage);
  finished = true;
  heading('Every step held.');
  if (!keep) process.exit(0);

  say('The clusters, the controller and the agent stay up until Ctrl-C. In another terminal:\n');
  say(
    `export KUBECONFIG=${stage.kubeconfig}\nnode ${MAIN} status --watch\nkubectl edit configmap tuned-workers\n${readCommand}\n`,
  );
  for (const [name, server] of Object.entries(stage.hosted)) {
    say(`${name}: ${server.kubeconfigFile()}${name === 'red' ? ' (down)' : ''}`);
  }
} catch (error) {
  console.error(`\nThe demo failed: ${error instanceof Error ? error.message : String(error)}`);
  process.exit(1);
}
