import difference from 'lodash/difference.js';
import { statePath, trialAnnotation } from '../api/names.js';
import { resumeCommandOf } from '../api/pause.js';
import { readHostFacts } from '../host/facts.js';
import { type Choice } from '../tuned/desired/choose.js';
import { layersFrom, noLayers, noTuning, overlay, type TuningPart } from '../tuned/desired/tuning.js';
import { layeredKeysIn } from '../tuned/layers/tuned.js';
import type { HostFacts } from '../tuned/loader/host.js';
import { kernelFileBackend } from '../tuned/plugins/plugin.js';
import { builtInBackends } from './backends/list.js';
import { unloadUnnamed } from './backends/unload.js';
import { BootUnit, bootUnitName } from './boot/unit.js';
import { KernelArguments } from './boot-loader/kernel-arguments.js';
import type { Backend, PassReport } from './engine/backend.js';
import { enforce, rewrite } from './engine/engine.js';
import type { EngineOptions } from './engine/pass-context.js';
import { recordsOf } from './engine/records.js';
import { type IntakeOptions, TuningIntake } from './intake.js';
import { notesOf } from './settings.js';
import { type AgentSnapshot, snapshotOf } from './snapshot.js';
import { type NodeTrial } from './state/format.js';
import { afterSilence, lateNews, trialInForce } from './trial.js';
import { valueEdits } from './value-edits.js';
import type { Metadata } from './watched-object.js';
import type { AgentInputs } from './watcher.js';

/**
 * @reference agent A paused node
 * `tunebridge.dev/paused` works as an annotation or a label, with any value but `false`, `no`, `n`, `off` and `0`. A
 * pass that is under way finishes. NTO and the agent of 0.1.0 ignore it, with the warning `PauseIgnored`.
 *
 * | While it is paused | Result |
 * |---|---|
 * | The agent restarts | It stays paused, even with no API server. Any restarted agent waits up to 3 s to hear of a new pause |
 * | The node reboots | It stays paused, and has only the mutator's [tuning at boot](gardener.md) |
 * | A key is changed by hand | Its saved original stays. That of a key which the tuning newly names is read at that moment |
 * | The pool's kernel arguments change | The pool's MachineConfig is held, so nothing reboots the node |
 * | Files and units change | They are left alone |
 * | A pod waits at the gate | It waits while the node differs from its tuning |
 * | `agent --revert` runs | It restores the originals all the same |
 */

export interface NodeReconcilerOptions extends IntakeOptions {
  readonly backends?: typeof builtInBackends;
  readonly writesKernelArguments?: boolean;
}

/** Takes up what the Tuneds ask for, and holds the host to the last good tuning. */
export class NodeReconciler {
  readonly #options: Omit<NodeReconcilerOptions, 'backends'> & EngineOptions;
  readonly #intake: TuningIntake;
  readonly #bootUnit: BootUnit;
  readonly #arguments: KernelArguments;
  #host: HostFacts | undefined;
  #logged: readonly string[] = [];
  /** The inputs that the state's tuning and layers are made of, unless some of them was not taken up. */
  #taken: { readonly inputs: AgentInputs; readonly choice: Choice; readonly isEdited?: true } | undefined;

  constructor(options: NodeReconcilerOptions) {
    this.#arguments = new KernelArguments(options, options.writesKernelArguments === true);
    // The boot loader comes last, since its generator takes seconds.
    const backends: Backend[] = [...(options.backends ?? builtInBackends)(options), this.#arguments.backend];
    this.#options = { ...options, backends };
    this.#intake = new TuningIntake(options);
    this.#bootUnit = new BootUnit(
      options,
      backends.find(({ name }) => name === kernelFileBackend),
    );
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
      readProfile: (data) => this.#intake.readProfile(data, host),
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

    await this.#intake.dropSkippedSections();
    const followsEdit = this.#taken?.isEdited;
    const taken = inputs && (await this.#intake.takeUp(inputs, host));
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
      logger.error(
        { attempts: trial.attempts },
        'the API server does not answer, so the node undoes the revision on trial',
      );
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
