import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { launch } from './launch.js';
import { removeFolder, tempFolder } from './owned.js';
import { freePort, LOOPBACK, onFreePort } from './ports.js';
import { getProgram } from './programs.js';

export interface Etcd {
  readonly url: string;
  readonly pid: number;
  /** Ends it and removes its data. */
  stop(): Promise<void>;
}

export async function startEtcd(): Promise<Etcd> {
  const program = await getProgram('etcd');
  return onFreePort(async (port) => {
    const name = randomUUID();
    const folder = tempFolder('etcd');
    const url = `http://${LOOPBACK}:${port}`;
    const peerUrl = `http://${LOOPBACK}:${await freePort()}`;
    const args = [
      `--name=${name}`,
      `--data-dir=${join(folder, 'data')}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=${name}=${peerUrl}`,
      '--unsafe-no-fsync',
    ];
    const child = await launch(program, args, () => hasMember(url, name));
    return {
      url,
      pid: child.pid,
      async stop() {
        await child.kill();
        removeFolder(folder);
      },
    };
  });
}

// A health check would also pass against another etcd that won the race for the port.
async function hasMember(url: string, name: string): Promise<boolean> {
  const signal = AbortSignal.timeout(2000);
  const response = await fetch(`${url}/v3/cluster/member/list`, { method: 'POST', body: '{}', signal });
  return (await response.text()).includes(name);
}
