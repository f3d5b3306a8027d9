import difference from 'lodash/difference.js';
import union from 'lodash/union.js';
import { bareArguments, splitArguments } from '../../api/kernel-arguments.js';
import { viewOf } from '../../host/view.js';
import { quote } from '../../text/findings.js';
import { kernelWordsOf } from '../../tuned/cmdline/words.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { refusalOfArgument } from '../../tuned/plugins/bootloader.js';
import { type Backend, type HostContext, hasValue, type PassReport, type WriteTarget } from '../engine/backend.js';
import type { StateFile } from '../state/file.js';
import { type HostLoaders, loadersOf } from './detect.js';
import type { BootLoader } from './loader.js';
import { cancellationIn, droppedItemsIn, nextLineOf } from './next-line.js';
import { harmOn, usualPageSizeOn } from './node-harm.js';

/**
 * @reference kernel-arguments Arguments that the agent refuses
 * With `--write-kernel-arguments`, one refused argument leaves them all as they are, and makes the node Degraded.
 * `validate` warns of the first two kinds, as `HarmfulValue`.
 *
 * | Kind | Examples | Refused |
 * |---|---|---|
 * | It can stop the boot or the kubelet | `root=`, `initrd=`, `ip=`, `rd.luks.*`, `single`, `--`, `cgroup_disable=memory` | Always |
 * | It can run a program | `init=`, `LD_PRELOAD=`, `sysctl.kernel.modprobe=`; `systemd.*` and `rd.*`, except those that only tune | Without `--allow-program-keys` |
 * | A boot loader would change it | A backslash, backtick, single quote or unpaired double quote; anything but printable ASCII | Always |
 * | GRUB reads it as a script | Any of `$;&\|<>{}#*?` | In BLS entries |
 * | The command line would reach 2,048 bytes | | Always |
 */

/** What is read where the arguments are in some places and not in others. */
const inPart = '(only in part)';
/** The kernel's limit on x86 and arm64, with the byte that ends it. */
const maxCmdlineBytes = 2048;
/** After a failure, since the generator is slow and rewrites grub.cfg each time. */
const restMs = 300_000;

export type BootLoaderContext = HostContext & { readonly store: StateFile };

/** It has one value: the arguments that we add to the host's own, in the boot loader that the host uses. */
export class BootLoaderBackend implements Backend {
  readonly name: string = 'boot-loader';
  readonly isPerBoot: boolean = false;
  readonly #context: BootLoaderContext;
  #failure: { readonly args: string; readonly error: unknown; readonly untilMs: number } | undefined;

  constructor(context: BootLoaderContext) {
    this.#context = context;
  }

  /** Whether the kernel arguments are a MachineConfig's to carry. */
  get hasMachineConfig(): boolean {
    return this.#context.root.stat('/etc/machine-config-daemon') !== undefined;
  }

  assignmentOf(cmdline: string): Assignment {
    return { key: '[bootloader]', backend: this.name, id: 'cmdline', value: splitArguments(cmdline).join(' ') };
  }

  /** Arguments bear on each other, so one that is refused leaves them all as they are. */
  async plan(assignments: readonly Assignment[], report: PassReport): Promise<WriteTarget[]> {
    const target = assignments.find(hasValue);
    if (target === undefined) return [];
    if (target.value === '') return (await this.read()) === '' ? [] : [{ ...target, isOneWay: true }];
    const outcome = 'the kernel arguments are not written';
    if (this.hasMachineConfig) {
      report.warn(
        target.key,
        outcome,
        "this host's MachineConfig daemon owns them; leave out --write-kernel-arguments",
      );
      return [];
    }
    const { used } = await this.#loaders();
    const obstacle = this.#obstacleTo(target.value, used) ?? (await this.#faultAtBoot(target, used, report));
    if (obstacle !== undefined) report.withhold(target.key, outcome, obstacle);
    return obstacle === undefined ? [{ ...target, isOneWay: true }] : [];
  }

  async read(): Promise<string> {
    const { used, unused } = await this.#loaders();
    const found = await Promise.all(used.map((loader) => loader.read()));
    if (found.every((args) => args === '') && (await withOurs(unused)).length > 0) return inPart;
    if (found.length === 0) return '';
    const isWhole = !this.#context.store.state.kernelArguments?.isUnfinished && new Set(found).size === 1;
    return (isWhole ? found[0] : undefined) ?? inPart;
  }

  async write(_id: string, args: string): Promise<void> {
    const { store, clock } = this.#context;
    if (this.#failure?.args === args && clock.elapsedMs() < this.#failure.untilMs) throw this.#failure.error;
    const record = store.state.kernelArguments;
    const { used, unused } = await this.#loaders();
    // The loaders remember what a lost state file does not.
    const former = await Promise.all(used.map((loader) => loader.read()));
    const brought = union(record?.brought, ...[...former, args].map((some = '') => bareArguments(some)));
    await store.save({ kernelArguments: { ...record, brought, isUnfinished: true } });
    try {
      for (const loader of used) if (record?.isUnfinished || (await loader.read()) !== args) await loader.write(args);
      if (args === '') for (const loader of await withOurs(unused)) await loader.write(args);
    } catch (error) {
      this.#failure = { args, error, untilMs: clock.elapsedMs() + restMs };
      // Each loader's own files show what a failure has left. Only a kill can leave grub.cfg behind them unseen.
      await store.keep({ kernelArguments: { ...record, brought } });
      throw error;
    }
    this.#failure = undefined;
    await store.keep({ kernelArguments: { ...record, brought, isUnfinished: undefined, hasArrived: undefined } });
  }

  isSame(written: string, found: string): boolean {
    return written === found;
  }

  /** The arguments of the running kernel. */
  running(): string[] {
    return kernelWordsOf(this.#context.root.readFact('/proc/cmdline') ?? '').map(({ text }) => text);
  }

  /** Those that the next boot has from the host. */
  async hostArguments(): Promise<string[]> {
    const found = await Promise.all((await this.#loaders()).used.map((loader) => loader.hostArguments()));
    return found.flatMap(({ before, after }) => bareArguments(`${before} ${after}`));
  }

  #obstacleTo(args: string, loaders: readonly BootLoader[]): string | undefined {
    const { allowsProgramKeys, store } = this.#context;
    if (loaders.length === 0)
      return "this host boots from neither GRUB's /boot/grub/grub.cfg nor BLS entries that may be edited; put them into its image, and set skip_grub_config=true";
    for (const argument of splitArguments(args)) {
      const refusal =
        refusalOfArgument(argument, allowsProgramKeys) ?? loaders.map((one) => one.refusalOf?.(argument)).find(Boolean);
      if (refusal !== undefined) return `${quote(argument)} is refused: ${refusal}`;
    }
    const hosts = difference(this.running(), bareArguments(args), store.state.kernelArguments?.brought ?? []);
    const ours = Math.max(...loaders.map((one) => one.bytesFor?.(args) ?? args.length));
    const length = hosts.filter((word) => !word.startsWith('tunebridge.')).join(' ').length + 1 + ours;
    if (length < maxCmdlineBytes) return undefined;
    return `with the host's own they take ${length} bytes, and the kernel cuts them at ${maxCmdlineBytes}; write CPU lists as ranges`;
  }

  /** Why the next boot would fail with them, would not bring them into force, or would have no way back. */
  async #faultAtBoot(
    { key, value }: WriteTarget,
    loaders: readonly BootLoader[],
    report: PassReport,
  ): Promise<string | undefined> {
    const node = viewOf(this.#context.root);
    for (const loader of loaders) {
      const next = nextLineOf(await loader.hostArguments(), value);
      const fault = cancellationIn(next, usualPageSizeOn(node)) ?? harmOn(node, next) ?? (await loader.obstacle?.());
      if (fault !== undefined) return fault;
      for (const dropped of droppedItemsIn(next)) {
        if (!this.running().includes(dropped.word.text)) return dropped.fault;
        report.warn(key, dropped.fault);
      }
    }
    return undefined;
  }

  /** OSTree makes its entries anew from its own records. */
  async #loaders(): Promise<HostLoaders> {
    const isManaged = this.hasMachineConfig || this.#context.root.stat('/run/ostree-booted') !== undefined;
    return isManaged ? { used: [], unused: [] } : loadersOf(this.#context);
  }
}

async function withOurs(loaders: readonly BootLoader[]): Promise<BootLoader[]> {
  const found = await Promise.all(loaders.map((loader) => loader.read()));
  return loaders.filter((_, index) => found[index] !== '');
}
