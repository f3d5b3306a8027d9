import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import type { ImportFlags } from '../../../src/cli/import/command.js';
import { importTuning } from '../../../src/cli/import/import.js';
import { readScope } from '../../../src/scopes/scope.js';
import { findingsIn, folderWith, tuned, verdicts, yamlOf } from '../../support/tuning-files.js';

type Files = Record<string, string | Buffer>;

async function importFrom(root: string, paths = ['.'], flags: Partial<ImportFlags> = {}) {
  const written = { stdout: '', stderr: '' };
  const sink = (name: keyof typeof written) =>
    Object.create(null, { write: { value: (text: string) => (written[name] += text) } });
  const env = { TUNEBRIDGE_STOCK_ROOT: join(root, 'image') };
  const io = { stdin: process.stdin, stdout: sink('stdout'), stderr: sink('stderr'), env };
  const all = { nodepool: 'db', targetNamespace: 'tuning', output: 'yaml', ...flags } as const;
  const code = await importTuning(
    all,
    io,
    paths.map((path) => join(root, path)),
  );
  if (code === 0) {
    const found = verdicts(await findingsIn(written.stdout, { target: 'agent', stockRoot: env.TUNEBRIDGE_STOCK_ROOT }));
    expect(found.filter((verdict) => verdict.startsWith('error'))).toEqual([]);
  }
  return { code, stdout: written.stdout, stderr: written.stderr.replaceAll(`${root}/`, '') };
}

async function importProfile(files: Files, paths = ['.'], recommend = 'db') {
  const outcome = await importFrom(folderWith(files), paths, { recommend });
  const manifest = parse(parse(outcome.stdout)?.data.tuning ?? '');
  const profiles: { name: string; data: string }[] = manifest?.spec.profile ?? [];
  return { ...outcome, manifest, texts: Object.fromEntries(profiles.map(({ name, data }) => [name, data])) };
}

function sysctlsIn({ stdout }: { stdout: string }) {
  const reading = readScope(parse(stdout).data);
  return reading.state === 'read' ? Object.entries(reading.scope.sysctls) : reading;
}

describe('profiles', () => {
  const db = '# For the database.\n[main]\ninclude=base, -absent\n\n[sysctl]\nvm.swappiness = 1  # low\n';
  const base = '[main]\ninclude=throughput-performance\n';

  it.for([
    ['', '.'],
    ['profiles/', '.'],
    ['profiles/', 'profiles/db'],
    ['', 'db/tuned.conf'],
  ] as const)('carries those that are reached as written, from %sNAME given %s', async ([parent, path]) => {
    const files = { db, base, unused: 'not a profile' };
    const placed = Object.entries(files).map(([name, text]) => [`${parent}${name}/tuned.conf`, text]);
    const { texts, manifest } = await importProfile(Object.fromEntries(placed), [path]);
    expect(texts).toEqual({ base, db });
    expect(manifest.spec.recommend).toEqual([{ priority: 20, profile: 'db' }]);
  });

  it.for(['.', 'profiles/db'])('carries a post-loaded profile last, and once, given %s', async (path) => {
    const text = '[sysctl]\nvm.swappiness=1\n';
    const files = { 'profiles/db/tuned.conf': text, 'profiles/last/tuned.conf': text, post_loaded_profile: 'last\n' };
    const spec = { recommend: [{ profile: 'db last' }] };
    expect(await importProfile(files, [path])).toMatchObject({
      stderr: expect.stringMatching(/^note: .*post_loaded_profile/),
      texts: { last: text },
      manifest: { metadata: { name: 'db' }, spec },
    });
    expect(await importProfile(files, [path], 'db last')).toMatchObject({ stderr: '', manifest: { spec } });
  });

  it('warns of a post-loaded profile that it is not given', async () => {
    const { code, stderr } = await importProfile({ 'db/tuned.conf': base, post_loaded_profile: 'last\n' });
    expect([code, stderr]).toEqual([0, expect.stringContaining('there is no profile "last"')]);
  });

  it('reads a file that Windows saved', async () => {
    const saved = Buffer.from(`\uFEFF${base.replaceAll('\n', '\r\n')}`, 'utf16le');
    expect((await importProfile({ 'db/tuned.conf': saved })).texts).toEqual({ db: base });
  });

  it('lists them when none is recommended, or an unknown one', async () => {
    const root = folderWith({ 'db/tuned.conf': db, 'base/tuned.conf': base, 'tuned-main.conf': 'daemon = 1' });
    await expect(importFrom(root)).rejects.toThrow(/base, db; .*--recommend/);
    await expect(importFrom(root, ['.'], { recommend: 'bd' })).rejects.toThrow(/no profile "bd".*base, db/);
  });

  it('follows a stock include to a local namesake, and leaves out an unchanged copy', async () => {
    const guest = '[main]\ninclude=throughput-performance\n';
    const { texts } = await importProfile({
      'image/usr/lib/tuned/virtual-guest/tuned.conf': guest,
      'image/usr/lib/tuned/throughput-performance/tuned.conf': '[sysctl]\nvm.swappiness=10\n',
      'db/tuned.conf': '[main]\ninclude=virtual-guest\n',
      'virtual-guest/tuned.conf': guest,
      'throughput-performance/tuned.conf': `${base}[sysctl]\nvm.swappiness=2\n`,
    });
    expect(Object.keys(texts)).toEqual(['throughput-performance', 'db']);
  });

  it('carries each profile that a function may pick', async () => {
    const picks = '[main]\ninclude=${f:virt_check:guest:metal}\n';
    const { texts } = await importProfile({
      'db/tuned.conf': picks,
      'guest/tuned.conf': base,
      'metal/tuned.conf': base,
    });
    expect(Object.keys(texts).toSorted()).toEqual(['db', 'guest', 'metal']);
  });

  it('names what the agent skips at its line, and accepts only that', async () => {
    const text = '[script]\nscript=${i:PROFILE_DIR}/a.sh\n[sysctl]\nvm.swappiness=${f:exec:cat:/a}\n';
    const outcome = await importProfile({ 'db/tuned.conf': '[main]\ninclude=base\n', 'base/tuned.conf': text });
    expect(outcome.texts.base).toBe(text);
    expect(outcome.stderr).toMatch(/^base\/tuned.conf:1: warning.*runs no script/m);
    expect(outcome.stderr).toMatch(/^base\/tuned.conf:4: warning.*exec/m);
    expect(outcome.manifest.metadata.annotations).toEqual({
      'tunebridge.dev/accept-skipped': 'key=vm.swappiness,section=script',
    });
  });

  it.for([
    ['a missing include', '[main]\ninclude=gone\n'],
    ['a bad value', '[sysctl]\nvm.swappiness=ten\n'],
    ['a bad line', '[sysctl]\nvm.swappiness: 1\n'],
  ] as const)('prints nothing for %s', async ([, text]) => {
    const stderr = expect.stringContaining('db/tuned.conf:2: error');
    expect(await importProfile({ 'db/tuned.conf': text })).toMatchObject({ code: 1, stdout: '', stderr });
  });

  it.for([
    ['/etc/tuned/db.conf', 'db.conf'],
    ['${i:PROFILE_DIR}/db.conf', 'profiles/db/db.conf'],
  ] as const)('copies the variables of %s into the profile', async ([path, file]) => {
    const text = `[variables]\ninclude=${path}\nswap=\${swap}0\n[sysctl]\nvm.swappiness=\${swap}\n`;
    const { texts } = await importProfile({ 'profiles/db/tuned.conf': text, [file]: '# Why.\nswap=3\n' });
    expect(texts.db).toMatch(/^# include=.*\n# From db.conf\n# Why.\nswap=3\n.*\nswap=30\n/m);
  });

  it.for<Files>([{}, { post_loaded_profile: 'last\n', 'last/tuned.conf': '[sysctl]\nvm.swappiness=1\n' }])(
    "carries the admin's variables for a stock profile, beside %j",
    async (others) => {
      const files = { 'realtime-variables.conf': 'isolated_cores=2-3\n', ...others };
      const { texts } = await importProfile(files, ['.'], 'realtime');
      expect(texts.realtime).toMatch(/^include=realtime\n[^]*^isolated_cores=2-3$/m);
    },
  );

  it('prints nothing if a copied variable would come too late for an included profile', async () => {
    const outcome = await importProfile({
      'base/tuned.conf': '[variables]\ninclude=/etc/tuned/base.conf\nswap=${low}\n[sysctl]\nvm.swappiness=${swap}\n',
      'db/tuned.conf': '[main]\ninclude=base\n[variables]\ninclude=/etc/tuned/db.conf\n',
      'db.conf': 'low=1\n',
    });
    expect(outcome).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('would get another value') });
  });

  it('reads no file of variables outside the given folders', async () => {
    const elsewhere = join(folderWith({ 'secret.conf': 'token=hunter2\n' }), 'secret.conf');
    const { stdout, stderr } = await importProfile({ 'db/tuned.conf': `[variables]\ninclude=${elsewhere}\n` });
    expect(stdout + stderr).not.toContain('hunter2');
    expect(stderr).toContain('is not beside the profile');
  });
});

describe('sysctl.d', () => {
  const importText = (text: string) => importFrom(folderWith({ 'a.conf': text }), ['a.conf']);

  it("sorts the folders' files together, and heeds masks", async () => {
    const root = folderWith({
      'etc/90-db.conf': '; Ours.\nvm/swappiness = 1 # low\n',
      'etc/README': 'vm.swappiness = 2\n',
      'etc/99-old.conf.bak': 'vm.swappiness = 3\n',
      'etc/40-empty.conf': '',
      'lib/10-base.conf': 'vm.swappiness = 60\nnet/ipv4/conf/eth0.100/rp_filter = 2\n',
      'lib/40-empty.conf': 'fs.file-max = 1000000\n',
      'lib/50-masked.conf': 'kernel.pid_max = 65536\n',
      'lib/90-db.conf': 'vm.max_map_count = 262144\n',
    });
    symlinkSync('/dev/null', join(root, 'etc/50-masked.conf'));
    const outcome = await importFrom(root, ['etc', 'lib']);
    expect(sysctlsIn(outcome)).toEqual([
      ['net.ipv4.conf.eth0/100.rp_filter', '2'],
      ['vm.swappiness', '1'],
    ]);
    expect(outcome.stdout).toMatch(/; Ours.\n +# low\n/);
    expect(outcome.stderr).toContain('99-old.conf.bak is left out');
  });

  const [glob, all] = ['net.ipv4.conf.*.rp_filter', 'net.ipv4.conf.all.rp_filter'];
  it.for([
    ['an exclusion cancels an earlier value', `${all}=1\n${glob}=2\n-${all}`, [`${glob}=2`, `-${all}=`]],
    ['a glob excludes nothing', `${glob}=2\n-net.ipv4.conf.lxc*.rp_filter`, [`${glob}=2`]],
    [
      'a repeat keeps its place, and may make it optional',
      `${glob}=2\n${all}=1\n-${glob}=2`,
      [`-${glob}=2`, `${all}=1`],
    ],
    ['an exclusion of a text key cancels it', `${all}=1\nkernel.domainname=a\n-kernel.domainname`, [`${all}=1`]],
  ] as const)('as under systemd, %s', async ([, text, pairs]) => {
    expect(sysctlsIn(await importText(text))).toEqual(pairs.map((pair) => pair.split('=')));
  });

  it.for(['vm.swappiness 1', 'vm.swappiness = "1"', 'vm.swappiness = >1'])('prints nothing for %s', async (line) => {
    const stderr = expect.stringContaining('a.conf:2: error');
    expect(await importText(`fs.file-max = 1000000\n${line}`)).toMatchObject({ code: 1, stdout: '', stderr });
  });
});

it('a folder with manifests gives those, and says what else it holds', async () => {
  const root = folderWith({ 'net.yaml': yamlOf(tuned('[main]')), 'db/tuned.conf': '[main]' });
  const { stdout, stderr } = await importFrom(root);
  expect(parse(stdout).metadata.name).toMatch(/^tuning-net-/);
  expect(stderr).toContain('left out the profiles db');
});
