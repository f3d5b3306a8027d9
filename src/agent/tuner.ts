import difference from 'lodash/difference.js';
import union from 'lodash/union.js';
import { splitArguments } from '../api/kernel-arguments.js';
import { type HostFacts, readHostFacts } from '../host/facts.js';
import { readStockProfiles } from '../host/stock.js';
import { type BootLine, readSysctlFiles } from '../host/sysctl-files.js';
import { messageOf } from '../runtime/errors.js';
import { excerpt } from '../text/findings.js';
import { layersTunedFor } from '../tuned/layers/node.js';
import { layeredKeysOf } from '../tuned/layers/tuned.js';
import { choose, deferralOf } from '../tuning/choose.js';
import { layersFrom, namingLayers, noLayers, overlay } from '../tuning/layers.js';
import type { Choice, Remark, Tuning } from '../tuning/model.js';
import { adopt, keysThatDiffer, noTuning } from './adopt.js';
import type { Standing } from './conditions.js';
import type { AgentContext } from './context.js';
import { type EnforceOptions, enforce, type KeyEnforcement } from './kernel/enforce.js';
import { KernelFiles } from './kernel/files.js';
import { enforceModules } from './modules.js';
import { otherWriters } from './other-writers.js';
import { failure } from './remarks.js';
import type { SeenTuned, View } from './sight.js';
import type { StateFile } from './state.js';

/** What one pass has to report. */
export interface Outcome {
  /** The content that it is about. */
  readonly view: View;
  /** The profile that this content selects. */
  readonly selected: string;
  readonly standing: Standing;
  /** The layers' keys that are not in effect, through no fault. */
  readonly idle: readonly string[];
  /** The node is Degraded, and only by keys that layers set. */
  readonly onlyLayersFail: boolean;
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
    const { tuning = noTuning, pending, layers = noLayers, pendingLayers } = this.#memory.state;
    const inForce = overlay(tuning, layers);
    const enforced = await holdHostTo(inForce, this.#context, this.#memory);

    const refusals = choice?.state === 'unresolved' ? choice.remarks : [];
    const ahead = pending === undefined ? [] : overlay(pending, pendingLayers ?? layers).remarks;
    const remarks = [...refusals, ...inForce.remarks, ...enforced.remarks, ...ahead];
    this.#log(remarks, enforced.differences);
    if (view === undefined || choice === undefined) return undefined;

    const isResolved = choice.state === 'resolved';
    const profileAwaits = pending === undefined ? missingArguments(tuning, host) : deferredMessage;
    const standing: Standing = {
      profile: tuning.profile,
      hasLayers: layers.assignments.length > 0,
      failed: isResolved ? undefined : choice.profile,
      awaitsReboot: profileAwaits ?? (pendingLayers && deferredMessage),
      remarks,
      differences: enforced.differences,
    };
    const deferred = keysThatDiffer(layers, pendingLayers ?? layers);
    const skipped = layers.assignments.map(({ key }) => key).filter((key) => dryRun || enforced.skipped.includes(key));
    const errors = remarks.filter(({ severity }) => severity === 'error');
    const layersFail = errors.length + deferred.length > 0;
    return {
      view,
      selected: isResolved ? choice.tuning.profile : choice.profile,
      standing,
      idle: union(deferred, skipped).toSorted(),
      onlyLayersFail: layersFail && profileAwaits === undefined && errors.every(({ layer }) => layer !== undefined),
      cmdline: isResolved && pending === undefined && !dryRun ? tuning.cmdline : undefined,
      bootId,
    };
  }

  /** A choice that cannot be made, or saved, is one that does not resolve. */
  async #takeUp(view: View, host: HostFacts): Promise<Choice> {
    const { allowsProgramKeys, dryRun } = this.#context;
    const { state } = this.#memory;
    const generated = layersTunedFor(view.tuneds, view.pool);
    const layers =
      generated !== undefined && generated.spec === undefined
        ? (state.pendingLayers ?? state.layers ?? noLayers)
        : layersFrom(layeredKeysOf(generated?.spec ?? {}), allowsProgramKeys);
    const choice = await this.#choose(view, generated, host).catch((error: unknown) => failedChoice('', view, error));
    try {
      await this.#memory.save(adopt(state, dryRun ? { ...choice, deferral: 'never' } : choice, layers));
      return choice;
    } catch (error) {
      return failedChoice(choice.state === 'resolved' ? choice.tuning.profile : choice.profile, view, error);
    }
  }

  /** The generated Tuned's rule and profile are for the Node Tuning Operator, and never count here. */
  async #choose({ node, tuneds }: View, generated: SeenTuned | undefined, host: HostFacts): Promise<Choice> {
    const { root, allowsProgramKeys } = this.#context;
    return choose({
      tuneds: tuneds.flatMap(({ name, spec, annotations }) => {
        if (spec === undefined)
          throw new Error(`the Tuned ${name} has a field of the wrong type, or nests too deeply; correct it`);
        return name === generated?.name ? [] : { name, hostedName: name, spec, annotations };
      }),
      nodeLabels: node.labels,
      stock: await readStockProfiles(root, this.#profileDirs),
      host,
      allowsProgramKeys,
    });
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

/** With no winner known, any Tuned's wish to defer counts. */
function failedChoice(profile: string, { tuneds }: View, error: unknown): Choice {
  const deferral = tuneds.some((tuned) => deferralOf(tuned) !== 'never') ? 'always' : 'never';
  return { state: 'unresolved', profile, deferral, remarks: [{ severity: 'error', message: messageOf(error) }] };
}

/** Returns the boot ID, if the host has one. */
export async function enterBoot({ root }: AgentContext, memory: StateFile): Promise<string | undefined> {
  const bootId = (await root.readText('/proc/sys/kernel/random/boot_id'))?.trim() || undefined;
  memory.enterBoot(bootId);
  return bootId;
}

/** Modules come first, because some keys exist only once theirs is loaded. */
export async function holdHostTo(
  tuning: Tuning,
  context: AgentContext & Pick<EnforceOptions, 'isReverting'>,
  memory: StateFile,
): Promise<KeyEnforcement> {
  const { root, clock } = context;
  const modules = await enforceModules(tuning.modules, context, memory).catch((error: unknown) => ({
    remarks: [failure('[modules]', "the node's modules cannot be looked up", error)],
    differences: [],
  }));
  let bootLines: readonly BootLine[] = [];
  const readBootLines = async (): Promise<readonly BootLine[]> => {
    bootLines = await readSysctlFiles(root);
    return bootLines;
  };
  const keys = await enforce(tuning.assignments, { ...context, memory, readBootLines, kernel: new KernelFiles(root) });
  const ofKeys = [...keys.remarks, ...otherWriters(memory.state.files, bootLines, clock.date())];
  return {
    remarks: [...modules.remarks, ...namingLayers(ofKeys, tuning.assignments)],
    skipped: keys.skipped,
    differences: [...modules.differences, ...keys.differences],
  };
}

function missingArguments({ cmdline = '' }: Tuning, host: HostFacts): string | undefined {
  // A boot loader may move or drop the quotes.
  const bare = (text: string): string[] => splitArguments(text).map((argument) => argument.replaceAll('"', ''));
  const missing = difference(bare(cmdline), bare(host.cmdline));
  return missing.length === 0
    ? undefined
    : `the node awaits a reboot with the kernel arguments ${excerpt(missing.join(' '), 1000)}`;
}
