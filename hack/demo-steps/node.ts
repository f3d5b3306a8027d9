import assert from 'node:assert/strict';
import type { ApiServer } from '../lib/api-server.js';
import { eventually } from '../lib/eventually.js';
import { NoPrivateKernel, type PrivateKernel, startPrivateKernel } from '../lib/private-kernel.js';
import { ScratchHost } from '../lib/scratch-host.js';
import { createNode } from '../lib/stand-in-agent.js';
import { IsolatedProcess, MAIN } from '../lib/tunebridge.js';
import { PATIENCE } from './stage.js';

export const BACKLOG = 'net.core.somaxconn';
export const KEEPALIVE = 'net.ipv4.tcp_keepalive_time';
export const FIN_TIMEOUT = 'net.ipv4.tcp_fin_timeout';

interface Place extends Pick<PrivateKernel, 'host' | 'inside'> {
  readonly description: string;
  sysctl(key: string): Promise<string | undefined>;
}

export interface DemoNode extends Place {
  readonly name: string;
  /** Starts a command on the node, under its host root. */
  run(line: string): IsolatedProcess;
  startAgent(): void;
  holds(key: string, value: string | undefined): Promise<void>;
}

/** Adds a Node to the pool `workers`. It has no agent yet. */
export async function joinNode(cluster: ApiServer, name: string): Promise<DemoNode> {
  const place = await findPlace(cluster.port);
  await createNode(cluster.admin, name);
  const status = { nodeInfo: { bootID: await place.sysctl('kernel.random.boot_id') } };
  await cluster.admin.mergePatch('Node', name, { status }, { subresource: 'status' });

  const run = (line: string): IsolatedProcess =>
    new IsolatedProcess(...place.inside(process.execPath, MAIN, ...line.split(' '), '--host-root', place.host.root), {
      env: { KUBECONFIG: cluster.kubeconfigFile() },
      keepChars: 100_000,
    });
  let agent: IsolatedProcess | undefined;
  return {
    ...place,
    name,
    run,
    startAgent() {
      agent = run(`agent --node-name ${name}`);
    },
    async holds(key, value) {
      await eventually(async () => (await place.sysctl(key)) === value, PATIENCE).catch(() =>
        assert.fail(`${key} did not become ${value} on ${name}. Its agent said:\n${agent?.lastLines()}`),
      );
    },
  };
}

async function findPlace(port: number): Promise<Place> {
  try {
    return { ...(await startPrivateKernel(port)), description: 'the real /proc/sys of a private namespace' };
  } catch (error) {
    if (!(error instanceof NoPrivateKernel)) throw error;
    const host = new ScratchHost({ [BACKLOG]: 4096, [KEEPALIVE]: 7200, [FIN_TIMEOUT]: 60 });
    const description = `a folder of ordinary files, since this machine ${error.message}`;
    return { description, host, inside: (command, ...args) => [command, args], sysctl: async (key) => host.read(key) };
  }
}
