import countBy from 'lodash/countBy.js';
import difference from 'lodash/difference.js';
import differenceBy from 'lodash/differenceBy.js';
import intersection from 'lodash/intersection.js';
import { bareArguments } from '../../api/kernel-arguments.js';
import { viewOf } from '../../host/view.js';
import { excerpt } from '../../text/findings.js';
import { overruledOn } from '../../tuned/cmdline/decisions.js';
import { type KernelWord, kernelWordsOf } from '../../tuned/cmdline/words.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { skipsBootLoader } from '../../tuned/plugins/bootloader.js';
import type { NodeView } from '../../tuned/plugins/on-node.js';
import type { PassReport } from '../engine/backend.js';
import { BootLoaderBackend, type BootLoaderContext } from './backend.js';
import { runningWordsOn, usualPageSizeOn } from './node-harm.js';

/**
 * @reference kernel-arguments When the agent writes, and asks for a reboot
 * The agent repairs edits to its own part, and never removes one of the host's arguments.
 *
 * | Case | Boot loader | Reboot |
 * |---|---|---|
 * | The arguments change, or leave the profile | Updated | Asked for, unless the kernel matches already |
 * | The change is undone before the reboot | Updated | Withdrawn, unless a package has asked too |
 * | Arguments that are written come to be refused | Unchanged; the node is Degraded | Withdrawn |
 * | The change is deferred | Updated | Not asked for |
 * | The node boots without them, or the request is deleted | Unchanged | Still awaited, but not asked for again |
 * | A typo leaves them unknown, or `update-grub` fails (retried after five minutes) | Unchanged; the node is Degraded | |
 * | The state file is lost | Unchanged until a profile resolves | |
 * | A paused node, `--dry-run`, `--skip-sections bootloader` or `skip_grub_config=true` | Unchanged | An earlier request stands |
 * | The host has a MachineConfig daemon, or the flag is taken away | Unchanged, with a warning | |
 * | The host boots from neither boot loader, or uses OSTree | Unchanged; Degraded if it wants arguments | |
 * | `--revert`, with or without the flag | Restored | Withdrawn |
 */

/** kured looks for /var/run/reboot-required, and /var/run is a link to /run. */
const sentinelPath = '/run/reboot-required';
/** Debian's packages list themselves here when they ask too. */
const packagesPath = `${sentinelPath}.pkgs`;
const sentinelText = '*** System restart required: tunebridge has changed the kernel arguments ***\n';
const maxAsked = 10;

/** How the kernel arguments stand where the agent is the one to write them. */
export interface ArgumentsStatus {
  readonly awaitsReboot?: string;
}

/** Has the boot loader hold the profile's kernel arguments, and asks for the reboot that brings them. */
export class KernelArguments {
  readonly backend: BootLoaderBackend;
  readonly #context: BootLoaderContext;
  readonly #isOn: boolean;

  constructor(context: BootLoaderContext, isOn: boolean) {
    this.backend = new BootLoaderBackend(context);
    this.#context = context;
    this.#isOn = isOn;
  }

  /**
   * Those of the next boot, which brings a deferred tuning into force. Arguments that are not known change nothing, and
   * none are known until a tuning has been taken up: the boot loader may outlast the state file.
   */
  get assignments(): Assignment[] {
    const { tuning, pending: next = tuning } = this.#context.store.state;
    const isWritten = this.#isOn && next?.cmdline !== undefined && !skipsBootLoader(next.assignments);
    return isWritten ? [this.backend.assignmentOf(next.cmdline)] : [];
  }

  /** Follows a pass. It gives nothing where the arguments are somebody else's to write. */
  async follow(report: PassReport): Promise<ArgumentsStatus | undefined> {
    if (this.#isOn && !this.backend.hasMachineConfig) {
      return this.#follow(report).catch((error: unknown) => {
        report.withhold('[bootloader]', 'no reboot can be asked for', error);
        return {};
      });
    }
    if (this.#context.store.state.kernelArguments !== undefined) {
      const fix = 'to remove them, start the agent with --write-kernel-arguments again, or with --revert';
      report.warn('[bootloader]', `the boot loader keeps the kernel arguments that were last written; ${fix}`);
    }
    this.#warnOfOverruled(report);
    return undefined;
  }

  /** Somebody else has put them on the running command line, where others may take their place. */
  #warnOfOverruled(report: PassReport): void {
    const wanted = kernelWordsOf(this.#context.store.state.tuning?.cmdline ?? '');
    if (wanted.length === 0) return;
    const node = viewOf(this.#context.root);
    const running = runningWordsOn(node);
    if (differenceBy(wanted, running, 'text').length > 0) return;
    for (const { words, by } of overruledOn(running, wanted, usualPageSizeOn(node))) {
      const [ours, theirs] = [words, by].map((some) => listed(some.map(({ text }) => text)));
      const fix = 'have the node boot with only those of the profile, in its order';
      report.warn('[bootloader]', `the kernel does not take ${ours}, since it has booted with ${theirs}; ${fix}`);
    }
  }

  /** Follows the pass that has taken them out. An uninstall must not reboot a fleet, so it asks for nothing. */
  async forget(report: PassReport): Promise<void> {
    const { store } = this.#context;
    if ((await this.backend.read()) !== '') return;
    const stale = await this.#stale([]);
    if (stale.length > 0) report.differences.push(`The running kernel keeps ${listed(stale)} until the node reboots.`);
    await this.#withdraw();
    if (store.state.kernelArguments !== undefined) await store.keep({ kernelArguments: undefined });
  }

  async #follow(report: PassReport): Promise<ArgumentsStatus> {
    const { root, store, dryRun } = this.#context;
    const { bootId, pending, isPaused, kernelArguments: record } = store.state;
    const [assignment] = this.assignments;
    const args = assignment?.value;
    const isInPlace = args !== undefined && pending === undefined && (await this.backend.read()) === args;
    const mayWrite = !dryRun && !isPaused;
    // Where /run outlasts a reboot, our request would bring one after another.
    if (mayWrite && record?.askedInBoot !== undefined && record.askedInBoot !== bootId) await this.#withdraw();

    const cmdline = args ?? store.state.tuning?.cmdline ?? '';
    const wanted = bareArguments(cmdline);
    const missing = missingOn(viewOf(root), cmdline);
    // What outlasts the reboot that was to take it away is built into the kernel, or comes from the firmware.
    const hasBootedSince = isInPlace && record?.asked?.at(-1) === args && record.askedInBoot !== bootId;
    const stale = isInPlace && !hasBootedSince ? await this.#stale(wanted) : [];
    if (missing.length + stale.length === 0) {
      if (isInPlace && mayWrite && record !== undefined) await this.#settle(intersection(record.brought, wanted), args);
      return {};
    }
    const changes = [
      missing.length > 0 && `lacks ${listed(missing)}`,
      stale.length > 0 && `still has ${listed(stale)}`,
    ];
    const gap = `the running kernel ${changes.filter(Boolean).join(', and ')}`;
    const message = `reboot pending: ${gap}`;
    if (!isInPlace)
      return { awaitsReboot: args === undefined ? message : `${gap}, and the boot loader is not up to date` };
    // They were written before there was a reason to refuse them, and a reboot would do harm or nothing.
    if (report.withheld.includes(assignment?.key ?? '')) {
      if (mayWrite) await this.#takeBack(args);
      return { awaitsReboot: gap };
    }
    if (record?.hasArrived || record?.asked?.includes(args)) {
      const advice = 'it has booted since they were written, and no other reboot is asked for; check which entry boots';
      return { awaitsReboot: record.askedInBoot === bootId ? message : `${message}; ${advice}` };
    }
    if (mayWrite) await this.#ask(args);
    return { awaitsReboot: message };
  }

  /** What the running kernel has from us, and the next will not have from anyone. */
  async #stale(wanted: readonly string[]): Promise<string[]> {
    const given = difference(this.#context.store.state.kernelArguments?.brought, wanted);
    if (given.length === 0) return [];
    return difference(intersection(given, this.backend.running()), await this.backend.hostArguments());
  }

  /** The record is on disk first, since a request that was forgotten would be made again at every boot. */
  async #ask(args: string): Promise<void> {
    const { root, store, logger } = this.#context;
    const { bootId: askedInBoot, kernelArguments: record = { brought: [] } } = store.state;
    const asked = [...(record.asked ?? []), args].slice(-maxAsked);
    await store.save({ kernelArguments: { ...record, asked, askedInBoot } });
    try {
      if (root.stat(sentinelPath) === undefined) await root.write(sentinelPath, sentinelText, 0o644);
    } catch (error) {
      await store.keep({ kernelArguments: record });
      throw error;
    }
    logger.info({ path: sentinelPath, arguments: args }, 'asked for a reboot');
  }

  /** A request of this boot has brought no reboot, so it may be made again. */
  async #takeBack(args: string): Promise<void> {
    const { store } = this.#context;
    const { bootId, kernelArguments: record } = store.state;
    if (record?.askedInBoot !== bootId || !record?.asked?.includes(args)) return;
    await this.#withdraw();
    await store.keep({ kernelArguments: { ...record, asked: difference(record.asked, [args]) } });
  }

  async #settle(brought: readonly string[], args: string): Promise<void> {
    await this.#withdraw();
    await this.#context.store.keep({ kernelArguments: args === '' ? undefined : { brought, hasArrived: true } });
  }

  /** Somebody else's request stands. */
  async #withdraw(): Promise<void> {
    const { root } = this.#context;
    const isOursAlone = (await root.readText(sentinelPath)) === sentinelText && root.stat(packagesPath) === undefined;
    if (isOursAlone) await root.remove(sentinelPath);
  }
}

/** An argument that the kernel has does not hold if another overrules it, or gives it another meaning. */
function missingOn(node: NodeView, cmdline: string): string[] {
  const [running, wanted] = [runningWordsOn(node), kernelWordsOf(cmdline)];
  const absent = differenceBy(wanted, running, 'text');
  const overruled = overruledOn(running, wanted, usualPageSizeOn(node)).flatMap(({ words }) => words);
  const missing = [absent, intersection(wanted, overruled), outOfOrder(running, wanted)].find(
    (some) => some.length > 0,
  );
  return missing?.map(({ text }) => text) ?? [];
}

/** Order counts among arguments that repeat, as `console=` does. */
function outOfOrder(running: readonly KernelWord[], wanted: readonly KernelWord[]): KernelWord[] {
  const counts = countBy(wanted, 'name');
  const ordered = wanted.filter(({ name }) => counts[name] !== 1);
  const matched = running.reduce((count, { text }) => count + Number(text === ordered[count]?.text), 0);
  return matched === ordered.length ? [] : ordered;
}

function listed(args: readonly string[]): string {
  return excerpt(args.join(' '), 1000);
}
