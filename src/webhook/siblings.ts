import sortBy from 'lodash/sortBy.js';
import { type SourceObject, sourcesIn } from '../fleet/sources.js';
import type { Informer } from '../kube/informer.js';
import type { InformerGroup } from '../kube/informer-group.js';
import { MultiMap } from '../runtime/multi-map.js';
import type { Envelope } from '../source/source.js';
import { isTooLarge } from '../text/limits.js';

/** The text is copied to another thread, on the one that serves every request. */
const maxTotalLength = 4 * 2 ** 20;

/** The sources of each pool, as a watch last told of them. Their texts are kept unread. */
export class Siblings {
  readonly #byPool = new MultiMap<string, Envelope>();
  readonly #byNamespace = new MultiMap<string, Envelope>();
  readonly #informer: Informer<SourceObject>;

  constructor(caches: InformerGroup, namespace: string | undefined) {
    this.#informer = caches.add({
      collection: sourcesIn(namespace),
      onChange: (before, after) => {
        if (before !== undefined) this.#byPool.delete(poolKey(before.envelope), before.envelope);
        if (before !== undefined) this.#byNamespace.delete(before.namespace, before.envelope);
        if (after !== undefined) this.#byPool.add(poolKey(after.envelope), after.envelope);
        if (after !== undefined) this.#byNamespace.add(after.namespace, after.envelope);
      },
    });
  }

  /** Every source of a namespace, or `undefined` while the cache is not current. */
  in(namespace: string): Envelope[] | undefined {
    return this.#informer.health.phase === 'current' ? [...this.#byNamespace.get(namespace)] : undefined;
  }

  /** The other sources of its pool, shortest first. A cache that is not current gives none: old news must not deny. */
  of(subject: Envelope): Envelope[] {
    if (subject.pool === undefined || this.#informer.health.phase !== 'current') return [];
    const others = [...this.#byPool.get(poolKey(subject))].filter(({ name }) => name !== subject.name);
    let length = 0;
    return sortBy(others, ({ text = '' }) => text.length).filter(({ text = '' }) => {
      length += text.length;
      return length <= maxTotalLength && !isTooLarge(text);
    });
  }
}

function poolKey({ namespace, pool = '' }: Envelope): string {
  return `${namespace}/${pool}`;
}
