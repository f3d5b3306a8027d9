import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { KernelFileBackend } from '../../../src/agent/backends/kernel-file.js';
import type { EngineContext } from '../../../src/agent/engine/backend.js';
import { profileConditions } from '../../../src/agent/snapshot.js';
import { readSysctls } from '../../../src/scopes/scope.js';
import { startAgent } from './rig.js';

/** `afterWrite` is what the kernel makes of a write. If it throws, the write is refused. */
async function scopeOn(host: ScratchHost, afterWrite = (_path: string) => {}) {
  class Kernel extends KernelFileBackend {
    override async write(path: string, value: string) {
      const before = host.read(path)!;
      await super.write(path, value);
      try {
        afterWrite(path);
      } catch (error) {
        host.write(path, before);
        throw error;
      }
    }
  }
  const { tune } = await startAgent(host, { backends: (context: EngineContext) => [new Kernel(context)] });
  return (...lines: string[]) => tune(undefined, { layers: readSysctls(lines.join('\n')).sysctls });
}

test.for([
  ['net.ipv6.ip6frag_low_thresh', 'net.ipv6.ip6frag_high_thresh'],
  ['net.sctp.rto_min', 'net.sctp.rto_max'],
  ['dev.some.a_least', 'dev.some.b_most'],
] as const)('%s and %s, which bound each other, hold after each pass and are restored', async ([low, high]) => {
  const host = new ScratchHost({ [low]: 300, [high]: 400 });
  const read = () => [low, high].map((key) => Number(host.read(key)));
  const setScope = await scopeOn(host, () => {
    if (read()[0]! > read()[1]!) throw Object.assign(new Error('refused'), { code: 'EINVAL' });
  });
  for (const values of [[10, 20], [800, 900], undefined, [800, 900], [10, 20], undefined]) {
    const { diagnostics } = await setScope(...(values ? [`${high} = ${values[1]}`, `${low} = ${values[0]}`] : []));
    expect([read(), diagnostics]).toEqual([values ?? [300, 400], []]);
  }
});

test.for([
  ['net.ipv6.conf.all.disable_ipv6', 'net.ipv6.conf.a0.disable_ipv6'],
  ['net/ipv4/conf/all/forwarding', 'net.ipv4.conf.a0/100.forwarding'],
  ['kernel.watchdog', 'kernel.nmi_watchdog'],
] as const)('%s resets %s, and yet both hold after each pass', async ([written, narrow]) => {
  const broad = written.replaceAll('/', '.');
  const host = new ScratchHost({ [broad]: 0, [narrow]: 0 });
  const setScope = await scopeOn(host, (path) => {
    if (host.path(path) === host.path(broad)) host.write(narrow, host.read(broad)!);
  });
  for (const values of [['1', '0'], ['0', '0'], ['1', '0'], ['0', '1'], undefined]) {
    const { diagnostics } = await setScope(
      ...(values ? [`${narrow} = ${values[1]}`, `${written} = ${values[0]}`] : []),
    );
    expect([host.read(broad), host.read(narrow), diagnostics]).toEqual([...(values ?? ['0', '0']), []]);
  }
});

test.for([
  ['vm.overcommit_ratio', 'vm.overcommit_kbytes'],
  ['vm.overcommit_kbytes', '-vm.overcommit_ratio'],
  ['-vm.dirty_background_ratio', 'vm.dirty_background_bytes'],
] as const)('of %s and then %s, the later line holds, and no reboot is advised', async (written) => {
  const [earlier = '', later = ''] = written.map((key) => key.replace('-', ''));
  const host = new ScratchHost({ [earlier]: 0, [later]: 0 });
  const snapshot = await (await scopeOn(host))(`${written[0]} = 20`, `${written[1]} = 30`);
  const status = JSON.stringify(profileConditions(snapshot, [], new Date()));
  expect([host.read(earlier), host.read(later), snapshot.errors]).toEqual(['0', '30', []]);
  expect(status).toContain(`${earlier}: it is cancelled`);
  expect(status).not.toContain('reboot');
});
