import { mkdirSync, readlinkSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { startAgent, sysctls } from './rig.js';

const keys = [
  'kernel.pid_max',
  'vm.memfd_noexec',
  'net.core.somaxconn',
  'kernel.shmmni',
  'kernel.domainname',
  'user.max_pid_namespaces',
  'vm.swappiness',
];

test.for<[string, string, string[], string]>([
  ['pid', '6.14.0-rc1', ['kernel.pid_max', 'vm.memfd_noexec'], 'hostPID'],
  ['pid', '6.9.12', ['vm.memfd_noexec'], 'hostPID'],
  ['net', '6.1', ['net.core.somaxconn'], 'hostNetwork'],
  ['ipc', '6.1', ['kernel.shmmni'], 'hostIPC'],
  ['uts', '6.1', ['kernel.domainname'], 'hostNetwork'],
  ['user', '6.1', ['user.max_pid_namespaces'], 'hostUsers'],
])(
  "outside the node's %s namespace on Linux %s, the agent says that it cannot set %j",
  async ([kind, release, refused, setting]) => {
    const host = new ScratchHost({ ...Object.fromEntries(keys.map((key) => [key, 1])), 'kernel.osrelease': release });
    mkdirSync(host.path('/proc/1/ns'), { recursive: true });
    for (const one of ['pid', 'net', 'ipc', 'uts', 'user']) {
      symlinkSync(one === kind ? `${one}:[1]` : readlinkSync(`/proc/self/ns/${one}`), host.path(`/proc/1/ns/${one}`));
    }
    const { errors } = await (await startAgent(host)).tune(sysctls(...keys.map((key) => `${key}=2`)));
    expect(keys.filter((key) => host.read(key) === '1')).toEqual(refused);
    expect(errors).toEqual(refused.map((key) => expect.stringMatching(`^${key}: .*"${setting}: true"`)));
  },
);
