import { chmodSync, readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { statePath } from '../../../src/api/names.js';
import { HostPrograms } from '../../../src/host/programs.js';
import { HostRoot } from '../../../src/host/root.js';
import { builtInPlugins } from '../../../src/tuned/plugins/registry.js';
import { checkSetting } from '../../../src/validate/settings.js';
import { startAgent } from './rig.js';

interface Task {
  tid: number;
  pid: number;
  parent: number;
  name: string;
  cpus: string;
  policy: string;
  flags: number;
  cgroup: string;
  start: number;
}

const [kernel, bound] = [0x20_0000, 0x420_0000];
const pod = '/kubepods.slice/kubepods-pod1.slice/cri-1.scope';
const policies = ['other', 'fifo', 'rr', 'batch', '', 'idle'];
const irqs = ['1/', '2/', '3/', 'default_'].map((name) => `/proc/irq/${name}smp_affinity`);

/** A node of four CPUs, whose `taskset` and `chrt` change its /proc. */
class Node extends HostPrograms {
  readonly host: ScratchHost;
  readonly runs: string[] = [];
  /** Called as a program starts. */
  onRun: (line: string) => void = () => {};
  readonly #tasks = new Map<number, Task>();
  #ticks = 0;

  constructor(initCpus = '0-3') {
    const host = new ScratchHost({ '/sys/devices/system/cpu/online': '0-3' });
    super(new HostRoot(host.root), ['false']);
    this.host = host;
    for (const [index, path] of irqs.entries()) host.write(path, ['f', '6', '8', 'f'][index]!);
    this.start(1, 'systemd', 0, { cpus: initCpus });
    this.start(2, 'kthreadd', 0, { flags: kernel });
    this.start(3, 'ksoftirqd/3', 2, { flags: bound, cpus: '3' });
    this.start(10, 'containerd', 1);
    this.start(11, 'worker', 10, { pid: 10 });
  }

  /** It inherits what is not given. */
  start(tid: number, name: string, parent: number, own: Partial<Task> = {}): void {
    const from = this.#tasks.get(parent) ?? { cpus: '0-3', policy: 'other 0', flags: 0, cgroup: '/system.slice' };
    this.#show({ ...from, tid, pid: tid, name, parent, start: ++this.#ticks, ...own });
  }

  change(tid: number, own: Partial<Task>): void {
    this.#show({ ...this.#tasks.get(tid)!, ...own });
  }

  end(tid: number): void {
    this.#tasks.delete(tid);
    this.host.remove(`/proc/${tid}`);
  }

  get(field: 'cpus' | 'policy', ...tids: number[]): string[] {
    return tids.map((tid) => this.#tasks.get(tid)![field]);
  }

  get irqs(): string {
    return irqs.map((path) => this.host.read(path)!.replace(/^0+/, '')).join(' ');
  }

  async agent() {
    const agent = await startAgent(this.host, { programs: this });
    return { ...agent, set: (...lines: string[]) => agent.tune(['[scheduler]', ...lines].join('\n')) };
  }

  override async runOwn(program: string, args: readonly string[]): Promise<string> {
    const line = [program, ...args].join(' ');
    this.runs.push(line);
    this.onRun(line);
    const [kind = '', , operand, tid] = args.slice(-4);
    const task = this.#tasks.get(Number(tid));
    if (task === undefined) throw new Error('No such process');
    const tids = args.includes('--all-tasks') ? readdirSync(this.host.path(`/proc/${task.pid}/task`)) : [tid];
    for (const one of tids)
      this.change(Number(one), program === 'taskset' ? { cpus: operand } : { policy: `${kind.slice(2)} ${operand}` });
    return '';
  }

  #show(task: Task): void {
    const { tid, pid, name, parent, flags, start, cpus, cgroup } = task;
    const [policy = '', priority] = task.policy.split(' ');
    const known: Record<number, number | string | undefined> = {
      4: parent,
      9: flags,
      22: start,
      40: priority,
      41: policies.indexOf(policy),
    };
    const fields = Array.from({ length: 49 }, (_, index) => known[index + 4] ?? 0);
    this.#tasks.set(tid, task);
    this.host.write(`/proc/${pid}/task/${tid}/stat`, `${tid} (${name}) S ${fields.join(' ')}`);
    this.host.write(`/proc/${pid}/task/${tid}/status`, `Name:\t${name}\nCpus_allowed_list:\t${cpus}`);
    if (tid !== pid) return;
    this.host.write(`/proc/${pid}/cgroup`, `0::${cgroup}`);
    this.host.write(`/proc/${pid}/cmdline`, `/usr/bin/${name}\0--flag\0`);
  }
}

describe('an orphan', () => {
  test('is restored though its parent has ended', async () => {
    const [node, group] = [new Node(), 'group.a=0:f:5:8:app'];
    const { set, tune } = await node.agent();
    node.start(40, 'app', 1);
    await set(group);
    node.start(41, 'helper', 40);
    await set(group);
    node.end(40);
    node.change(41, { parent: 1 });
    await set(group);
    await tune(undefined);
    expect([...node.get('cpus', 41), ...node.get('policy', 41)]).toEqual(['0-3', 'other 0']);
  });

  test('is restored with its service, and so is a pod below it', async () => {
    const node = new Node();
    node.change(10, { cgroup: '/system.slice/containerd.service' });
    await (await node.agent()).set('group.a=0:*:*:3:containerd');
    node.start(40, 'shim', 10);
    node.start(41, 'nginx', 40, { cgroup: pod });
    node.change(40, { parent: 1 });
    await (await node.agent()).tune(undefined);
    expect(node.get('cpus', 40, 41)).toEqual(['0-3', '0-3']);
  });
});

test.for(['ps_whitelst=app', 'cgroup_ps_blacklst=system', 'irq_proces=false'])('%s moves nothing', async (typo) => {
  const node = new Node();
  const { errors } = await (await node.agent()).set('isolated_cores=2-3', typo);
  expect([errors, node.runs, node.irqs]).toEqual([[expect.stringContaining('did you mean')], [], 'f 6 8 f']);
});

describe('isolated_cores', () => {
  test('moves what can move, with one program for each process, and gives each thread its own back', async () => {
    const node = new Node();
    node.start(20, 'half) S (', 1, { cpus: '1-2' });
    node.start(21, 'housekeeper', 1, { cpus: '0-1' });
    node.start(22, 'realtime', 1, { cpus: '3' });
    node.start(23, 'kswapd1', 2, { cpus: '2-3' });
    node.start(24, 'app', 10, { cgroup: pod });
    node.start(25, 'pinned', 10, { cgroup: pod, cpus: '0-1' });
    const all = () => node.get('cpus', 1, 2, 3, 10, 11, 20, 21, 22, 23, 24, 25).join(' ');
    const before = all();

    const { diagnostics, settings } = await (await node.agent()).set('isolated_cores=2,3');
    expect([diagnostics, settings]).toMatchObject([[], [{ state: 'held' }]]);
    expect([all(), node.irqs, node.runs.length]).toEqual(['0-1 0-1 3 0-1 0-1 1 0-1 3 0-1 0-3 0-1', '3 2 3 3', 5]);
    expect(node.runs).toContain('taskset --all-tasks --cpu-list --pid 0-1 10');

    expect((await (await node.agent()).revert()).diagnostics).toEqual([]);
    expect([all(), node.irqs]).toEqual([before, 'f 6 8 f']);
  });

  test.for([
    ['ps_blacklist=^nothing;^contain', '0-1 0-1 0-3 0-3', '3 2 3 3'],
    ['ps_blacklist=^worker$;', '0-1 0-1 0-1 0-3', '3 2 3 3'],
    ['ps_whitelist=a\\;b;systemd', '0-1 0-3 0-3 0-3', '3 2 3 3'],
    ['cgroup_ps_blacklist=:/daemons\\b', '0-1 0-1 0-3 0-3', '3 2 3 3'],
    ['kthread_process=false\nirq_process=no', '0-1 0-3 0-1 0-1', 'f 6 8 f'],
    ['default_irq_smp_affinity=ignore\nruntime=0', '0-1 0-1 0-1 0-1', '3 2 3 f'],
    ['default_irq_smp_affinity=0,2\ncgroup_for_isolated_cores=g', '0-1 0-1 0-1 0-1', '3 2 3 5'],
  ])('with %j gives threads %s and interrupts %s', async ([lines = '', threads, masks]) => {
    const node = new Node();
    node.change(10, { cgroup: '/daemons' });
    const { diagnostics } = await (await node.agent()).set('isolated_cores=2-3', lines);
    expect([diagnostics, node.get('cpus', 1, 2, 10, 11).join(' '), node.irqs]).toEqual([[], threads, masks]);
  });

  test.for(['pause', 'dry run'])('under a %s moves nothing, and says so', async (restraint) => {
    const node = new Node();
    const { tune } = await startAgent(node.host, { programs: node, dryRun: restraint === 'dry run' });
    for (const _ of [1, 2]) {
      const { settings } = await tune('[scheduler]\nisolated_cores=2-3', { paused: restraint === 'pause' });
      expect([settings, node.runs, node.irqs]).toMatchObject([[{ state: 'differs' }], [], 'f 6 8 f']);
    }
  });

  test('beside [systemd], process 1 having fewer CPUs is no reason to await a boot', async () => {
    const node = new Node();
    node.host.write('/etc/systemd/system.conf', '');
    const { set } = await node.agent();
    const lines = ['isolated_cores=2-3', '[systemd]', 'cpu_affinity=0-2'];
    await set(...lines);
    node.host.write('/proc/1/status', 'Cpus_allowed_list:\t0-1');
    expect((await set(...lines)).diagnostics).toEqual([]);
  });

  test('knows a pod from inside a cgroup namespace', async () => {
    const node = new Node();
    node.change(1, { cgroup: '/../../../init.scope' });
    node.change(10, { cgroup: '/../cri-2.scope' });
    await (await node.agent()).set('isolated_cores=2-3');
    expect(node.get('cpus', 1, 10)).toEqual(['0-1', '0-3']);
  });

  test('threads that come, go and drift cost no warning and no write of the state, and an idle pass no program', async () => {
    const node = new Node();
    const lines = ['isolated_cores=2-3', 'group.k=0:f:5:*:^\\[kworker'];
    node.start(30, 'kworker/0:1', 2, { flags: bound });
    await (await node.agent()).set(...lines);
    const [state, { set }] = [node.host.read(statePath), await node.agent()];
    node.end(30);
    node.start(31, 'kworker/0:2', 2, { flags: bound });
    node.start(32, 'jbd2', 2, { cpus: '0-3' });
    node.start(33, 'brief', 1, { cpus: '0-3' });
    node.change(11, { cpus: '0-3' });
    node.onRun = (line) => line.endsWith(' 33') && node.end(33);

    expect((await set(...lines)).diagnostics).toEqual([]);
    expect([node.get('cpus', 32, 11), node.get('policy', 31)]).toEqual([['0-1', '0-1'], ['fifo 5']]);
    node.runs.length = 0;
    await set(...lines);
    expect([node.runs, node.host.read(statePath)]).toEqual([[], state]);
  });

  test('children, spared or in a pod, get back what they would have been born with', async () => {
    const node = new Node();
    node.start(20, 'half', 1, { cpus: '1-2' });
    const { set, tune } = await node.agent();
    await set('isolated_cores=2-3', 'ps_blacklist=pmd');
    node.start(40, 'sshd', 1);
    node.start(41, 'pmd', 40);
    node.start(42, 'app', 10, { cgroup: pod });
    node.start(43, 'child', 20);
    await set('isolated_cores=2-3', 'ps_blacklist=pmd');
    expect(node.get('cpus', 40, 41, 42, 43)).toEqual(['0-1', '0-1', '0-1', '1']);
    node.onRun = (line) => line.endsWith(' 40') && node.start(44, 'late', 40);
    await tune(undefined);
    expect(node.get('cpus', 40, 41, 42, 43, 44)).toEqual(['0-3', '0-3', '0-3', '1-2', '0-3']);
  });

  test.for([true, false])(
    'a program that pins itself later stays there, with a pass after that: %s',
    async (hasPass) => {
      const node = new Node();
      const { set, tune } = await node.agent();
      await set('isolated_cores=2-3');
      node.start(40, 'poller', 1, { cpus: '1-3' });
      await set('isolated_cores=2-3');
      expect(node.get('cpus', 40)).toEqual(['1']);
      node.change(40, { cpus: '3' });
      if (hasPass) await (await node.agent()).set('isolated_cores=2-3');
      await (hasPass ? (await node.agent()).tune(undefined) : tune(undefined));
      expect(node.runs.filter((line) => line.endsWith(' 40'))).toEqual(['taskset --cpu-list --pid 1 40']);
    },
  );

  test("a thread whose cgroup lets it have only some of its group's CPUs gets its own back", async () => {
    const node = new Node();
    node.start(20, 'db', 1, { cpus: '1-2' });
    const run = node.runOwn.bind(node);
    node.runOwn = (program, args) =>
      run(
        program,
        args.map((word) => (word === '2-3' ? '2' : word)),
      );
    const { set, tune } = await node.agent();
    for (const _ of [1, 2]) await set('group.db=0:*:*:c:/usr/bin/db');
    expect(node.get('cpus', 20)).toEqual(['2']);
    await tune(undefined);
    expect(node.get('cpus', 20)).toEqual(['1-2']);
  });

  test('what the node booted with is not taken for ours', async () => {
    const node = new Node('0-1');
    const { set, tune } = await node.agent();
    await set('isolated_cores=2-3');
    node.start(40, 'sshd', 1);
    await tune(undefined);
    expect(node.get('cpus', 1, 2, 10, 11, 40)).toEqual(['0-1', '0-3', '0-1', '0-1', '0-1']);
  });

  test('a process that takes over a number does not get the original of the last one', async () => {
    const node = new Node();
    node.start(20, 'half', 1, { cpus: '1-2' });
    const { set, tune } = await node.agent();
    await set('isolated_cores=2-3');
    node.start(20, 'half', 1, { cpus: '1' });
    await tune(undefined);
    expect(node.get('cpus', 20)).toEqual(['1']);
  });

  test('an edit goes straight to the new CPUs, frees what it spares, and leaves no record of the old', async () => {
    const node = new Node();
    const { set, tune } = await node.agent();
    await set('isolated_cores=2-3');
    node.runs.length = 0;
    const lines = ['isolated_cores=3', 'ps_blacklist=containerd'];
    expect((await set(...lines)).diagnostics).toEqual([]);
    expect([node.get('cpus', 1, 2, 10), node.irqs]).toEqual([['0-2', '0-2', '0-3'], '7 6 7 7']);
    await set(...lines);
    expect([node.runs.length, node.host.read(statePath)!.match(/\\"cpus\\"/g)!.length]).toEqual([3, 1]);
    await tune(undefined);
    expect([node.get('cpus', 1, 2, 10), node.irqs]).toEqual([['0-3', '0-3', '0-3'], 'f 6 8 f']);
  });

  test('a program that fails is an error, and the threads that did move are restored', async () => {
    const node = new Node();
    const { set, tune } = await node.agent();
    node.onRun = (line) => {
      if (line.endsWith(' 2')) throw new Error('Operation not permitted');
    };
    expect((await set('isolated_cores=2-3')).errors).toEqual([expect.stringContaining('not permitted')]);
    expect(node.get('cpus', 1, 2, 10)).toEqual(['0-1', '0-3', '0-1']);
    await tune(undefined);
    expect(node.get('cpus', 1, 2, 10)).toEqual(['0-3', '0-3', '0-3']);
  });

  test.for([
    ['isolated_cores=0-3', 'no CPU for the kubelet'],
    ['isolated_cores=2-9', 'no CPU 4-9'],
    ['isolated_cores=2-3\nps_blacklist=(?=a)', 'look-around'],
    ['isolated_cores=2-3\ncgroup.system=0', 'own the node'],
    ['isolated_cores=2-3\ngroup.a=0:*:0:cgroup.system:.', 'own the node'],
    ['isolated_cores=2-3\ngroup.a=0:*:0:f0:.', 'online'],
  ])('%j is an error that changes nothing', async ([lines = '', words = '']) => {
    const node = new Node();
    const { set } = await node.agent();
    await set('isolated_cores=2-3');
    node.runs.length = 0;
    expect((await set(lines)).errors).toContainEqual(expect.stringContaining(words));
    expect([node.runs, node.irqs]).toEqual([[], '3 2 3 3']);
  });
});

describe('groups', () => {
  test.for([
    ['group.a=0:f:2:*:^\\[ksoftirqd', 'fifo 2,fifo 50,other 0', '0-3'],
    ['group.a=0:*:7:*:\\[.*\\]$', 'other 0,fifo 7,other 0', '0-3'],
    ['group.a=10:r:3:*:irq\ngroup.b=2:f:4:*:^\\[irq', 'rr 3,rr 3,other 0', '0-3'],
    ['group.a=0:r:3:*:irq\ngroup.b=0:f:4:*:^\\[irq\ngroup.c=', 'rr 3,fifo 4,other 0', '0-3'],
    ['group.a=0:b:0:c:containerd --flag\nisolated_cores=3', 'other 0,fifo 50,batch 0', '2-3'],
    ['group.a=0:b:0:c:containerd\ngroup.b=1:i:0:*:bin/cont\nisolated_cores=3', 'other 0,fifo 50,idle 0', '0-2'],
    ['group.a=0:*:*:cgroup.g:containerd\ncgroup.g=0,2', 'other 0,fifo 50,other 0', '0,2'],
    ['group.a=0:b:0:*:.\nkthread_process=0', 'other 0,fifo 50,batch 0', '0-3'],
  ])('%j gives %s on CPUs %s, and is undone', async ([lines = '', expected, cpus]) => {
    const node = new Node();
    node.start(4, 'irq/9-acpi', 2, { policy: 'fifo 50' });
    node.start(24, 'ksoftirqd', 10, { cgroup: pod });
    const look = () => [node.get('policy', 3, 4, 11).join(), ...node.get('cpus', 11), ...node.get('policy', 24)];
    const [before, { set, tune }] = [look(), await node.agent()];
    expect([(await set(lines)).errors, look()]).toEqual([[], [expected, cpus, 'other 0']]);
    await tune(undefined);
    expect(look()).toEqual(before);
  });

  test('a child loses the policy that it inherited, and a stranger keeps the same one', async () => {
    const node = new Node();
    const { set, tune } = await node.agent();
    await set('group.a=0:b:0:*:containerd');
    node.start(40, 'child', 10);
    node.start(41, 'stranger', 1, { policy: 'batch 0' });
    await tune(undefined);
    expect(node.get('policy', 40, 41)).toEqual(['other 0', 'batch 0']);
  });

  test.for([50, 70])("at priority %i, a new interrupt's thread gets back what the kernel gave it", async (priority) => {
    const node = new Node();
    node.start(4, 'irq/9-acpi', 2, { policy: 'fifo 50' });
    const { set, tune } = await node.agent();
    await set(`group.a=0:f:${priority}:*:^\\[irq/`);
    node.start(5, 'irq/40-eth0', 2, { policy: 'fifo 50' });
    await set(`group.a=0:f:${priority}:*:^\\[irq/`);
    expect(node.get('policy', 4, 5)).toEqual([`fifo ${priority}`, `fifo ${priority}`]);
    await tune(undefined);
    expect(node.get('policy', 4, 5)).toEqual(['fifo 50', 'fifo 50']);
  });

  test('one that matches nothing is a note', async () => {
    const { diagnostics, settings } = await (await new Node().agent()).set('group.a=0:f:2:*:^\\[rcuc');
    expect([diagnostics, settings]).toMatchObject([[], [{ state: 'skipped' }]]);
  });
});

test.for([
  ['sched_min_granularity_ns', '/proc/sys/kernel/sched_min_granularity_ns'],
  ['sched_min_granularity_ns', '/sys/kernel/debug/sched/base_slice_ns'],
  ['sched_base_slice_ns', '/sys/kernel/debug/sched/min_granularity_ns'],
  ['numa_balancing_scan_size_mb', '/sys/kernel/debug/sched/numa_balancing/scan_size_mb'],
])('%s is found at %s, and a tunable that the kernel lacks is a note', async ([key, path = '']) => {
  const host = new ScratchHost({ [path]: 1 });
  const { diagnostics } = await (await startAgent(host)).tune(`[scheduler]\n${key}=>5\nsched_latency_ns=9`);
  expect([diagnostics, host.read(path)]).toEqual([[], '5']);
});

describe('[irq]', () => {
  test.for([
    ['affinity=0', '1 1 1 1'],
    ['affinity=', 'f 6 8 f'],
    ['affinity=0-1,9\nmode=intersect\ndevices=!DEFAULT', '3 2 3 f'],
    ['affinity=2\ndevices=irq1\n[rest]\ntype=irq\naffinity=0x3', '4 3 3 3'],
  ])('%j gives %s, and is undone', async ([lines, masks]) => {
    const node = new Node();
    const { tune } = await node.agent();
    expect([(await tune(`[irq]\n${lines}`)).diagnostics, node.irqs]).toEqual([[], masks]);
    await tune(undefined);
    expect(node.irqs).toBe('f 6 8 f');
  });

  test('an interrupt that cannot move is a note', async () => {
    const node = new Node();
    chmodSync(node.host.path(irqs[0]!), 0o444);
    const { diagnostics, settings } = await (await node.agent()).tune('[irq]\naffinity=0\ndevices=irq1');
    expect([diagnostics, settings, node.irqs]).toMatchObject([[], [{ state: 'skipped' }], 'f 6 8 f']);
  });

  test('one that appears later is moved', async () => {
    const [node, path, text] = [new Node(), irqs[0]!, '[irq]\naffinity=0'];
    const { tune } = await node.agent();
    node.host.remove('/proc/irq/1');
    await tune(text);
    node.host.write(path, 'c');
    await tune(text);
    expect(node.irqs).toBe('1 1 1 1');
  });

  test('one that had our default as its own keeps that as its original, also for a later agent', async () => {
    const [node, text] = [new Node(), '[scheduler]\ndefault_irq_smp_affinity=0-1'];
    node.host.write(irqs[0]!, '3');
    await (await node.agent()).tune(text);
    const { tune } = await node.agent();
    for (const next of [`${text}\nisolated_cores=3`, undefined]) {
      await tune(next);
      expect(node.host.read(irqs[0]!)).toBe('3');
    }
  });

  test('irqbalance may choose among the allowed CPUs, and a new interrupt loses our default on removal', async () => {
    const node = new Node();
    const { tune } = await node.agent();
    const text = '[irq]\naffinity=0-1\nmode=intersect';
    await tune(text);
    node.host.write(irqs[0]!, '2');
    node.host.write('/proc/irq/4/smp_affinity', '3');
    expect([(await tune(text)).diagnostics, node.irqs]).toEqual([[], '2 2 3 3']);
    await tune(undefined);
    expect(node.host.read('/proc/irq/4/smp_affinity')).toBe('0000000f');
  });
});

test.for([
  ['scheduler', 'isolated_cores', '2-x', 'InvalidSetting', 'list of CPUs'],
  ['scheduler', 'isolated_core', '2', 'UnknownSetting', '"isolated_cores"'],
  ['scheduler', 'default_irq_smp_affinity', 'auto', 'InvalidSetting', 'calc, ignore'],
  ['scheduler', 'sched_tunable_scaling', '3', 'InvalidSetting', '0 to 2'],
  ['scheduler', 'group.a', 'f:2:*:x', 'InvalidSetting', 'ORDER:POLICY'],
  ['scheduler', 'group.a', '0:x:2:*:x', 'InvalidSetting', 'as the policy'],
  ['scheduler', 'group.a', '0:f:0:*:x', 'InvalidSetting', '1 to 99'],
  ['scheduler', 'group.a', '0:o:5:*:x', 'InvalidSetting', 'of 0'],
  ['scheduler', 'group.a', '0:o:0:2-3:x', 'InvalidSetting', 'hexadecimal'],
  ['scheduler', 'group.a', '0:o:0:*:(', 'InvalidSetting', 'regular expression'],
  ['scheduler', 'group.a', '0:f:9:*:postgres', 'HarmfulValue', 'real-time'],
  ['scheduler', 'group.a', '0:r:9:c:.*', 'HarmfulValue', 'real-time'],
  ['scheduler', 'group.a', '0:i:0:*:kube', 'HarmfulValue', 'NotReady'],
  ['scheduler', 'group.a', '0:i:0:*:k3s', 'HarmfulValue', 'NotReady'],
  ['scheduler', 'group.a', '0:i:0:*:^/usr/local/bin/kubelet', 'HarmfulValue', 'NotReady'],
  ['scheduler', 'group.a', '0:f:11:*:ksoftirqd.*'],
  ['scheduler', 'group.a', '0:f:11:c:ovs-vswitchd'],
  ['irq', 'mode', 'intersct', 'InvalidSetting', '"intersect"'],
])('validate on [%s] %s=%s', ([type = '', key = '', value, reason, words = '']) => {
  const expected = reason ? [{ reason, message: expect.stringContaining(words) }] : [];
  expect(checkSetting(type, key, value, builtInPlugins)).toMatchObject(expected);
});
