import { hash } from 'node:crypto';
import memoize from 'lodash/memoize.js';
import sortBy from 'lodash/sortBy.js';
import { hostedPoolLabel } from '../api/names.js';
import { inheritingContentOf, type PoolContent } from '../nodes/content.js';
import { isPoolUnknown, whyPoolIsUnknown } from '../nodes/pool.js';
import { poolOf } from '../nodes/records.js';
import { isUninheriting, nodeStatusOf, statusWithReason } from '../nodes/status.js';
import type { PresentTuned } from '../plan/model.js';
import type { Source } from '../source/source.js';
import { agentTuneds, layersTunedFor, poolTuneds } from '../tuned/layers/tuned.js';
import { rulesOf } from '../tuned/selection/pool.js';
import { select } from '../tuned/selection/select.js';
import { type Answer, answersFor, type NodeStanding } from './answers.js';
import { fromCluster } from './from-cluster.js';
import { type DeclaredLayers, declaredKeys } from './layers.js';
import type { Question } from './model.js';
import { accountOf, isTunedByNto, type LiveNode, type LiveProfile } from './report.js';

/** The nodes of a pool that give one answer. `why` is that of the first. */
export interface AnswerGroup extends Answer {
  readonly pool: string;
  readonly nodes: number;
  /** The first few, by name. */
  readonly examples: readonly string[];
}

export interface TallyOptions extends Pick<Question, 'stock'> {
  readonly key: string;
  readonly poolLabel: string;
  readonly isObserved: boolean;
  readonly present: readonly PresentTuned[];
  readonly declaredFor: (pool: string) => DeclaredLayers & { readonly sources: readonly Source[] };
}

type Group = Answer & { readonly pool: string; nodes: number; readonly examples: string[] };

const maxExamples = 3;
/** These differ between nodes that are otherwise alike, and no answer depends on them. */
const ownFields = new Set(['since', 'original', 'notes']);

/** Counts one cluster's nodes by their answer to one key. It keeps no node, and resolves once for all that are alike. */
export class AnswerTally {
  readonly #options: TallyOptions;
  readonly #groups = new Map<string, Group>();
  /** By a digest of all that an answer depends on. */
  readonly #alike = new Map<string, readonly Group[]>();

  constructor(options: TallyOptions) {
    this.#options = options;
  }

  /** Returns about how many more bytes it holds now. */
  add(node: LiveNode, profile: LiveProfile | undefined): number {
    const { key, poolLabel, isObserved, present, stock } = this.#options;
    const pool = poolOf(node, poolLabel);
    const isNto = isTunedByNto(profile, isObserved);
    const { rules, ...seen } = this.#seen(pool, isNto);
    const account = accountOf(node, profile, agentTuneds(present, pool));
    const standing = this.#standingOf(node, profile, pool);
    const outcomes = select(rules, node.labels).results.map(({ outcome }) => outcome);
    const inputs = [pool, isNto, outcomes, standing, account];
    const digest = hash(
      'sha256',
      JSON.stringify(inputs, (name, value: unknown) => (ownFields.has(name) ? 0 : value)),
    );

    let groups = this.#alike.get(digest);
    let bytes = 0;
    if (groups === undefined) {
      const answers = answersFor({ ...seen, pool, nodeLabels: node.labels, stock, account }, key, standing);
      groups = [...new Set(answers.map((answer) => this.#groupOf(pool, answer)))];
      this.#alike.set(digest, groups);
      bytes = digest.length + JSON.stringify(groups.filter(({ nodes }) => nodes === 0)).length;
    }
    for (const group of groups) if (group.nodes++ < maxExamples) group.examples.push(node.name);
    return bytes;
  }

  /** By pool, and the largest first. */
  groups(): AnswerGroup[] {
    return sortBy([...this.#groups.values()], 'pool', ({ nodes }) => -nodes, 'key', 'state');
  }

  #groupOf(pool: string, answer: Answer): Group {
    // A node's own words for a failure may name its devices or its processes.
    const id = JSON.stringify([pool, { ...answer, why: answer.state === 'failed' ? undefined : answer.why }]);
    const group = this.#groups.get(id) ?? { pool, nodes: 0, examples: [], ...answer };
    this.#groups.set(id, group);
    return group;
  }

  #standingOf(node: LiveNode, profile: LiveProfile | undefined, pool: string): NodeStanding {
    const { poolLabel, present } = this.#options;
    const isTooOld = node.isReady && profile !== undefined && isUninheriting(profile, this.#content(pool));
    const { state, reason, message } = isPoolUnknown(node, poolLabel, present)
      ? { ...statusWithReason('PoolUnknown'), message: whyPoolIsUnknown(poolLabel) }
      : isTooOld
        ? statusWithReason('AgentTooOld')
        : nodeStatusOf(node, profile, this.#content(pool));
    const isPaused = node.resume !== undefined && profile?.evidence.by === 'agent';
    return { state, reason, message, isPaused, selected: profile?.selected };
  }

  readonly #seen = memoize(
    (pool: string, isNto: boolean) => {
      const declared = this.#options.declaredFor(pool);
      const seen = fromCluster(pool, this.#options.present, declared.sources, isNto, declaredKeys(declared, pool));
      return { ...seen, rules: rulesOf(seen.tuneds) };
    },
    (pool, isNto) => `${pool} ${isNto}`,
  );

  readonly #content = memoize((pool: string): PoolContent => {
    const { present } = this.#options;
    const tuned = layersTunedFor(present, pool);
    const [own = [], taken = []] = [poolTuneds, agentTuneds].map((of) =>
      of(present, pool).filter((one) => one !== tuned),
    );
    return inheritingContentOf(own, taken, tuned && { tuned, isInherited: tuned.labels[hostedPoolLabel] !== pool });
  });
}
