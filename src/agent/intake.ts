import pick from 'lodash/pick.js';
import { defaultPool, hostedPoolLabel } from '../api/names.js';
import { isSameData } from '../api/stored.js';
import { type ImageStock, nodeStock } from '../host/stock.js';
import { messageOf } from '../runtime/errors.js';
import { type Choice, choose, deferralOf } from '../tuned/desired/choose.js';
import { rulingsOn } from '../tuned/desired/rulings.js';
import { withoutAssignmentsOf } from '../tuned/desired/skipped-sections.js';
import type { TranslateOptions } from '../tuned/desired/translate.js';
import { layersFrom, noLayers, noTuning, type Tuning, type TuningPart } from '../tuned/desired/tuning.js';
import { excludedBy } from '../tuned/layers/globs.js';
import type { LayeredKey } from '../tuned/layers/stack.js';
import { isLayersTuned, layeredKeysOf, layersTunedFor } from '../tuned/layers/tuned.js';
import type { HostFacts } from '../tuned/loader/host.js';
import { type Plugin } from '../tuned/plugins/plugin.js';
import { builtInPlugins } from '../tuned/plugins/registry.js';
import { hugePageKbFor } from './backends/kernel-file.js';
import { adopt } from './deferral.js';
import type { HostContext } from './engine/backend.js';
import { type PoolTuning } from './engine/records.js';
import { type TakenUp } from './snapshot.js';
import type { StateFile } from './state/file.js';
import { type AgentState, encodeState, type NodeTrial, type Tunings } from './state/format.js';
import { type Trials, trialsAmong, trialWith, tuningsOf } from './trial.js';
import type { AgentInputs, WatchedTuned } from './watcher.js';

export interface IntakeOptions extends HostContext {
  readonly store: StateFile;
  /** Local folders of stock profiles, in place of the host's. */
  readonly profileDirs?: readonly string[];
  readonly image?: ImageStock;
  /** The types of section to leave alone. */
  readonly skipSections?: readonly string[];
  readonly plugins?: readonly Plugin[];
}

interface Reading {
  readonly choice: Choice;
  readonly keys: readonly LayeredKey[];
  readonly layers: TuningPart;
  /** The generated Tuned is, so `layers` are the state's. */
  readonly isUnreadable: boolean;
}

/** Works out what the Tuneds ask of this node, and stores it. It changes nothing else on the node. */
export class TuningIntake {
  readonly #options: IntakeOptions;
  /** The pool that was last followed, unless that is `default`. */
  #pool: string | undefined;

  constructor(options: IntakeOptions) {
    this.#options = options;
  }

  /** What a profile's text comes to by itself, if it resolves. */
  readProfile(data: string, host: HostFacts): Tuning | undefined {
    const spec = { profile: [{ name: 'edit', data }], recommend: [{ profile: 'edit', priority: 0 }] };
    const tuneds = [{ name: 'edit', hostedName: 'edit', spec, annotations: {} }];
    const choice = choose({ ...this.#translateOptions(host), tuneds, nodeLabels: {}, stock: [] });
    return choice.state === 'resolved' ? choice.tuning : undefined;
  }

  async dropSkippedSections(): Promise<void> {
    const { store, skipSections = [], plugins = builtInPlugins } = this.#options;
    if (skipSections.length === 0) return;
    const [tuning, pending] = [store.state.tuning, store.state.pending].map(
      (one) => one && withoutAssignmentsOf(one, plugins, skipSections),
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
  async takeUp(inputs: AgentInputs, host: HostFacts): Promise<TakenUp> {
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
    const own = choice.state === 'resolved' ? { ...choice.tuning, sources: choice.sources } : undefined;
    const rulings = own ? rulingsOn(own, accepted, hugePageKbFor(own.assignments, this.#options.root)) : [];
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
      stock: nodeStock(root, profileDirs, image),
      lastGood: state.pending ?? state.tuning,
      skipSections,
      ...this.#translateOptions({ ...host, imageVariableFiles: image?.variableFiles }),
    });
    if (choice.state !== 'resolved' || lacksOnlyPool(state, choice.tuning)) return choice;
    const tuning: PoolTuning = { ...choice.tuning, pool: this.#pool };
    return { ...choice, tuning };
  }
}

/** That alone is not worth a write of the state file. */
function lacksOnlyPool(state: AgentState, tuning: PoolTuning): boolean {
  if (state.tuning?.pool !== undefined || state.tuning?.profile !== tuning.profile) return false;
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
