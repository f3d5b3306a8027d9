import type { NodeSetting } from '../api/values.js';

interface History extends Pick<NodeSetting, 'live' | 'wanted'> {
  /** Since it was last steady. */
  readonly changes: number;
  /** Passes since the last change. */
  readonly age: number;
}

/** Enough for somebody who tries values by hand. */
const maxChanges = 5;
const steadyPasses = 10;

/** Keeps a live value that goes on changing, as a counter under a floor does, from costing a write at every pass. */
export class Volatility {
  #histories = new Map<string, History>();

  /** Takes note of a pass. */
  observe(settings: readonly NodeSetting[]): void {
    const next = settings.map(({ key, live, wanted }): [string, History] => {
      const last = this.#histories.get(key);
      if (last === undefined || last.wanted !== wanted) return [key, { live, wanted, changes: 0, age: 0 }];
      if (last.live !== live) return [key, { live, wanted, changes: last.changes + 1, age: 0 }];
      return [key, { live, wanted, changes: last.age < steadyPasses ? last.changes : 0, age: last.age + 1 }];
    });
    this.#histories = new Map(next);
  }

  /** Without the live values that keep changing. It goes on from what is published, so that a restart writes nothing. */
  steadied(settings: readonly NodeSetting[], published: readonly NodeSetting[]): NodeSetting[] {
    const known = published.filter(({ isVolatile }) => isVolatile);
    return settings.map((setting) => {
      const { changes = 0, age = 0 } = this.#histories.get(setting.key) ?? {};
      const last = known.find(({ key, wanted }) => key === setting.key && wanted === setting.wanted);
      const isVolatile = age < steadyPasses && (last !== undefined || changes > maxChanges);
      if (!isVolatile) return setting;
      // What a key applies to may come and go, as processes do. It holds for each while that is there.
      const { state, why, original, since } = last?.state === 'held' && isCalm(setting) ? last : setting;
      return { ...setting, state, why, original, since, live: undefined, isVolatile };
    });
  }
}

function isCalm({ state }: NodeSetting): boolean {
  return state === 'held' || state === 'skipped';
}
