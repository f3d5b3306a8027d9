import assert from 'node:assert/strict';
import { eventually } from '../lib/eventually.js';
import { NoPrivateKernel, startPrivateKernel } from '../lib/private-kernel.js';
import { ScratchHost } from '../lib/scratch-host.js';
import { createNode } from '../lib/stand-in-agent.js';
import { IsolatedProcess, MAIN } from '../lib/tunebridge.js';
import { heading, NAMESPACE, PATIENCE, type Stage, say, show } from './stage.js';

const KEY = 'net.core.somaxconn';
const NODE = 'worker-1';

interface Place {
  readonly description: string;
  readonly host: ScratchHost;
  inside(command: string, ...args: string[]): [string, string[]];
  sysctl(key: string): Promise<string | undefined>;
}

async function findPlace(port: number): Promise<Place> {
  try {
    return { ...(await startPrivateKernel(port)), description: 'the real /proc/sys of a private namespace' };
  } catch (error) {
    if (!(error instanceof NoPrivateKernel)) throw error;
    say(`This machine ${error.message}`);
    const host = new ScratchHost({ [KEY]: 4096 });
    const description = 'a scratch host root, where /proc/sys is ordinary files';
    return { description, host, inside: (command, ...args) => [command, args], sysctl: async (key) => host.read(key) };
  }
}

/** Gives a command that reads the node's sysctl. */
export async function tuneNode(stage: Stage): Promise<string> {
  const { management, hosted } = stage;
  heading('8. Kernel: a node joins blue, and its agent applies the tuning');
  const place = await findPlace(hosted.blue.port);
  const holds = (value: string) => eventually(async () => (await place.sysctl(KEY)) === value, PATIENCE);
  say(`The node is ${place.description}. This machine's own sysctls do not change.`);
  say(`before: ${KEY} = ${await place.sysctl(KEY)}`);

  await createNode(hosted.blue.admin, NODE);
  const status = { nodeInfo: { bootID: await place.sysctl('kernel.random.boot_id') } };
  await hosted.blue.admin.mergePatch('Node', NODE, { status }, { subresource: 'status' });
  const args = ['agent', '--node-name', NODE, '--host-root', place.host.root];
  say(`$ tunebridge ${args.join(' ')} &`);
  const env = { KUBECONFIG: hosted.blue.kubeconfigFile() };
  const agent = new IsolatedProcess(...place.inside(process.execPath, MAIN, ...args), { env, keepChars: 100_000 });
  await holds('16384').catch(() => assert.fail(`the agent did not tune the node:\n${agent.lastLines()}`));
  say(`after:  ${KEY} = ${await place.sysctl(KEY)}`);

  heading('9. Status: the node is current');
  await eventually(async () => {
    const { data } = await management.admin.get('ConfigMap', `${NAMESPACE}/tunebridge-status-blue`);
    const { state, pools } = JSON.parse(data['status.json']);
    return state === 'Synced' && pools[0]?.nodes?.current === 1;
  }, PATIENCE);
  assert.match(await show(stage, ['status', '--cluster', 'blue'], 0), /workers +Synced +1 +1 /);
  say(`\nok: ${KEY} = ${await place.sysctl(KEY)}, read back from ${place.description}`);
  return place.inside('cat', place.host.path(KEY)).flat().join(' ');
}
