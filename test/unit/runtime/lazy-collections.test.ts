import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { LazyMap, LazySet } from '../../../src/runtime/lazy-collections.js';

const steps = fc.array(fc.tuple(fc.boolean(), fc.nat(2)));

it('holds what a Map and a Set would, however often it is emptied', () => {
  const property = fc.property(steps, (all) => {
    const [lazyMap, map, lazySet, set] = [new LazyMap(), new Map(), new LazySet(), new Set()];
    for (const [at, [isAdded, key]] of all.entries()) {
      if (isAdded) {
        for (const one of [lazyMap, map]) one.set(key, at);
        for (const one of [lazySet, set]) one.add(key);
      } else {
        for (const one of [lazyMap, map]) one.delete(key);
        expect(lazySet.delete(key)).toBe(set.delete(key));
      }
      expect([[...lazyMap], lazyMap.get(0), [...lazySet], lazySet.size]).toEqual([
        [...map],
        map.get(0),
        [...set],
        set.size,
      ]);
    }
  });
  fc.assert(property, { seed: 1729 });
});
