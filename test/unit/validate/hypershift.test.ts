import { describe, expect, it } from 'vitest';
import { adminConfigMap, findingsIn, nodePool, source, tuned, verdicts, yamlOf } from '../../support/tuning-files.js';

const one = tuned('[sysctl]\nvm.swappiness=10');
const two = tuned('[sysctl]\nvm.swapiness=20', { name: 'two', rule: false });
const lister = nodePool('workers', 'blue', 'mine');
const withText = (tuning: string) => ({ ...adminConfigMap('mine'), data: { tuning } });

describe('a ConfigMap that a NodePool lists', () => {
  it('loses every document but the first, which are then not checked', async () => {
    const findings = await findingsIn(yamlOf(adminConfigMap('mine', one, two), lister));
    expect(verdicts(findings)).toEqual(['error DocumentIgnored']);
    expect(findings[0]).toMatchObject({ text: 'apiVersion: tuned.openshift.io/v1', line: 22 });
  });

  it.for([
    ['a PerformanceProfile', yamlOf({ apiVersion: 'performance.openshift.io/v2', kind: 'PerformanceProfile' }, one)],
    ['JSON', `${JSON.stringify(one)}\n${JSON.stringify(two)}`],
  ])('does so after %s too', async ([, text = '']) => {
    expect(verdicts(await findingsIn(yamlOf(withText(text), lister)))).toContain('error DocumentIgnored');
  });

  it("does so with a source's label too, but not as a source", async () => {
    const labelled = source('mine', 'workers', one, two);
    const beside = { ...lister, metadata: { name: 'workers', namespace: 'cp' } };
    expect(verdicts(await findingsIn(yamlOf(labelled, beside)))).toContain('error DocumentIgnored');
    expect(verdicts(await findingsIn(yamlOf(labelled))).join()).not.toContain('DocumentIgnored');
  });

  it('gets a warning while the NodePool is not among the inputs', async () => {
    expect(verdicts(await findingsIn(yamlOf(adminConfigMap('mine', one, two))))).toContain('warning DocumentIgnored');
  });

  it.for([
    '',
    `---\n# nothing\n---\n${yamlOf(one)}`,
    yamlOf({ apiVersion: 'v1', kind: 'List', items: [one] }),
    yamlOf({ ...one, apiVersion: undefined }),
  ])('stops the NodePool with %j', async (text) => {
    expect(verdicts(await findingsIn(yamlOf(withText(text), lister)))).toContain('error NodePoolRefuses');
  });

  it('may have markers around its one document', async () => {
    expect(await findingsIn(yamlOf(withText(`# mine\n---\n${yamlOf(one)}---\n`), lister))).toEqual([]);
  });
});

describe('a deferred Tuned', () => {
  const deferred = (mode: string) =>
    tuned('[main]\ninclude=openshift-node', { metadata: { annotations: { 'tuned.openshift.io/deferred': mode } } });
  const said = async (object: unknown, options = {}) =>
    verdicts(await findingsIn(yamlOf(object), options)).filter((verdict) => verdict.includes('Deferral'));

  it('is said to apply at once wherever the operator may tune the nodes', async () => {
    const asSource = source('a', 'workers', deferred('always'));
    expect(await said(adminConfigMap('mine', deferred('update')))).toEqual(['warning DeferralIgnored']);
    expect(await said(asSource, { openshift: true })).toEqual(['warning DeferralIgnored']);
    expect(await said(asSource)).toEqual(['note DeferralIgnored']);
    expect(await said(asSource, { openshift: true, target: 'agent' })).toEqual([]);
    expect(await said(deferred('never'), { openshift: true })).toEqual([]);
  });
});
