import { symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { startAgent, sysctls } from './rig.js';

describe('modules', () => {
  const file = '/etc/modprobe.d/tuned.conf';
  /** Records each call, in place of running it. */
  const recorder = (host: ScratchHost) => ({ hostExec: ['sh', '-c', 'echo "$@" >> "$0"', host.path('/calls')] });

  test('options are written, repaired, and replaced by what the file held before', async () => {
    const host = new ScratchHost({ [file]: '# from the package' });
    const { tune } = await startAgent(host);
    await tune('[modules]\nkvm=nested=1\nloop=');
    host.write(file, 'edited');
    await tune('[modules]\nkvm=nested=1\nloop=');
    expect(host.read(file)?.split('\n').slice(1)).toEqual(['options kvm nested=1']);
    await tune('[modules]\nkvm=nested=${f:exec:true}');
    expect(host.read(file)).toContain('options kvm nested=1');
    host.reboot();
    await tune(undefined);
    expect(host.read(file)).toBe('# from the package');
  });

  test('+r reloads a module once for each change of its options, and a reload that failed is not forgotten', async () => {
    const host = new ScratchHost({ '/sys/module/kvm_intel/refcnt': 0 });
    const failing = await startAgent(host);
    expect((await failing.tune('[modules]\nkvm-intel=+r nested=1')).errors).toEqual([
      expect.stringContaining('kvm-intel'),
    ]);
    const { tune } = await startAgent(host, recorder(host));
    await tune('[modules]\nkvm-intel=+r nested=1');
    await tune('[modules]\nkvm-intel=+r nested=1');
    expect(host.read('/calls')).toBe('modprobe --remove -- kvm-intel\nmodprobe -- kvm-intel');
  });

  test('+r reloads a module whose options were written before it was added', async () => {
    const host = new ScratchHost({ '/sys/module/kvm/refcnt': 0 });
    const { tune } = await startAgent(host, recorder(host));
    await tune('[modules]\nkvm=nested=1');
    expect(host.read('/calls')).toBeUndefined();
    await tune('[modules]\nkvm=+r nested=1');
    expect(host.read('/calls')).toBe('modprobe --remove -- kvm\nmodprobe -- kvm');
  });

  test('of two spellings of a module the later holds', async () => {
    const host = new ScratchHost();
    await (await startAgent(host)).tune('[modules]\nnf-conntrack=a=1\n[more]\ntype=modules\nnf_conntrack=b=2');
    expect(host.read(file)?.split('\n').slice(1)).toEqual(['options nf_conntrack b=2']);
  });

  test('no module is reloaded while its options cannot be written', async () => {
    const blocker = '/etc/modprobe.d/.tuned.conf.tunebridge-draft/blocker';
    const host = new ScratchHost({ '/sys/module/kvm/refcnt': 0, [blocker]: '' });
    const { errors } = await (await startAgent(host, recorder(host))).tune('[modules]\nkvm=+r nested=1');
    expect([errors[0], host.read('/calls')]).toEqual([expect.stringContaining(file), undefined]);
  });

  test('an options file that is masked by a link is reported, and what it leads to is left alone', async () => {
    const host = new ScratchHost({ '/dev/null': '', '/etc/modprobe.d/other.conf': '' });
    symlinkSync('/dev/null', host.path(file));
    const { tune } = await startAgent(host);
    const { errors } = await tune('[modules]\nkvm=nested=1');
    expect([host.read('/dev/null'), errors]).toEqual(['', [expect.stringContaining('it is a link to /dev/null')]]);
    expect((await tune('[modules]\nloop=')).errors).toEqual([]);
  });

  test('an index of modules that cannot be read does not hold back the keys', async () => {
    const host = new ScratchHost({ 'vm.a': 7, 'kernel.osrelease': '6.1', '/lib/modules/6.1/modules.dep/odd': '' });
    const { errors } = await (await startAgent(host)).tune(`${sysctls('vm.a=1')}\n[modules]\nkvm=nested=1`);
    expect([host.read('vm.a'), errors]).toEqual(['1', [expect.stringMatching(/^\[modules\]: /)]]);
  });

  test('a module that the kernel lacks is an error, and the others apply', async () => {
    const host = new ScratchHost({
      'kernel.osrelease': '6.1',
      '/lib/modules/6.1/modules.dep': 'kernel/net/br_netfilter.ko.xz: kernel/bridge.ko.xz',
    });
    const { errors } = await (await startAgent(host, recorder(host))).tune(
      '[modules]\nbr_netfilter=+r\nbr_netfliter=+r a=1',
    );
    expect(errors).toEqual([expect.stringMatching(/^br_netfliter: .*no such module/)]);
    expect([host.read('/calls'), host.read(file)]).toEqual(['modprobe -- br_netfilter', undefined]);
  });
});
