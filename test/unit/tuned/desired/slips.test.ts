import { describe, expect, it } from 'vitest';
import { choiceOf, diagnosticsOf, tuningOf, writesOf } from '../../../support/node-tuning.js';
import { findingsIn, folderWith, source, tuned, verdicts, yamlOf } from '../../../support/tuning-files.js';

const forAgent = (text: string) => findingsIn(yamlOf(tuned(text)), { target: 'agent' });
const containing = (text: string): unknown => expect.stringContaining(text);

describe('a malformed CPU list in a function', () => {
  it.for([
    'cpulist2hex_invert:2-3 6-7',
    'cpulist_unpack:2-5;8-11',
    'cpulist_pack:1,7-4',
    'cpulist_online:1-3-5',
    'cpulist2devs:0xfg',
    'hex2cpulist:2-3',
  ])('leaves the key of %s unknown', async (call) => {
    const text = `[sysfs]\n/sys/x=\${f:${call}}`;
    const tuning = tuningOf(text);
    expect(writesOf(tuning)).toEqual(['/sys/x']);
    expect(diagnosticsOf(tuning)).toEqual([expect.stringMatching(/^error: .*names no CPUs/)]);
    expect(verdicts(await forAgent(text))).toEqual(['error AgentSkipsSetting', 'warning InvalidFunction']);
  });

  it("is no fault while the node's file may replace it", async () => {
    const text = '[variables]\nc=unset\ninclude=/etc/tuned/v.conf\n[sysfs]\n/sys/x=${f:cpulist2hex:${c}}';
    expect(await forAgent(text)).toEqual([]);
  });
});

it.for([
  '[scheduler]\nisolated_cores=${cores}',
  'same=${cores}\nmask=${f:cpulist2hex_invert:${same}}\n[sysfs]\n/sys/x=${mask}\n[bootloader]\ncmdline_m=m=${mask}',
])('a variable that spoils the stock lines %j is an error at its own line, and holds the arguments back', (lines) => {
  const stock = { base: `[variables]\ncores=1\n${lines}\n[bootloader]\ncmdline=nohz_full=\${cores}` };
  const tuning = tuningOf('[main]\ninclude=base\n[variables]\ncores=2-3 6-7', { stock });
  const places = new Set(diagnosticsOf(tuning).map((one) => one.split(': "')[0]));
  expect([[...places], tuning.cmdline]).toEqual([['error: Tuned own, profile p, line 4'], undefined]);
});

describe('a variable that nothing reads', () => {
  const stock = { base: '[variables]\ncores=1\n[scheduler]\nisolated_cores=${cores}' };
  const told = (lines: string) => diagnosticsOf(tuningOf(`[main]\ninclude=base\n[variables]\n${lines}`, { stock }));

  it('gets a warning if it is a near miss of one that is read', () => {
    expect(told('core=2-5')).toEqual([expect.stringMatching(/^warning: .*line 4: .*did you mean "cores"/)]);
  });

  it.for(['spare=2-5', 'cores=2\ncores2=3'])('gets none in %j', (lines) => {
    expect(told(lines)).toEqual([]);
  });
});

it('an override that reads a later variable is told of prepend=true, which mends it', async () => {
  const base = '[variables]\ninclude=/etc/tuned/base-variables.conf\ncores=1\n[scheduler]\nisolated_cores=${cores}';
  const profileDirs = [folderWith({ 'base/tuned.conf': base })];
  const told = async (text: string) => [
    ...diagnosticsOf(tuningOf(text, { stock: { base } })),
    ...(await findingsIn(yamlOf(tuned(text)), { profileDirs })).map(({ message }) => message),
  ];
  const text = '[main]\ninclude=base\n[variables]\nmine=2-5\ncores=${mine}';
  expect(await told(text)).toEqual([containing('prepend=true'), containing('prepend=true')]);
  expect(await told(`${text}\nprepend=true`)).toEqual([]);
});

it.for([
  ['[disk]\ndevice=sda', 'did you mean "devices"?'],
  ['[disk]\nalpm=min_power', '[scsi_host]'],
  ['[cpu]\ntransparent_hugepages=never', '[vm]'],
] as const)('the unknown key in %j is told %j', async ([text, fix]) => {
  expect(await forAgent(text)).toMatchObject([{ message: containing(fix) }, { message: containing(fix) }]);
});

describe('a selector', () => {
  it.for([
    ['[cpu]\ndevices=cpu2-5', 'cpulist2devs'],
    ['[cpu]\ndevices=cpu[2-15]', 'one character'],
    ['[irq]\ndevices=16,17', '"irq16"'],
    ['[disk]\ndevices=sd{a,b}', 'braces'],
    ['[vm]\nuname_regex="x86_64"', 'quotes'],
    ["[disk]\ndevices_udev_regex='ID_MODEL=a'", 'quotes'],
  ] as const)('that cannot match, as in %j, gets a warning', async ([text, fix]) => {
    expect(await forAgent(text)).toMatchObject([{ severity: 'warning', message: containing(fix) }]);
  });

  it.for([
    '[cpu]\ndevices=cpu1?, cpu[0-37-9], !cpu0, c*',
    '[cpu]\ndevices=${f:cpulist2devs:}',
    '[irq]\ndevices=irq1*, DEFAULT, !irq16',
  ])('such as %j gets none', async (text) => {
    expect(await forAgent(text)).toEqual([]);
  });
});

describe('drop=', () => {
  const base = '[sysctl]\nvm.swappiness=10\n[vm]\ndirty_ratio=10\n[cpu]\ngovernor=performance\nmin_perf_pct=100';
  const told = async (include: string, lines: string) => {
    const others = [tuned(base, { name: 'base', rule: false }), tuned(lines, { name: 'less', rule: false })];
    const findings = await findingsIn(yamlOf(source('a', 'workers', tuned(`[main]\ninclude=${include}`), ...others)));
    return findings.filter(({ rule }) => rule === 'NothingDropped').map(({ message }) => message);
  };

  it('is not judged in a profile that only a node can tell to be included', async () => {
    expect(await told('base,${f:virt_check:less:base}', '[sysctl]\ndrop=vm.swappiness')).toEqual([]);
  });

  it.for([
    ['base,less', '[sysctl]\ndrop=vm.swapiness', 'did you mean "vm.swappiness"?'],
    ['base,less', '[cpu]\ndrop=governor min_perf_pct', 'commas'],
    ['base,less', '[sysctl]\ndrop=vm.dirty_ratio', '"drop=dirty_ratio" in [vm]'],
    ['less,base', '[cpu]\ndrop=governor', 'after the one that sets it'],
  ] as const)('under include=%s gets a warning for %j', async ([include, lines, fix]) => {
    expect(await told(include, lines)).toEqual([containing(fix)]);
  });

  it.for(['base,less', 'balanced,less', 'missing,less'])('gets none under include=%s', async (include) => {
    expect(await told(include, '[cpu]\ndrop=governor, min_perf_pct,')).toEqual([]);
  });
});

it.for(['replace=true', 'drop=script'])('[script] with %s has nothing left to skip', (line) => {
  const stock = { base: '[script]\npriority=5\nscript=run.sh' };
  expect(tuningOf(`[main]\ninclude=base\n[script]\n${line}`, { stock }).diagnostics).toEqual([]);
});

it.for([
  ['[modules]\nblacklist nouveau', 'put module_blacklist=NAME'],
  ['[cpu]\nfast please', 'write key=value'],
  ['[cpu]\ngovernor performance', 'governor=performance'],
] as const)('a line with no "=", as in %j, is told %j', async ([text, fix]) => {
  expect(await forAgent(text)).toMatchObject([{ rule: 'ProfileSyntax', message: containing(fix) }]);
  expect(choiceOf(text)).toMatchObject({ diagnostics: [{ message: containing(fix) }] });
});
