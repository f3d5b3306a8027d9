import { expect, it, vi } from 'vitest';
import { NamespaceSources, type SourceSubscriber } from '../../../src/controller/sources/namespace.js';
import { SourceParser } from '../../../src/controller/sources/parser.js';
import { Reviewer } from '../../../src/controller/sources/reviewer.js';
import { sourceConfigMap } from '../../../src/fleet/layer-objects.js';
import { BackgroundTimers } from '../../../src/runtime/background-timers.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { envelopeOf } from '../../../src/source/source.js';
import { FakeClock } from '../../support/fake-clock.js';

it("gives a generated source to its own cluster alone, unreviewed, and takes no unknown cluster's for a typo", () => {
  const [clock, logger] = [new FakeClock(), createLogger('silent')];
  const reviewer = new Reviewer(clock, new BackgroundTimers(clock), logger);
  const soon = vi.spyOn(reviewer, 'soon');
  const known = { isKnownCluster: (name: string) => name === 'blue', clusterNames: () => ['blue'] };
  const sources = new NamespaceSources({ ...known, logger, reviewer, parser: new SourceParser(clock) });
  const setSource = vi.fn<SourceSubscriber['setSource']>();
  sources.subscribe('blue', { setSource, setStrays: () => {}, invalidate: () => {} }, false);

  const [blue = '', gone = ''] = ['blue', 'gone'].map((cluster) => {
    const keys = [{ key: 'vm.swappiness', value: '1', layer: 'global', isOptional: false }];
    const draft = { namespace: 'fleet', ...sourceConfigMap({ cluster, generator: 'g' }, 'ALL', { keys, tuneds: [] }) };
    sources.set({ ...draft, uid: cluster, resourceVersion: '1', envelope: envelopeOf(draft) });
    sources.clusterChanged(cluster);
    return draft.name;
  });
  expect(setSource.mock.calls).toMatchObject([[blue, { misdirected: false }]]);
  expect(sources.problemsOf(gone)).toEqual([]);
  expect(soon).not.toHaveBeenCalled();
});
