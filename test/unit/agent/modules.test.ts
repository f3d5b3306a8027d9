import { appendFileSync, chmodSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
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
    host.write(file, host.read(file)!.replace('nested=1', 'nested=0'));
    await tune('[modules]\nkvm=nested=1\nloop=');
    expect(host.read(file)?.split('\n').slice(2)).toEqual(['options kvm nested=1']);
    await tune('[modules]\nkvm=nested=${f:exec:true}');
    expect(host.read(file)).toContain('options kvm nested=1');
    host.reboot();
    await tune(undefined);
    expect(host.read(file)).toBe('# from the package');
  });

  describe("a host's own file", () => {
    const bytesOn = (host: ScratchHost) => readFileSync(host.path(file), 'latin1');
    const modeOn = (host: ScratchHost) => statSync(host.path(file)).mode & 0o7777;
    function hostWith(text: string): ScratchHost {
      const host = new ScratchHost({ [file]: '' });
      writeFileSync(host.path(file), text, 'latin1');
      chmodSync(host.path(file), 0o600);
      return host;
    }

    test.for([
      '# caf\u00e9\nblacklist nouveau\n',
      'blacklist nouveau',
      '',
      '\n',
      'a\r\n\0',
      'options kvm nested=0 b=1\n',
      'options kvm nested=1\n',
    ])('with %j stays in force above our lines, and comes back exactly', async (text) => {
      const host = hostWith(text);
      for (const options of ['nested=1', 'nested=2 name=\u00e9']) {
        expect((await (await startAgent(host)).tune(`[modules]\nkvm=${options}`)).diagnostics).toEqual([]);
        expect([bytesOn(host).slice(0, text.length), modeOn(host)]).toEqual([text, 0o600]);
        expect(host.read(file)?.split('\n').at(-1)).toBe(`options kvm ${options}`);
      }
      expect((await (await startAgent(host)).revert()).diagnostics).toEqual([]);
      expect([bytesOn(host), modeOn(host)]).toEqual([text, 0o600]);
    });

    test('keeps what the host adds meanwhile, and our value stays the last word', async () => {
      const host = hostWith('blacklist a\n');
      const { tune, writes } = await startAgent(host);
      await tune('[modules]\nkvm=nested=1');
      writes();
      appendFileSync(host.path(file), 'options loop max_loop=8\n');
      expect([(await tune('[modules]\nkvm=nested=1')).diagnostics, writes()]).toEqual([[], []]);
      appendFileSync(host.path(file), 'options kvm nested=0\n');
      expect((await tune('[modules]\nkvm=nested=1')).warnings).toHaveLength(1);
      expect(bytesOn(host)).toMatch(/nested=0\n#.*\noptions kvm nested=1\n$/);
      const all = 'blacklist a\noptions loop max_loop=8\noptions kvm nested=0\n';
      expect(JSON.parse(host.read('/var/lib/tunebridge/state.json')!).moduleFile).toEqual({ original: all });
      await tune(undefined);
      expect(bytesOn(host)).toBe(all);
    });

    test.for(['', '# Written by the tunebridge agent, which undoes any edit.\n'])(
      'is told from our lines under the heading %j',
      async (heading) => {
        const host = new ScratchHost();
        await (await startAgent(host)).tune('[modules]\nkvm=nested=1');
        host.write(file, `${heading}options kvm nested=1\noptions loop max_loop=8`);
        await (await startAgent(host)).tune(undefined);
        expect(bytesOn(host)).toBe('options loop max_loop=8\n');
      },
    );

    test.for(['[modules]\nkvm=nested=1', undefined])(
      'that an earlier release has replaced is put back under %j',
      async (text) => {
        const host = hostWith('# caf\u00e9\nblacklist nouveau\n');
        await (await startAgent(host)).tune('[modules]\nkvm=nested=1');
        host.write(file, '# Written by the tunebridge agent, which undoes any edit.\noptions kvm nested=1');
        chmodSync(host.path(file), 0o644);
        const { tune } = await startAgent(host);
        expect((await tune(text)).diagnostics).toEqual([]);
        expect(bytesOn(host)).toMatch(/^blacklist nouveau$/m);
        await tune(undefined);
        expect([bytesOn(host), modeOn(host)]).toEqual(['# caf\u00e9\nblacklist nouveau\n', 0o600]);
        expect(readdirSync(host.path('/var/lib/tunebridge'))).toEqual(['state.json']);
      },
    );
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

  test("a module of the host's that a failed reload has left out does not become the agent's", async () => {
    const [host, text] = [new ScratchHost({ '/sys/module/kvm/refcnt': 0 }), '[modules]\nkvm=+r nested=1'];
    await (await startAgent(host)).tune(text);
    host.remove('/sys/module/kvm');
    const { tune, store } = await startAgent(host, recorder(host));
    await tune(text);
    expect([host.read('/calls'), store.state.ownModules ?? []]).toEqual(['modprobe -- kvm', []]);
  });

  test('+r reloads a module whose options were written before it was added', async () => {
    const host = new ScratchHost({ '/sys/module/kvm/refcnt': 0 });
    const { tune } = await startAgent(host, recorder(host));
    await tune('[modules]\nkvm=nested=1');
    expect(host.read('/calls')).toBeUndefined();
    await tune('[modules]\nkvm=+r nested=1');
    expect(host.read('/calls')).toBe('modprobe --remove -- kvm\nmodprobe -- kvm');
  });

  test.for<[string, Record<string, string>, boolean]>([
    ['nbd', {}, true],
    ['vxlan', {}, false],
    ['vendor', {}, false],
    ['nbd', { '/sys/module/nbd/drivers/pci:nbd/0000:00:01.0/uevent': '' }, false],
    ['nbd', { '/etc/modules-load.d/a.conf': '# ours\nloop\n nbd' }, false],
  ])('%s, which the agent loaded, with %j is unloaded when it leaves: %s', async ([name, files, isUnloaded]) => {
    const index = ['kernel/drivers/block/nbd.ko.xz:', 'kernel/drivers/net/vxlan/vxlan.ko:', 'updates/vendor.ko:'];
    const host = new ScratchHost({ 'kernel.osrelease': '6.1', '/lib/modules/6.1/modules.dep': index.join('\n') });
    await (await startAgent(host, recorder(host))).tune(`[modules]\n${name}=+r`);
    for (const [path, text] of Object.entries({ [`/sys/module/${name}/refcnt`]: '0', ...files }))
      host.write(path, text);
    const { tune } = await startAgent(host, recorder(host));
    await tune(`[modules]\n${name}=+r`);
    await tune(undefined, { paused: true });
    expect(host.read('/calls')).toBe(`modprobe -- ${name}`);
    await tune(undefined);
    await tune(undefined);
    expect(host.read('/calls')?.split('\n').slice(1)).toEqual(isUnloaded ? [`rmmod -- ${name}`] : []);
  });

  test.for<[string, Record<string, string>]>([
    ['vxlan', { 'kernel.osrelease': '6.1', '/lib/modules/6.1/modules.dep': 'kernel/drivers/net/vxlan/vxlan.ko:' }],
    ['ena', { '/sys/module/ena/drivers/pci:ena/0000:00:05.0/net/eth0/mtu': '9001' }],
  ])(
    '+r does not take %s from under the network, and says until a reboot that its options wait',
    async ([name, files]) => {
      const host = new ScratchHost({ [`/sys/module/${name}/refcnt`]: 0, ...files });
      const tune = async () => (await startAgent(host, recorder(host))).tune(`[modules]\n${name}=+r debug=1`);
      for (const _ of [1, 2]) expect((await tune()).warnings).toEqual([expect.stringMatching(/not in force.*reboot/)]);
      host.reboot();
      expect([(await tune()).diagnostics, host.read('/calls')]).toEqual([[], undefined]);
      expect(host.read(file)).toContain(`options ${name} debug=1`);
    },
  );

  test.for(['debug=2', 'debug=1 hidden=2'])(
    '%s, for which a module must wait, does not show as held',
    async (options) => {
      const host = new ScratchHost({ '/sys/module/nbd/refcnt': 0, '/sys/module/nbd/parameters/debug': 1 });
      const { settings } = await (await startAgent(host)).tune(`[modules]\nnbd=${options}`);
      expect(settings).toMatchObject([{ state: 'skipped', why: expect.stringMatching(/not in force.*reboot/) }]);
    },
  );

  test('options that failed once are tried again after others have loaded', async () => {
    const host = new ScratchHost({ '/sys/module/nbd/refcnt': 0, '/busy': '' });
    const script = `[ "$2" = --remove ] || [ ! -e "$0" ] || ! grep -q nbds_max ${host.path(file)}`;
    const { tune } = await startAgent(host, { hostExec: ['sh', '-c', script, host.path('/busy')] });
    const errorsWith = async (count: number) => (await tune(`[modules]\nnbd=+r nbds_max=${count}`)).errors;
    expect(await errorsWith(64)).toHaveLength(1);
    host.remove('/busy');
    expect([await errorsWith(32), await errorsWith(64)]).toEqual([[], []]);
  });

  test('a module that will not load with its options is loaded without them, and left alone until they change', async () => {
    const host = new ScratchHost({ '/sys/module/nbd/refcnt': 0 });
    const script = 'echo "$@" >> "$0"; [ "$2" = --remove ] || ! grep -q oops "$FILE"'.replace('$FILE', host.path(file));
    const { tune } = await startAgent(host, { hostExec: ['sh', '-c', script, host.path('/calls')] });
    const reload = 'modprobe --remove -- nbd\nmodprobe -- nbd';
    for (const _ of [1, 2])
      expect((await tune('[modules]\nnbd=+r nbds_max=oops\nloop=a=1')).errors).toEqual([
        expect.stringMatching(/^nbd: /),
      ]);
    expect(host.read('/calls')).toBe(`${reload}\nmodprobe -- nbd`);
    expect((await tune('[modules]\nnbd=+r nbds_max=2')).diagnostics).toEqual([]);
    expect(host.read('/calls')).toBe(`${reload}\nmodprobe -- nbd\n${reload}`);
  });

  test('options that the loaded module does not have get a warning, also after a reboot', async () => {
    const [live, text] = ['/sys/module/nvme_core/parameters/io_timeout', '[modules]\nnvme_core=io_timeout=255'];
    const host = new ScratchHost({ '/sys/module/nvme_core/refcnt': 1, [live]: 30 });
    const warnings = async () => (await (await startAgent(host)).tune(text)).warnings;
    expect(await warnings()).toEqual([expect.stringMatching(/"io_timeout=30": reboot/)]);
    host.reboot();
    expect(await warnings()).toEqual([expect.stringContaining('kernel argument nvme_core.OPTION')]);
    host.write(live, 255);
    expect(await warnings()).toEqual([]);
  });

  test.for([
    ['auto', 'N', [1, 0]],
    ['-1', '2', [1, 0]],
    ['1', 'Y', [0, 0]],
  ] as const)(
    'the option %s, shown as %s, gets %j warnings before and after a reboot',
    async ([value, live, counts]) => {
      const host = new ScratchHost({ '/sys/module/m/refcnt': 1, '/sys/module/m/parameters/a': live });
      const count = async () => (await (await startAgent(host)).tune(`[modules]\nm=a=${value}`)).warnings.length;
      const before = await count();
      host.reboot();
      expect([before, await count()]).toEqual(counts);
    },
  );

  test('a module that is loaded after its options were written has them', async () => {
    const host = new ScratchHost();
    const { tune } = await startAgent(host);
    await tune('[modules]\nnvidia=NVreg_EnableMSI=1');
    host.write('/sys/module/nvidia/refcnt', 0);
    expect((await tune('[modules]\nnvidia=NVreg_EnableMSI=1')).diagnostics).toEqual([]);
  });

  test('a module that was loaded before it was named stays', async () => {
    const index = { 'kernel.osrelease': '6.1', '/lib/modules/6.1/modules.dep': 'kernel/drivers/block/nbd.ko:' };
    const host = new ScratchHost({ ...index, '/sys/module/nbd/refcnt': 0 });
    const { tune } = await startAgent(host, recorder(host));
    await tune('[modules]\nnbd=+r nbds_max=2');
    await tune(undefined);
    expect(host.read('/calls')).toBe('modprobe --remove -- nbd\nmodprobe -- nbd');
  });

  test('a module that is built in is not reloaded, and a warning says where its options go', async () => {
    const host = new ScratchHost({ '/sys/module/cpuidle_haltpoll/parameters/force': 'N' });
    const { errors, warnings } = await (await startAgent(host, recorder(host))).tune(
      '[modules]\ncpuidle-haltpoll=+r force',
    );
    expect([errors, warnings]).toEqual([[], [expect.stringContaining('kernel argument cpuidle_haltpoll.OPTION')]]);
    expect([host.read('/calls'), host.read(file)]).toEqual([undefined, undefined]);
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
