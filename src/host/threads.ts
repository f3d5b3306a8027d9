import { readdirSync, readFileSync } from 'node:fs';
import memoize from 'lodash/memoize.js';
import once from 'lodash/once.js';
import sortBy from 'lodash/sortBy.js';
import { packCpuList } from '../tuned/loader/cpu-list.js';
import { cpusOf } from '../tuned/plugins/values.js';
import type { HostRoot } from './root.js';

/** A number is used again, but not within the clock tick in which its last owner started. */
export interface ThreadId {
  readonly pid: number;
  readonly tid: number;
  readonly startTicks: number;
}

export interface ThreadState extends ThreadId {
  readonly name: string;
  readonly parentPid: number;
  readonly isKernel: boolean;
  /** A list of online CPUs. Absent where the kernel lets nobody change it. */
  readonly affinity?: string;
  /** Such as `fifo 2`. Absent where it cannot be changed, or could not be put back. */
  readonly policy?: string;
}

export interface Thread extends ThreadState {
  readonly process: Process;
  /** Its process's first thread, or for that one, the first of the process that it comes from. */
  readonly parent?: Thread;
}

interface Process {
  readonly name: string;
  /** The lines of `/proc/PID/cgroup`, joined by commas. */
  readonly cgroups: string;
  readonly isInPod: boolean;
  /** As `ps` shows it. It is read only on demand, since that takes a lock of the process's. */
  readonly command: () => string;
}

/** By the kernel's number. A deadline thread has parameters that /proc does not show, and must keep every CPU. */
const policies = ['other', 'fifo', 'rr', 'batch', undefined, 'idle'];
const deadlinePolicy = 6;
const flags = { exiting: 0x4, kernel: 0x20_0000, bound: 0x400_0000 };
const maxCommandLength = 4096;

/** The node's threads, as /proc has them at each call. It is synchronous, since there are thousands of small files. */
export class HostThreads {
  readonly onlineCpus: string;
  readonly #proc: string;
  /** A mask may hold CPUs that the node could have and does not. */
  readonly #online: (list: string) => string;

  constructor(root: HostRoot) {
    this.#proc = root.locate('/proc');
    this.onlineCpus = textOf(root.locate('/sys/devices/system/cpu/online')).trim();
    const online = new Set(cpusOf(this.onlineCpus));
    this.#online = memoize((list: string) => packCpuList(cpusOf(list).filter((cpu) => online.has(cpu))));
  }

  /** Parents come first. Pods have most of a node's threads, so theirs are read only where `readsPod` says so. */
  list(readsPod: (pid: number) => boolean): Thread[] {
    const climbOfInit = climbIn(this.#cgroupsOf(1));
    const found = numbersIn(this.#proc).flatMap((pid) => {
      const cgroups = this.#cgroupsOf(pid);
      // A cgroup namespace hides the names above our own pod. What lies nearer to us than init is then a pod too.
      const isInPod = cgroups.includes('kubepods') || climbIn(cgroups) < climbOfInit;
      const first = isInPod && !readsPod(pid) ? undefined : this.#read(pid, pid);
      return first === undefined ? [] : { first, cgroups, isInPod };
    });

    const [firsts, mains] = [new Map<number, Thread>(), new Map<string, Thread>()];
    return sortBy(found, 'first.startTicks', 'first.pid').flatMap(({ first, cgroups, isInPod }) => {
      const { pid, name, parentPid } = first;
      const process = { name, cgroups, isInPod, command: once(() => this.#commandOf(first)) };
      // A service's orphan, such as a container's shim, comes from that service, and not from init.
      const main = parentPid === 1 ? mains.get(cgroups) : undefined;
      const parent = { ...first, process, parent: main ?? firsts.get(parentPid) };
      firsts.set(pid, parent);
      if (cgroups.endsWith('.service') && !mains.has(cgroups)) mains.set(cgroups, parent);
      const others = this.tidsOf(pid).flatMap((tid) => (tid === pid ? [] : (this.#read(pid, tid) ?? [])));
      return [parent, ...others.map((one) => ({ ...one, process, parent }))];
    });
  }

  /** Gives nothing for one that has ended, even if another has its number now. */
  find({ pid, tid, startTicks }: ThreadId): ThreadState | undefined {
    const thread = this.#read(pid, tid);
    return thread?.startTicks === startTicks ? thread : undefined;
  }

  tidsOf(pid: number): number[] {
    return numbersIn(`${this.#proc}/${pid}/task`);
  }

  #read(pid: number, tid: number): ThreadState | undefined {
    const folder = `${this.#proc}/${pid}/task/${tid}`;
    const [, name, rest = ''] = /^\d+ \((.*)\) (.*)$/s.exec(textOf(`${folder}/stat`)) ?? [];
    if (name === undefined) return undefined;
    const fields = rest.split(' ');
    /** As proc_pid_stat(5) numbers them. */
    const field = (number: number): number => Number(fields[number - 3]);
    const has = (flag: number): boolean => (field(9) & flag) !== 0;
    const [isKernel, policy] = [has(flags.kernel), policies[field(41)]];
    const isFixed = has(flags.exiting) || field(41) === deadlinePolicy || (isKernel && name.startsWith('migration/'));
    const status = isFixed || has(flags.bound) ? '' : textOf(`${folder}/status`);
    return {
      pid,
      tid,
      startTicks: field(22),
      name,
      parentPid: field(4),
      isKernel,
      affinity: this.#online(/^Cpus_allowed_list:\s*(\S+)$/m.exec(status)?.[1] ?? '') || undefined,
      policy: isFixed || policy === undefined ? undefined : `${policy} ${field(40)}`,
    };
  }

  #cgroupsOf(pid: number): string {
    return textOf(`${this.#proc}/${pid}/cgroup`).trim().replaceAll('\n', ',');
  }

  #commandOf({ pid, name, isKernel }: ThreadState): string {
    if (isKernel) return `[${name}]`;
    return textOf(`${this.#proc}/${pid}/cmdline`).slice(0, maxCommandLength).replaceAll('\0', ' ').trim() || name;
  }
}

/** How far the way to a cgroup first leads up from the reader's own. */
function climbIn(cgroups: string): number {
  return cgroups.split('/..').length;
}

/** A process can end between any two calls, and the kernel has several errors for that. */
function textOf(local: string): string {
  try {
    return readFileSync(local, 'utf8');
  } catch {
    return '';
  }
}

function numbersIn(local: string): number[] {
  try {
    return readdirSync(local).map(Number).filter(Number.isInteger);
  } catch {
    return [];
  }
}
