import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import type { Recommendation } from '../../../src/api/tuned.js';
import {
  decide,
  type MachineConfigInput,
  type NodeWithProfile,
} from '../../../src/controller/machine-config/decide.js';
import { configMapFor, poolOfConfigMap, readMachineConfig } from '../../../src/controller/machine-config/format.js';
import { contentOf } from '../../../src/nodes/content.js';
import type { NodeRecord, ProfileRecord } from '../../../src/nodes/records.js';

const recorded = JSON.parse(
  readFileSync(new URL('../../fixtures/operator-machine-config.json', import.meta.url), 'utf8'),
);
const recordedArguments = ['hugepagesz=2M', 'hugepages=50', 'dyndbg="file a.c +p"'];
const read = (config: string) => readMachineConfig('hp', { annotations: {}, data: { config } });

describe("a pool's ConfigMap", () => {
  it("is written as the operator's, which reads as the same", () => {
    const ours = configMapFor('hp', recordedArguments, ['t']);
    expect(ours.labels).toEqual(recorded.metadata.labels);
    expect(parse(ours.data.config ?? '').spec).toEqual(parse(recorded.data.config).spec);
    expect(read(recorded.data.config)).toEqual({ kernelArguments: recordedArguments, isPlain: true });
    expect(readMachineConfig('hp', ours)).toEqual({ kernelArguments: recordedArguments, isPlain: true, tuneds: ['t'] });
  });

  it.for([[[]], [['yes', '010', '1e3', '~', '#', 'a:', '"x: y"', '*a', '\\', '-']]])(
    'holds %j as strings',
    ([list = []]) => {
      expect(readMachineConfig('hp', configMapFor('hp', list, []))).toMatchObject({
        kernelArguments: list,
        isPlain: true,
      });
    },
  );

  it.for([
    ['config: null', 'config: {ignition: {version: 3.2.0}}', true],
    ['fips: false', 'fips: true', false],
    ['config: null', 'config: {storage: {files: [{path: /x}]}}', false],
    ['50-nto-hp', '50-other', false],
    ['spec:', 'spec: [', false],
  ] as const)('with %s made %s: plain is %s', ([from, to, isPlain]) => {
    expect(read(recorded.data.config.replace(from, to)).isPlain).toBe(isPlain);
  });

  it('is known by its name and its labels together', () => {
    expect(poolOfConfigMap('nto-mc-hp', recorded.metadata.labels)).toBe('hp');
    expect(poolOfConfigMap('mc-performance-hp', recorded.metadata.labels)).toBeUndefined();
    expect(poolOfConfigMap('nto-mc-hp', {})).toBeUndefined();
  });
});

const wide = { profile: 'p', priority: 20 };
const gpu = { profile: 'gpu', priority: 10, match: [{ label: 'gpu' }] };
const tuned = (name: string, ...recommend: Recommendation[]) => {
  return { name, generation: 1, digest: '', annotations: {}, outline: { recommend, texts: [] } };
};
const content = contentOf([tuned('t', wide, gpu)]);
const holding = (...kernelArguments: string[]) => ({ kernelArguments, isPlain: true });
const operators: ProfileRecord = { name: 'n', selected: 'p', inForce: 'p', evidence: { by: 'operator', texts: [] } };
const ofGpu: ProfileRecord = { name: 'n', selected: 'p', inForce: 'gpu', evidence: { by: 'agent', dryRun: false } };

function says(cmdline: string | undefined, more: Partial<NodeRecord> = {}, profile?: ProfileRecord): NodeWithProfile {
  return {
    node: { name: 'n', labels: {}, isReady: true, deps: 't:1', contentHash: content.hash, cmdline, ...more },
    profile,
  };
}

const usual: MachineConfigInput = {
  content,
  delivery: 'delivered',
  tuneds: ['t'],
  isDoubtful: false,
  nodes: [says('a=1 b'), says(' a=1   b')],
  present: holding('a=1', 'b'),
};
const gone = { tuneds: [], content: contentOf([tuned('default', wide)]) };

it.for<[string, string, Partial<MachineConfigInput>]>([
  ['keep', 'every node agrees with it', {}],
  ['create', 'it is missing', { present: undefined }],
  ['keep', 'an empty command line has no object', { present: undefined, nodes: [says('')] }],
  ['update', 'a value changes', { nodes: [says('a=2 b')] }],
  ['update', "the operator's nodes add an argument", { nodes: [says('a=1 b c', { contentHash: undefined })] }],
  ['update', 'the operator took over from our agent', { nodes: [says('a=2 b', { contentHash: 'old' }, operators)] }],
  ['update', 'it sets something else', { present: { ...holding('a=1', 'b'), isPlain: false } }],
  [
    'update',
    'a hand added to it',
    { present: holding('a=1', 'b', 'x'), agreed: { ...holding('a=1', 'b'), tuneds: ['t'] } },
  ],
  ['update', 'an edit swaps arguments', { nodes: [says('c d')], agreed: { ...holding('a=1', 'b'), tuneds: ['t'] } }],
  ['update later', 'it shortens', { nodes: [says('a=1')] }],
  ['update later', 'it empties', { nodes: [says('')] }],
  ['update later', 'arguments are swapped for no known reason', { nodes: [says('c d')] }],
  ['update later', 'a Tuned went', { nodes: [says('a=2 b')], agreed: { ...holding('a=1', 'b'), tuneds: ['t', 'u'] } }],
  [
    'update later',
    'a Tuned went before a restart',
    { nodes: [says('a=2')], present: { ...holding('a=1'), tuneds: ['u'] } },
  ],
  ['create later', 'a Tuned without arguments went', { present: undefined, agreed: { ...holding(), tuneds: ['u'] } }],
  ['delete later', 'its source is gone', gone],
  ['delete later', 'every rule has a match', { content: contentOf([tuned('t', gpu)]) }],
  ['doubtful', 'a faulty source may be the missing one', { ...gone, isDoubtful: true }],
  ['doubtful', 'a faulty source shortens it', { nodes: [says('')], isDoubtful: true }],
  ['unreadable', 'a source is unreadable', { ...gone, delivery: 'unreadable' }],
  ['pending', 'a write is pending', { nodes: [says('c d e')], delivery: 'pending' }],
  ['undeclared', 'its Tuned is never pruned', { tuneds: [] }],
  ['no-nodes', 'the pool is empty', { nodes: [] }],
  ['unseen', 'Nodes cannot be seen', { nodes: undefined }],
  ['match', 'a rule with a match wins on a node', { nodes: [says('c'), says('c', { labels: { gpu: '' } })] }],
  ['behind', 'a node has not spoken', { nodes: [says('c'), says(undefined)] }],
  ['behind', 'a node has the arguments of a label that it has lost', { nodes: [says('c', {}, ofGpu)] }],
  ['behind', 'deps repeat for other content', { nodes: [says('c', { contentHash: 'old' })] }],
  ['behind', "the operator's deps are old", { nodes: [says('c', { contentHash: undefined, deps: 't:0' })] }],
  [
    'behind',
    'the profile failed to load',
    { nodes: [says('', {}, { ...operators, applied: { status: 'False', reason: 'Failed' } })] },
  ],
  ['disagreement', 'nodes differ', { nodes: [says('a b'), says('b a')] }],
  ['unfit', 'the line is too long', { nodes: [says('a'.repeat(4097))] }],
  ['unfit', 'the line has a line break', { nodes: [says('a="b\nc"')] }],
])('decides "%s" when %s', ([expected, , change]) => {
  const decision = decide({ ...usual, ...change });
  const later = 'waits' in decision && decision.waits ? ' later' : '';
  expect(decision.verb === 'leave' ? decision.cause : decision.verb + later).toBe(expected);
});

describe('where a NodePool must name it', () => {
  const named = { byOwnPool: true, isByAnyPool: () => true };
  const sourceless = { content: contentOf([]), tuneds: [], present: undefined, naming: named };

  it.for<[string, Partial<MachineConfigInput>, object]>([
    ['a pool that needs none gets an empty one, after a minute', sourceless, { verb: 'create', waits: true }],
    ['but not while a source may be missing by mistake', { ...sourceless, isDoubtful: true }, { cause: 'doubtful' }],
    ['an empty one stays', { ...sourceless, present: holding() }, { verb: 'keep' }],
    [
      'a lost one is not made empty while nodes that may have arguments are behind',
      { naming: named, present: undefined, nodes: [says(undefined)] },
      { cause: 'behind' },
    ],
  ])('%s', ([, change, expected]) => {
    expect(decide({ ...usual, ...change })).toMatchObject(expected);
  });
});
