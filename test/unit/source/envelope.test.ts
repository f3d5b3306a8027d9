import { describe, expect, it } from 'vitest';
import { tunedText } from '../../../hack/lib/tuning.js';
import { clusterLabel, hostedPoolLabel, sourcePoolAnnotation } from '../../../src/api/names.js';
import { type ConfigMapFields, envelopeOf, readSource } from '../../../src/source/source.js';

function envelope(fields: Partial<ConfigMapFields>) {
  const annotations = { [sourcePoolAnnotation]: 'hugepages-example' };
  return envelopeOf({ namespace: 'cp', name: 'a', labels: {}, annotations, data: { tuning: tunedText() }, ...fields });
}

describe('the pool', () => {
  it.for(['workers', 'clusters/workers', '/workers'])('is read from "%s"', (written) => {
    expect(envelope({ annotations: { [sourcePoolAnnotation]: written } })).toMatchObject({
      pool: 'workers',
      findings: [],
    });
  });

  it.for(['', 'clusters/', 'a/b/c', 'workers ', 'x'.repeat(64)])('cannot be "%s"', (written) => {
    const read = envelope({ annotations: { [sourcePoolAnnotation]: written } });
    expect(read).toMatchObject({ pool: undefined, findings: [{ reason: 'InvalidPool' }] });
    expect(readSource(read).reading).toMatchObject({ state: 'unreadable', names: ['net'] });
  });

  it('is missed by name when its annotation is misspelt', () => {
    expect(envelope({ annotations: { 'hypershift.openshift.io/nodepool': 'workers' } }).findings).toMatchObject([
      { reason: 'MissingPool', message: expect.stringContaining('rename "hypershift.openshift.io/nodepool"') },
    ]);
  });

  it("gives the hosted name its hash, and its label wins over the manifest's", () => {
    const tuning = tunedText().replace('spec:', `  labels: {${hostedPoolLabel}: other}\nspec:`);
    expect(readSource(envelope({ data: { tuning } })).reading).toMatchObject({
      tuneds: [{ name: 'net-8dfb1fed', labels: { [hostedPoolLabel]: 'hugepages-example' } }],
    });
  });
});

describe('the text', () => {
  it('comes from the deprecated key, with a warning, unless the other is there', () => {
    const findings = [{ severity: 'warning', reason: 'DeprecatedKey' }];
    expect(envelope({ data: { tuned: 'old' } })).toMatchObject({ text: 'old', findings });
    expect(envelope({ data: { tuned: 'old', tuning: 'new' } })).toMatchObject({ text: 'new', findings });
  });

  it.for<[Record<string, string>, string]>([
    [{ tunning: 'a', notes: 'b' }, 'rename "tunning"'],
    [{ 'workers.yaml': 'a' }, 'rename "workers.yaml"'],
    [{}, 'set it to ""'],
  ])('is missing, not empty, in %j', ([data, fix]) => {
    expect(readSource(envelope({ data }))).toMatchObject({
      reading: { state: 'unreadable' },
      findings: [{ reason: 'MissingKey', message: expect.stringContaining(fix) }],
    });
  });

  it('may be emptied on purpose', () => {
    expect(readSource(envelope({ data: { tuning: '' } })).reading).toMatchObject({ state: 'read', tuneds: [] });
  });
});

it('a label narrows a source to one cluster', () => {
  expect(envelope({ labels: { [clusterLabel]: 'east' } }).cluster).toBe('east');
});
