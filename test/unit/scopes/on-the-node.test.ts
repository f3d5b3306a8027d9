import { describe, expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { isError } from '../../../src/api/problem.js';
import { idleOn } from '../../../src/controller/pools/idle.js';
import { linesOf } from '../../../src/mutator/boot-tuning/lines.js';
import { desiredSources, type ObservedLayers } from '../../../src/rollout/generate.js';
import { editText } from '../../../src/scopes/edit.js';
import { scopesFor } from '../../../src/scopes/narrowing.js';
import { requestOfFile, requestOfPairs } from '../../../src/scopes/request.js';
import { layerOfScope, readScope, readSysctls } from '../../../src/scopes/scope.js';
import { idleUnderNto } from '../../../src/tuned/layers/nto.js';
import { flatten } from '../../../src/tuned/layers/stack.js';
import { checkSysctls } from '../../../src/tuned/layers/sysctls.js';
import { layeredKeysOf } from '../../../src/tuned/layers/tuned.js';
import { parseIni } from '../../../src/tuned/loader/ini.js';
import { generatedTuned } from '../../support/generated.js';
import { startAgent, sysctls } from '../agent/rig.js';

/** The keys of a scope's ConfigMap, as a cluster gets them. */
function scopeOf(...lines: string[]) {
  const reading = readScope({ version: '1', scope: 'global', sysctls: lines.join('\n') });
  const { scopes, problems } = scopesFor([{ namespace: 'cp', name: 's', labels: {}, reading }], 'blue');
  expect(problems.filter(isError)).toEqual([]);
  return scopes![0]!;
}
const keysOf = (...lines: string[]) => flatten([layerOfScope(scopeOf(...lines))], 'w');

describe('keys that cancel each other', () => {
  test.for([
    ['vm.dirty_ratio=10', 'vm.dirty_bytes=1048576'],
    ['vm.dirty_bytes=1048576', 'vm.dirty_ratio=10'],
    ['vm.overcommit_ratio=10', '-vm.overcommit_kbytes=1048576'],
    ['net.ipv4.ip_forward=0', 'net.ipv4.conf.all.forwarding=1'],
  ] as const)('%s gives way to a later %s', async ([earlier, later]) => {
    const [lost = '', won = ''] = [earlier, later].map((line) => line.replace(/^-|=.*/g, ''));
    const { tune, writes } = await startAgent(new ScratchHost({ [lost]: 7, [won]: 7 }));
    const { idle, warnings } = await tune(undefined, { layers: scopeOf(later, earlier, later).sysctls });
    expect([writes(), idle]).toEqual([[later.replace(/^-/, '')], [lost]]);
    expect(warnings).toEqual([expect.stringContaining(`it is cancelled by "${won}"`)]);

    const layers = { owner: 'w', keys: keysOf(earlier, later), underNto: () => ({ idle: [], overrides: [] }) };
    const profile: any = { evidence: { by: 'agent', report: { value: { idle } } } };
    const behind: any = { state: 'degraded' };
    for (const one of [profile, { evidence: { by: 'operator' } }])
      expect(idleOn(layers, one, behind)).toEqual([{ key: lost, why: expect.stringContaining('cancelled by') }]);
  });

  test.for([
    ['', 'vm.dirty_ratio=10 vm.dirty_bytes=65536'],
    ['vm.dirty_ratio = 5\n', 'vm.dirty_bytes=65536'],
    ['vm.dirty_bytes = 65536\nvm.dirty_ratio = 5\n', 'vm.dirty_bytes=65536'],
    ['vm.dirty_bytes = 65536\nvm.dirty_ratio = 5\n', 'vm.dirty_ratio=10 vm.dirty_bytes=65536'],
    ['vm.dirty_bytes = 65536\n', 'vm.dirty_ratio=10 vm.dirty_bytes=65536'],
  ] as const)('in %j, "set %s" lets the last key hold', ([text, words]) => {
    const { edit } = requestOfPairs(words.split(' '), false);
    const edited = editText(text, edit);
    expect(keysOf(edited).map(({ key }) => key)).toEqual(['vm.dirty_ratio', 'vm.dirty_bytes']);
    expect(editText(edited, edit)).toBe(edited);
  });
});

describe('for a writer that goes through the keys once', () => {
  test.for([
    ['net.ipv4.ipfrag_low_thresh=1000', 'net.ipv4.ipfrag_high_thresh=2000'],
    ['net.ipv6.ip6frag_high_thresh=9000000', 'net.ipv6.ip6frag_low_thresh=8000000'],
    ['net.ipv4.ip_unprivileged_port_start=80', 'net.ipv4.ip_local_port_range=500 60000'],
    ['net.ipv4.ip_forward=0', 'net.ipv4.conf.eth0.forwarding=1'],
    ['net.ipv4.ip_forward=0', 'net.ipv4.conf.all.accept_redirects=0'],
  ] as const)('%s comes before %s', (lines) => {
    const [keys, scope] = [keysOf(...lines), scopeOf(...lines)];
    expect(linesOf(keys).map((line) => line.replace(/^-| (?==)|(?<==) /g, ''))).toEqual(lines);

    const sourceAfter = (sources: ObservedLayers['sources']) => {
      const cluster: any = { name: 'blue', holdings: {}, scopes: [layerOfScope(scope)], sources };
      return desiredSources({ ...cluster, delivery: { by: 'bridge', mayPrune: true } }).sources?.get('ALL')?.keys;
    };
    expect(sourceAfter(new Map())?.map(({ key, value }) => `${key}=${value}`)).toEqual(lines);
    expect(sourceAfter(new Map([['ALL', { keys, tuneds: [] }]]))).toEqual(keys);
  });
});

describe('globs', () => {
  const filterOf = (name: string) => `net.ipv4.conf.${name}.rp_filter`;
  const devices = ['all', 'eth0', 'eth0/100', 'lxc1'];
  const [any, lxc, all] = ['*', 'lxc*', 'all'].map(filterOf);

  test.for([
    [[`-${lxc} = 0`], '', '2220'],
    [[`${any} = 0`, `-${all}`], '', '2000'],
    [[`${any} = 0`, `-${filterOf('eth?*')}`], '', '0220'],
    [[`${all} = 1`, `${any} = 0`], '', '1000'],
    [[`${any} = 0`, `-${all}`], `${all}=1`, '1000'],
    [[`${any} = 0`, `${lxc} = 1`], '', '0001'],
    [[`${lxc} = 1`, `${any} = 0`], '', '0000'],
    [['net/ipv4/conf/eth0.[0-9]*/rp_filter = 1', `${filterOf('none*')} = 1`], '', '2212'],
  ] as const)('%j, over the profile %j, give %s', async ([lines, line, expected]) => {
    const host = new ScratchHost(Object.fromEntries(devices.map((name) => [filterOf(name), 2])));
    const values = () => devices.map((name) => host.read(filterOf(name))).join('');
    const { tune } = await startAgent(host);
    const { diagnostics, idle, settings } = await tune(sysctls(line), { layers: scopeOf(...lines).sysctls });
    expect([diagnostics, idle, values()]).toEqual([[], [], expected]);
    expect(settings.filter(({ deferred }) => deferred !== undefined)).toEqual([]);
    const restarted = await startAgent(host);
    await restarted.offline();
    expect(values()).toBe(expected);
    await restarted.tune(undefined);
    expect(values()).toBe('2222');
  });

  test('are taken from a file, from arguments and from a map', () => {
    const text = `-${any} = 0\n-${all}\n`;
    const map = { [`-${any}`]: '0', [`-${all}`]: '' };
    for (const { edit, findings } of [
      requestOfFile(Buffer.from(text), false),
      requestOfPairs([`-${any}=0`, `-${all}`], false),
    ])
      expect([findings.filter(isError), editText('', edit), editText(text, edit)]).toEqual([[], text, text]);
    expect([readSysctls(text).sysctls, checkSysctls(map).filter(isError)]).toEqual([map, []]);
  });

  test.for([
    [`${lxc}`, 'many', 'InvalidSysctlValue'],
    ['net.ipv4.conf.lxc*.rp_fliter', '0', 'UnknownSysctl'],
    ['vm.nothing*', '0', 'UnknownSysctl'],
    ['*.swappiness', '0', 'InvalidSysctlKey'],
  ] as const)('%s=%s is found to be an %s', ([key, value, reason]) => {
    expect(checkSysctls({ [key]: value })).toMatchObject([{ reason }]);
  });

  test('are kept from TuneD, and are said not to be in effect under the Node Tuning Operator', () => {
    const tuned = generatedTuned('w', { [`-${any}`]: '0', [`-${all}`]: '', 'vm.swappiness': '1' });
    const { entries } = parseIni(tuned.spec.profile![0]!.data!).sections.get('sysctl')!;
    expect([[...entries.keys()], layeredKeysOf(tuned.spec).length]).toEqual([['vm.swappiness'], 3]);
    expect(idleUnderNto([{ ...tuned, hostedName: tuned.name }], 'w', 'tunebridge-w')).toMatchObject([
      { key: any, why: expect.stringContaining('expands no globs') },
    ]);
  });
});
