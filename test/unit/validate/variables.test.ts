import { describe, expect, it } from 'vitest';
import { findingsIn, folderWith, source, tuned, verdicts, yamlOf } from '../../support/tuning-files.js';

const faultsIn = async (...objects: unknown[]) =>
  verdicts(await findingsIn(yamlOf(...objects))).filter((one) => !one.startsWith('note'));

describe('a common profile whose variable a narrowed source sets', () => {
  const common = (value: string) =>
    source(
      'a',
      'workers',
      tuned(`[variables]\ns=${value}\n[sysctl]\nvm.swappiness=\${s}`, { name: 'base', rule: false }),
    );
  const narrowed = (value: string) => {
    const plain = source('b', 'workers', tuned(`[main]\ninclude=base\n[variables]\ns=${value}`));
    return {
      ...plain,
      metadata: { ...plain.metadata, labels: { ...plain.metadata.labels, 'tunebridge.dev/cluster': 'blue' } },
    };
  };

  it('is an error when the value is bad', async () => {
    expect(await faultsIn(common('10'), narrowed('abc'))).toEqual(['error InvalidSysctlValue']);
  });

  it('is no error for being left blank', async () => {
    expect(await faultsIn(common(''), narrowed('10'))).toEqual(['warning InvalidSysctlValue']);
  });
});

it.each(['[sysctl]\nvm.nr_hugepages=${n}', 'ok=${f:assertion:pages:${n}:2}'])(
  "a variable that a node's file may override gives no error: %j",
  async (use) => {
    expect(await faultsIn(source('a', 'workers', tuned(`[variables]\nn=\ninclude=/etc/tuned/v.conf\n${use}`)))).toEqual(
      [],
    );
  },
);

it.each([
  ['[variables]\nm=kvm_intel\n[modules]\n${m}=nested=1', []],
  ['[modules]\n${f:cpuinfo_check:Intel:kvm_intel:kvm_amd}=nested=1', []],
  ['[variables]\nm=blacklist\n[modules]\n${m}=nouveau', ['error AgentSkipsSetting', 'warning UnknownSetting']],
  ['[modules]\n${m}=nested=1', ['error AgentSkipsSetting', 'warning UndefinedVariable']],
])("a module's name is checked once it is expanded: %j", async (text, faults) => {
  const findings = await findingsIn(yamlOf(source('a', 'workers', tuned(text))), { target: 'agent' });
  expect(verdicts(findings)).toEqual(faults);
});

it.each(['nto', 'agent'] as const)(
  "a CPU list that only a stock profile's function reads is checked for %s",
  async (target) => {
    const stock =
      '[variables]\ninclude=/etc/tuned/quiet-variables.conf\ncores=${cores}\nall=${f:cpulist_unpack:${cores}}';
    const profileDirs = [folderWith({ 'quiet/tuned.conf': stock })];
    const findingsFor = (cores: string) =>
      findingsIn(yamlOf(source('a', 'workers', tuned(`[main]\ninclude=quiet\n[variables]\ncores=${cores}`))), {
        target: target === 'agent' ? target : undefined,
        profileDirs,
      });
    expect(await findingsFor('3 4')).toMatchObject([{ rule: 'InvalidFunction', text: 'cores=3 4' }]);
    expect(await findingsFor('3, 4')).toEqual([]);
  },
);
