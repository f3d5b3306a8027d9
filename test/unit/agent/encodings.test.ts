import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { joinFile } from '../../../src/mutator/boot-tuning/block.js';
import { startAgent, sysctls } from './rig.js';

const encodings: Record<string, (text: string) => Buffer> = {
  'UTF-8': (text) => Buffer.from(text),
  'UTF-8 with a mark': (text) => Buffer.from(`\uFEFF${text}`),
  'UTF-16LE': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  'UTF-16BE': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
};
const latin1 = (text: string) => Buffer.from(`# caf\u00e9\n${text}`, 'latin1');

function hostWith(path: string, bytes: Buffer): ScratchHost {
  const host = new ScratchHost({ 'vm.a': 7, [path]: '' });
  writeFileSync(host.path(path), bytes);
  return host;
}

describe.for([
  ["the node's", '/usr/lib/tuned', false],
  ["--profile-dir's", '/elsewhere', true],
] as const)('%s tuned.conf', ([, folder, isFlagged]) => {
  const start = async (bytes: Buffer) => {
    const host = hostWith(`${folder}/base/tuned.conf`, bytes);
    return { host, ...(await startAgent(host, { profileDirs: isFlagged ? [host.path(folder)] : [] })) };
  };
  const text = '[sysctl]\r\nvm.a=1\r\n';

  test.for(Object.entries(encodings))('in %s is applied', async ([, encode]) => {
    const { host, tune } = await start(encode(text));
    expect([(await tune('[main]\ninclude=base')).diagnostics, host.read('vm.a')]).toEqual([[], '1']);
  });

  test('with invalid bytes is one error, and only to a profile that includes it', async () => {
    const { tune } = await start(latin1(text));
    expect((await tune(sysctls('vm.a=2'))).diagnostics).toEqual([]);
    expect(await tune('[main]\ninclude=base')).toMatchObject({
      isResolved: false,
      errors: [expect.stringMatching(/base\/tuned.conf.*not valid UTF-8/)],
    });
  });
});

describe('a file of variables', () => {
  const path = '/etc/tuned/v.conf';
  const including = `[variables]\ninclude=${path}`;

  test.for(Object.entries(encodings))('in %s is read', async ([, encode]) => {
    const host = hostWith(path, encode('x=1\n'));
    const { diagnostics } = await (await startAgent(host)).tune(`${including}\n${sysctls('vm.a=${x}')}`);
    expect([diagnostics, host.read('vm.a')]).toEqual([[], '1']);
  });

  test('with invalid bytes is one error', async () => {
    const { errors } = await (await startAgent(hostWith(path, latin1('x=1\ny=2')))).tune(including);
    expect(errors).toEqual([expect.stringMatching(/v.conf.*not valid UTF-8/)]);
  });
});

describe('a file in sysctl.d', () => {
  const path = '/etc/sysctl.d/99-k8s-general.conf';

  test.for(Object.entries(encodings))('in %s is read', async ([, encode]) => {
    const { warnings } = await (await startAgent(hostWith(path, encode('vm.a = 9\n')))).tune(sysctls('vm.a=1'));
    expect(warnings).toEqual([expect.stringContaining(`found "9", in ${path}, line 1`)]);
  });

  test('with invalid bytes is one warning, and our block in it still counts', async () => {
    const host = hostWith(path, latin1(joinFile('vm.a = 3\n', ['vm.a = 7'])));
    host.write('vm.b', 0);
    const { tune, revert } = await startAgent(host);
    expect((await tune(sysctls('vm.b=1'))).warnings).toEqual([
      expect.stringMatching(/general.conf: .*not valid UTF-8/),
    ]);
    expect(host.read('vm.a')).toBe('7');
    expect([(await revert()).diagnostics, host.read('vm.a')]).toEqual([[], '3']);
  });
});
