import difference from 'lodash/difference.js';
import { splitArguments } from '../api/kernel-arguments.js';
import { type HostFacts, readHostFacts } from '../host/facts.js';
import { readStockProfiles } from '../host/stock.js';
import { readSysctlFiles } from '../host/sysctl-files.js';
import { messageOf } from '../runtime/errors.js';
import { printable } from '../source/findings.js';
import { choose } from '../tuning/choose.js';
import type { Choice, Remark, Tuning } from '../tuning/model.js';
import { adopt, noTuning } from './adopt.js';
import type { Standing } from './conditions.js';
import type { AgentContext } from './context.js';
import { enforce } from './kernel/enforce.js';
import { KernelFiles } from './kernel/files.js';
import { enforceModules } from './modules.js';
import { otherWriters } from './other-writers.js';
import { type Enforcement, failure } from './remarks.js';
import type { View } from './sight.js';
import type { StateFile } from './state.js';

/** What one pass has to report. */
export interface Outcome {
  /** The content that it is about. */
  readonly view: View;
  /** The profile that this content selects. */
  readonly selected: string;
  readonly standing: Standing;
  /** Absent unless the kernel arguments of this very content are known, and it is in force. */
  readonly cmdline?: string;
  readonly bootId?: string;
}

/** Takes up what the Tuneds ask for, and holds the host to the last good tuning. */
export class Tuner {
  readonly #context: AgentContext;
  readonly #memory: StateFile;
  readonly #profileDirs: readonly string[];
  #host: HostFacts | undefined;
  #logged: readonly string[] = [];

  constructor(context: AgentContext, memory: StateFile, profileDirs: readonly string[]) {
    this.#context = context;
    this.#memory = memory;
    this.#profileDirs = profileDirs;
  }

  /** Without a view it only enforces, and has nothing to report. */
  async pass(view: View | undefined): Promise<Outcome | undefined> {
    const { root, dryRun } = this.#context;
    const bootId = await enterBoot(this.#context, this.#memory);
    const host = await readHostFacts(root, this.#host);
    this.#host = host;
    const choice = view && (await this.#takeUp(view, host));
    const { tuning = noTuning, pending } = this.#memory.state;
    const enforced = await holdHostTo(tuning, this.#context, this.#memory);

    const refusals = choice?.state === 'unresolved' ? choice.remarks : [];
    const remarks = [...refusals, ...tuning.remarks, ...enforced.remarks, ...(pending?.remarks ?? [])];
    this.#log(remarks, enforced.differences);
    if (view === undefined || choice === undefined) return undefined;

    const isResolved = choice.state === 'resolved';
    const standing: Standing = {
      profile: tuning.profile,
      failed: isResolved ? undefined : choice.profile,
      awaitsReboot: pending === undefined ? missingArguments(tuning, host) : deferredMessage,
      remarks,
      differences: enforced.differences,
    };
    const cmdline = isResolved && pending === undefined && !dryRun ? tuning.cmdline : undefined;
    return { view, selected: isResolved ? choice.tuning.profile : choice.profile, standing, cmdline, bootId };
  }

  /** A choice that cannot be made, or saved, is one that does not resolve. */
  async #takeUp({ node, tuneds }: View, host: HostFacts): Promise<Choice> {
    const { root, allowsProgramKeys, dryRun } = this.#context;
    let profile = '';
    try {
      const choice = choose({
        tuneds: tuneds.map(({ name, spec, annotations }) => {
          if (spec === undefined)
            throw new Error(`the Tuned ${name} has a field of the wrong type, or nests too deeply; correct it`);
          return { name, hostedName: name, spec, annotations };
        }),
        nodeLabels: node.labels,
        stock: await readStockProfiles(root, this.#profileDirs),
        host,
        allowsProgramKeys,
      });
      if (choice.state === 'unresolved') return choice;
      profile = choice.tuning.profile;
      await this.#memory.save(adopt(this.#memory.state, dryRun ? { ...choice, deferral: 'never' } : choice));
      return choice;
    } catch (error) {
      return { state: 'unresolved', profile, remarks: [{ severity: 'error', message: messageOf(error) }] };
    }
  }

  /** Each thing is said once, and again only if it went away and came back. */
  #log(remarks: readonly Remark[], differences: readonly string[]): void {
    const { logger } = this.#context;
    const said = new Set(this.#logged);
    for (const { severity, key, message } of remarks) {
      if (!said.has(message)) logger[severity === 'error' ? 'error' : 'warn']({ key }, message);
      said.add(message);
    }
    for (const message of difference(differences, this.#logged)) logger.info(`dry run: ${message}`);
    this.#logged = [...remarks.map(({ message }) => message), ...differences];
  }
}

const deferredMessage =
  'a change is deferred until the node reboots; to apply it now, remove tuned.openshift.io/deferred from the Tuned';

/** Returns the boot ID, if the host has one. */
export async function enterBoot({ root }: AgentContext, memory: StateFile): Promise<string | undefined> {
  const bootId = (await root.readText('/proc/sys/kernel/random/boot_id'))?.trim() || undefined;
  memory.enterBoot(bootId);
  return bootId;
}

/** Modules come first, because some keys exist only once theirs is loaded. */
export async function holdHostTo(tuning: Tuning, context: AgentContext, memory: StateFile): Promise<Enforcement> {
  const { root, clock } = context;
  const modules = await enforceModules(tuning.modules, context, memory).catch((error: unknown) => ({
    remarks: [failure('[modules]', "the node's modules cannot be looked up", error)],
    differences: [],
  }));
  const keys = await enforce(tuning.assignments, { ...context, memory, kernel: new KernelFiles(root) });
  const bootLines = tuning.assignments.length === 0 ? [] : await readSysctlFiles(root);
  return {
    remarks: [...modules.remarks, ...keys.remarks, ...otherWriters(memory.state.files, bootLines, clock.date())],
    differences: [...modules.differences, ...keys.differences],
  };
}

function missingArguments({ cmdline = '' }: Tuning, host: HostFacts): string | undefined {
  // A boot loader may move or drop the quotes.
  const bare = (text: string): string[] => splitArguments(text).map((argument) => argument.replaceAll('"', ''));
  const missing = difference(bare(cmdline), bare(host.cmdline));
  return missing.length === 0
    ? undefined
    : `the node awaits a reboot with the kernel arguments ${printable(missing.join(' '), 1000)}`;
}
