import difference from 'lodash/difference.js';
import pick from 'lodash/pick.js';
import { defaultPool, hostedPoolLabel, statePath, trialAnnotation } from '../api/names.js';
import { resumeCommandOf } from '../api/pause.js';
import { isSameData } from '../api/stored.js';
import { readHostFacts } from '../host/facts.js';
import { type ImageStock, readStockProfiles } from '../host/stock.js';
import { messageOf } from '../runtime/errors.js';
import { type Choice, choose, deferralOf } from '../tuned/desired/choose.js';
import { rulingsOn } from '../tuned/desired/rulings.js';
import { withoutAssignmentsOf } from '../tuned/desired/skipped-sections.js';
import type { TranslateOptions } from '../tuned/desired/translate.js';
import { layersFrom, noLayers, noTuning, overlay, type TuningPart } from '../tuned/desired/tuning.js';
import { excludedBy } from '../tuned/layers/globs.js';
import type { LayeredKey } from '../tuned/layers/stack.js';
import { isLayersTuned, layeredKeysIn, layeredKeysOf, layersTunedFor } from '../tuned/layers/tuned.js';
import type { HostFacts } from '../tuned/loader/host.js';
import { kernelFileBackend, type Plugin } from '../tuned/plugins/plugin.js';
import { builtInPlugins } from '../tuned/plugins/registry.js';
import { BarriersBackend } from './backends/barriers.js';
import { ConfigLineBackend } from './backends/config-line.js';
import { EthtoolBackend } from './backends/ethtool.js';
import { HdparmBackend } from './backends/hdparm.js';
import { HeldDeviceBackend } from './backends/held-device.js';
import { IrqBackend } from './backends/irq.js';
import { KernelFileBackend } from './backends/kernel-file.js';
import { ModulesBackend } from './backends/modules.js';
import { ThreadsBackend } from './backends/threads.js';
import { TimestampingBackend } from './backends/timestamping.js';
import { UnitBackend } from './backends/unit.js';
import { unloadUnnamed } from './backends/unload.js';
import { BootUnit, bootUnitName } from './boot/unit.js';
import { KernelArguments } from './boot-loader/kernel-arguments.js';
import { adopt } from './deferral.js';
import type { Backend, EngineContext, HostContext, PassReport } from './engine/backend.js';
import { enforce, rewrite } from './engine/engine.js';
import type { EngineOptions } from './engine/pass-context.js';
import { type PoolTuning, recordsOf } from './engine/records.js';
import { notesOf } from './settings.js';
import { type AgentSnapshot, snapshotOf, type TakenUp } from './snapshot.js';
import type { StateFile } from './state/file.js';
import { type AgentState, encodeState, type NodeTrial, type Tunings } from './state/format.js';
import { afterSilence, lateNews, type Trials, trialInForce, trialsAmong, trialWith, tuningsOf } from './trial.js';
import { valueEdits } from './value-edits.js';
import type { Metadata } from './watched-object.js';
import type { AgentInputs, WatchedTuned } from './watcher.js';

/** In the order of writing. Some keys exist only once their module is loaded, and a card's queues once it has its channels. */
export function builtInBackends(context: EngineContext): Backend[] {
  return [
    new ModulesBackend(context),
    new EthtoolBackend(context),
    new KernelFileBackend(context),
    new ConfigLineBackend(context),
    new UnitBackend(context),
    new IrqBackend(context),
    new ThreadsBackend(context),
    new HdparmBackend(context),
    new HeldDeviceBackend(context),
    new BarriersBackend(context),
    new TimestampingBackend(context),
  ];
}

export interface NodeReconcilerOptions extends HostContext {
  readonly store: StateFile;
  /** Local folders of stock profiles, in place of the host's. */
  readonly profileDirs?: readonly string[];
  readonly image?: ImageStock;
  /** The types of section to leave alone. */
  readonly skipSections?: readonly string[];
  readonly plugins?: readonly Plugin[];
  readonly backends?: typeof builtInBackends;
  readonly writesKernelArguments?: boolean;
}

interface Reading {
  readonly choice: Choice;
  readonly keys: readonly LayeredKey[];
  readonly layers: TuningPart;
  /** The generated Tuned is, so `layers` are the state's. */
  readonly isUnreadable: boolean;
}

/** Takes up what the Tuneds ask for, and holds the host to the last good tuning. */
export class NodeReconciler {
  readonly #options: Omit<NodeReconcilerOptions, 'backends'> & EngineOptions;
  readonly #bootUnit: BootUnit;
  readonly #arguments: KernelArguments;
  #host: HostFacts | undefined;
  /** The pool that was last followed, unless that is `default`. */
  #pool: string | undefined;
  #logged: readonly string[] = [];
  /** The inputs that the state's tuning and layers are made of, unless some of them was not taken up. */
  #taken: { readonly inputs: AgentInputs; readonly choice: Choice; readonly isEdited?: true } | undefined;

  constructor(options: NodeReconcilerOptions) {
    this.#arguments = new KernelArguments(options, options.writesKernelArguments === true);
    // The boot loader comes last, since its generator takes seconds.
    const backends = [...(options.backends ?? builtInBackends)(options), this.#arguments.backend];
    this.#options = { ...options, backends };
    this.#bootUnit = new BootUnit(options);
  }

  /** Whether the node has booted since the state was stored, so that nothing on it can be anyone's work by hand. */
  async hasRebooted(): Promise<boolean> {
    const { store } = this.#options;
    const last = store.state.bootId;
    return (await store.enterBoot()) !== last;
  }

  /**
   * If the inputs only give a few keys new values, it writes and stores those, and resolves to true. That costs what
   * has changed, whatever the profile's size. A `reconcile` must follow, to verify the rest and to report.
   */
  async writeEdit(inputs: AgentInputs | undefined): Promise<boolean> {
    const { store, dryRun, allowsProgramKeys } = this.#options;
    const [last, host] = [this.#taken, this.#host];
    if (inputs === undefined || host === undefined || last?.choice.state !== 'resolved') return false;
    if (dryRun || this.isPaused || resumeCommandOf(inputs.node) || last.choice.deferral !== 'never') return false;
    if (inputs.tuneds.some(({ annotations }) => trialAnnotation in annotations)) return false;
    await store.enterBoot();
    const { tuning = noTuning, layers } = store.state;
    const edits = valueEdits(last.inputs, inputs, {
      sources: last.choice.sources,
      tuning,
      layers: layers ?? noLayers,
      readLayers: (text) => layersFrom(layeredKeysIn(text), allowsProgramKeys),
      readProfile: (data) => {
        const spec = { profile: [{ name: 'edit', data }], recommend: [{ profile: 'edit', priority: 0 }] };
        const tuneds = [{ name: 'edit', hostedName: 'edit', spec, annotations: {} }];
        const choice = choose({ ...this.#translateOptions(host), tuneds, nodeLabels: {}, stock: [] });
        return choice.state === 'resolved' ? choice.tuning : undefined;
      },
    });
    if (edits === undefined) return false;
    const edited = <T extends TuningPart>(part: T): T => ({
      ...part,
      assignments: part.assignments.map((one) => edits.get(one) ?? one),
    });
    this.#taken = { ...last, inputs, isEdited: true };
    await store.keep({ tuning: edited(tuning), layers: layers && edited(layers) }, 'afterPass');
    return rewrite([...edits.values()], this.#options).finally(() => store.flush());
  }

  /** Without inputs it only enforces, and has nothing to report. Without the Node, the pause is as it last was. */
  async reconcile(
    inputs: AgentInputs | undefined,
    node: Metadata | undefined = inputs?.node,
  ): Promise<AgentSnapshot | undefined> {
    const { root, store, dryRun, clock } = this.#options;
    const bootId = await store.enterBoot();
    const isPaused = await this.#followPause(node);
    const host = await readHostFacts(root, this.#host);
    this.#host = host;

    await this.#dropSkippedSections();
    const followsEdit = this.#taken?.isEdited;
    const taken = inputs && (await this.#takeUp(inputs, host));
    this.#taken = taken?.hasTakenLayers && inputs ? { inputs, choice: taken.choice } : undefined;

    const { tuning = noTuning, pending, layers = noLayers, pendingLayers = layers } = store.state;
    const inForce = overlay(tuning, layers);
    const report = await enforce([...inForce.assignments, ...this.#arguments.assignments], {
      ...this.#options,
      isPaused,
      followsEdit,
    });
    if (!dryRun && !isPaused) await unloadUnnamed(inForce.assignments, this.#options);
    const ownArguments = inputs && (await this.#arguments.follow(report));
    await store.flush();

    const bootFault = this.#bootUnit.fault;
    report.diagnostics = [
      ...(taken?.choice.state === 'unresolved' ? taken.choice.diagnostics : []),
      ...(taken?.trials?.diagnostics ?? []),
      ...lateNews(store.state, taken?.trials?.refusal, clock.date()),
      ...inForce.diagnostics,
      ...report.diagnostics,
      ...(store.fault === undefined ? [] : [{ severity: 'error', message: store.fault } as const]),
      ...(bootFault === undefined ? [] : [{ severity: 'warning', message: bootFault } as const]),
      ...(pending === undefined ? [] : overlay(pending, pendingLayers).diagnostics),
    ];
    this.#log(report, isPaused ? 'paused' : 'dry run');
    return (
      inputs &&
      taken &&
      snapshotOf({ inputs, ...taken, state: store.state, inForce, report, host, bootId, dryRun, ownArguments })
    );
  }

  /** The trial that the node would undo if it were cut off now. */
  get trial(): NodeTrial | undefined {
    return this.#options.dryRun ? undefined : trialInForce(this.#options.store.state);
  }

  /** Stores how long the API server has not answered. If that is too long, the next pass returns to the proven tuning. */
  async noteSilence(silentMs: number): Promise<void> {
    const { store, clock, logger } = this.#options;
    const { trial } = this;
    if (trial === undefined) return;
    await store.keep(afterSilence(store.state, trial, silentMs, clock.date()));
    if (store.state.trial === undefined)
      logger.error({ attempts: trial.attempts }, 'the API server does not answer, so the node undoes its trial');
  }

  /**
   * Gives a function that has the node boot with its tuning as it is now, whatever follows meanwhile. That has no trial,
   * which might keep the only one who can undo it from starting.
   */
  bootTuning(): () => Promise<void> {
    const { state } = this.#options.store;
    const { tuning = noTuning, layers = noLayers, isPaused } = state;
    const next = state.trial?.proven ?? state;
    return () =>
      this.#bootUnit.follow({
        assignments: overlay(next.pending ?? next.tuning ?? noTuning, next.pendingLayers ?? next.layers ?? noLayers)
          .assignments,
        inForce: overlay(tuning, layers).assignments,
        records: recordsOf(state, kernelFileBackend),
        isPaused,
      });
  }

  /** Restores every original. The state file goes only once it holds none, so a revert that fails can be run again. */
  async revert(): Promise<PassReport> {
    const { store, dryRun } = this.#options;
    await store.enterBoot();
    const report = await enforce([this.#arguments.backend.assignmentOf('')], { ...this.#options, isReverting: true });
    if (!dryRun) {
      await unloadUnnamed([], this.#options);
      await this.#arguments.forget(report);
      await this.#bootUnit.remove().catch((error: unknown) => report.fail(bootUnitName, 'it cannot be removed', error));
    }
    await store.flush();
    for (const field of store.unknownFields) {
      const message = `${statePath} is kept, since its field "${field}" may hold originals; revert with the newer agent that wrote it`;
      report.diagnostics.push({ severity: 'warning', message });
    }
    if (!dryRun && report.diagnostics.length === 0)
      await store.remove().catch((error: unknown) => report.fail(statePath, 'it cannot be removed', error));
    return report;
  }

  /** Whether the node is paused, as last heard. */
  get isPaused(): boolean {
    return this.#options.store.state.isPaused === true;
  }

  async #followPause(node: Metadata | undefined): Promise<boolean> {
    const { store, logger } = this.#options;
    const resume = node && resumeCommandOf(node);
    if (node !== undefined && this.isPaused !== (resume !== undefined)) {
      await store.keep({ isPaused: resume !== undefined || undefined });
      logger.info(resume === undefined ? 'the node is resumed' : `the node is paused; to resume it, run "${resume}"`);
    }
    return this.isPaused;
  }

  async #dropSkippedSections(): Promise<void> {
    const { store, skipSections = [], plugins = builtInPlugins } = this.#options;
    const skipped = plugins.filter(({ type }) => skipSections.includes(type));
    if (skipped.length === 0) return;
    const [tuning, pending] = [store.state.tuning, store.state.pending].map(
      (one) => one && withoutAssignmentsOf(one, skipped),
    );
    await this.#keepTuning({ tuning, pending });
  }

  /** Only a trial's writes wait for it, and a change that changes nothing is no reason to write the disk. */
  #keepTuning(change: Partial<AgentState>): Promise<void> {
    const { store } = this.#options;
    if (isSameData(change, pick(store.state, Object.keys(change)))) return store.keep(change, 'withNext');
    return store.keep(change, change.trial === undefined ? 'afterPass' : 'now');
  }

  /** Chooses a tuning, and keeps it as the one in force or as deferred. */
  async #takeUp(inputs: AgentInputs, host: HostFacts): Promise<TakenUp> {
    const { store, dryRun } = this.#options;
    const { state } = store;
    const lastPool = (state.pending ?? state.tuning)?.pool ?? this.#pool;
    if (lastPool !== undefined && isStray(state, inputs)) {
      await store.keep({ tuning: { ...(state.tuning ?? noTuning), pool: lastPool } });
      const fix = `set it to "${lastPool}" again, or to "${defaultPool}" to give up that pool's tuning`;
      const choice = failedChoice('', inputs, `the Node has lost its label ${inputs.missingLabel}; ${fix}`);
      return { choice, hasTakenLayers: false, rulings: [] };
    }
    this.#pool = inputs.pool === defaultPool ? undefined : inputs.pool;
    const trials = trialsAmong(inputs, state.undone);
    const { choice, keys, layers, isUnreadable } = await this.#read(state, { ...inputs, tuneds: trials.tuneds }, host);
    const change = adopt(state, dryRun ? { ...choice, deferral: 'never' } : choice, layers);
    const trial = trials.open && (await this.#trialOf(trials.open, { ...state, ...change }, inputs, host));
    await this.#keepTuning({ ...change, trial });
    // A refused key overrides nothing, and nor does an exclusion.
    const accepted = keys.filter(
      (one) => !excludedBy(one) && !layers.diagnostics.some(({ key, layer }) => one.key === key && one.layer === layer),
    );
    const rulings =
      choice.state === 'resolved' ? rulingsOn({ ...choice.tuning, sources: choice.sources }, accepted) : [];
    return { choice, hasTakenLayers: !isUnreadable, rulings, trials };
  }

  /** What the Tuneds ask of a node that has this state. */
  async #read(state: AgentState, inputs: AgentInputs, host: HostFacts): Promise<Reading> {
    const generated = layersTunedFor(inputs.tuneds, inputs.pool);
    const isUnreadable = generated !== undefined && generated.spec === undefined;
    const keys = layeredKeysOf(generated?.spec ?? {});
    const layers = isUnreadable
      ? (state.pendingLayers ?? state.layers ?? noLayers)
      : layersFrom(keys, this.#options.allowsProgramKeys);
    const choice = await this.#choose(state, inputs, generated, host).catch((error: unknown) =>
      failedChoice('', inputs, error),
    );
    return { choice, keys, layers, isUnreadable };
  }

  /** The proven tuning follows its Tuneds as the real one does, which is about to be `next`. It defers only if that does. */
  async #trialOf(
    open: NonNullable<Trials['open']>,
    next: Tunings,
    inputs: AgentInputs,
    host: HostFacts,
  ): Promise<NodeTrial> {
    const { state } = this.#options.store;
    const last = { ...state, ...tuningsOf(state.trial?.proven ?? state) };
    const { choice, layers } = await this.#read(last, { ...inputs, tuneds: open.proven }, host);
    const deferral = (next.pending ?? next.pendingLayers) ? choice.deferral : 'never';
    return trialWith(open, tuningsOf({ ...last, ...adopt(last, { ...choice, deferral }, layers) }), state.trial);
  }

  #translateOptions(host: HostFacts): TranslateOptions & { readonly host: HostFacts } {
    const { allowsProgramKeys, plugins = builtInPlugins } = this.#options;
    return { host, plugins, allowsProgramKeys };
  }

  /** The generated Tuned's rule and profile are for the Node Tuning Operator, and never count here. */
  async #choose(
    state: AgentState,
    { node, tuneds }: AgentInputs,
    generated: WatchedTuned | undefined,
    host: HostFacts,
  ): Promise<Choice> {
    const { root, profileDirs = [], image, skipSections } = this.#options;
    const choice = choose({
      tuneds: tuneds.flatMap(({ name, spec, annotations }) => {
        if (spec === undefined)
          throw new Error(`the Tuned ${name} has a field of the wrong type, or nests too deeply; correct it`);
        return name === generated?.name ? [] : { name, hostedName: name, spec, annotations };
      }),
      nodeLabels: node.labels,
      stock: readStockProfiles(root, profileDirs, image),
      lastGood: state.pending ?? state.tuning,
      skipSections,
      ...this.#translateOptions({ ...host, imageVariableFiles: image?.variableFiles }),
    });
    if (choice.state !== 'resolved' || lacksOnlyPool(state, choice.tuning)) return choice;
    const tuning: PoolTuning = { ...choice.tuning, pool: this.#pool };
    return { ...choice, tuning };
  }

  /** Each thing is said once, and again only if it went away and came back. */
  #log(report: PassReport, restraint: string): void {
    const { logger } = this.#options;
    const { diagnostics, differences } = report;
    const notes = Array.from(notesOf(report), ([key, note]) => `${key}: ${note}`);
    const said = new Set(this.#logged);
    for (const { severity, key, message } of diagnostics) {
      if (!said.has(message)) logger[severity === 'error' ? 'error' : 'warn']({ key }, message);
      said.add(message);
    }
    for (const message of difference(differences, this.#logged)) logger.info(`${restraint}: ${message}`);
    for (const note of difference(notes, this.#logged)) logger.info(note);
    this.#logged = [...diagnostics.map(({ message }) => message), ...differences, ...notes];
  }
}

/** That alone is not worth a write of the state file. */
function lacksOnlyPool(state: AgentState, tuning: PoolTuning): boolean {
  if (state.tuning?.pool !== undefined) return false;
  return isSameData(encodeState({ ...state, tuning }), encodeState(state));
}

/** A Node that has lost its label has not thereby been sent to the pool `default`, unless somebody tunes that pool. */
function isStray({ tuning, pending, layers }: AgentState, { missingLabel, tuneds }: AgentInputs): boolean {
  if (missingLabel === undefined || (!(pending ?? tuning)?.profile && layers === undefined)) return false;
  return !tuneds.some((one) => one.labels[hostedPoolLabel] === defaultPool && !isLayersTuned(one));
}

/** With no winner known, any Tuned that defers counts. */
function failedChoice(profile: string, { tuneds }: AgentInputs, error: unknown): Choice {
  const deferral = tuneds.some((tuned) => deferralOf(tuned) !== 'never') ? 'always' : 'never';
  return { state: 'unresolved', profile, deferral, diagnostics: [{ severity: 'error', message: messageOf(error) }] };
}
