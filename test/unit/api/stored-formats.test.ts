import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { journalSchema } from '../../../src/agent/os-config/journal.js';
import { stateSchema } from '../../../src/agent/state/format.js';
import { installRecordSchema } from '../../../src/api/agent-install.js';
import { editHistorySchema } from '../../../src/api/edit.js';
import * as fleetTuning from '../../../src/api/fleet-tuning.js';
import { clearanceSchema } from '../../../src/api/gate.js';
import { reportSchema } from '../../../src/api/profile.js';
import { pruneRecordSchema, savedSchema } from '../../../src/api/prune.js';
import { rolloutApprovalSpecSchema } from '../../../src/api/rollout-approval.js';
import { statusSchema } from '../../../src/api/status.js';
import { trialMarkSchema } from '../../../src/api/trial.js';
import { valuesSchema } from '../../../src/api/values.js';
import { configSchema, readEnsurerConfig } from '../../../src/mutator/ensurer-config.js';
import { ledgerSchema } from '../../../src/rollout/ledger.js';
import { readScope } from '../../../src/scopes/scope.js';
import { threadRuleSchema } from '../../../src/tuned/plugins/scheduler.js';

const fixture = (name: string): string => readFileSync(new URL(`../../fixtures/${name}`, import.meta.url), 'utf8');
const fleetTuningSchema = z.looseObject({
  spec: fleetTuning.fleetTuningSpecSchema,
  status: fleetTuning.fleetTuningStatusSchema,
});

/** The fields that no document has. A part that stands in several places need be filled in only one. */
function unusedFields(root: z.ZodType, documents: readonly unknown[]): string[] {
  const paths = new Map<unknown, string>();
  const used = new Set<unknown>();
  const walk = (schema: unknown, values: any[], path: string): void => {
    if (schema instanceof z.ZodObject) {
      for (const [key, field] of Object.entries(schema.shape)) {
        const present = values.map((value) => value[key]).filter((value) => value !== undefined);
        paths.set(field, `${path}.${key}`);
        if (present.length > 0) used.add(field);
        walk(field, present, `${path}.${key}`);
      }
    } else if (schema instanceof z.ZodArray) walk(schema.element, values.flat(), path);
    else if (schema instanceof z.ZodRecord) walk(schema.valueType, values.flatMap(Object.values), path);
    else if (schema instanceof z.ZodType && 'innerType' in schema.def) walk(schema.def.innerType, values, path);
  };
  walk(root, [...documents], '');
  return [...paths].flatMap(([field, path]) => (used.has(field) || path.includes('.match.match.') ? [] : path));
}

describe.for<[string, z.ZodType, string[]]>([
  [
    'a status',
    statusSchema,
    [
      'status-v1.json',
      'status-v1-nodes.json',
      'status-v1-causes.json',
      'status-v1-inherited.json',
      'status-v1-named.json',
      'status-v1-paused.json',
      'status-v1-overrides.json',
      'status-v1-unexcused.json',
      'status-v1-tuneds.json',
      'status-v1-undone.json',
      'status-v1-agent.json',
    ],
  ],
  ['the record on an installed agent', installRecordSchema, ['install-record-v1.json']],
  [
    'a ledger',
    ledgerSchema,
    [
      'ledger-v1.json',
      'ledger-v1-problem.json',
      'ledger-v1-degraded.json',
      'ledger-v1-kept.json',
      'ledger-v1-revert.json',
      'ledger-v1-defaults.json',
      'ledger-v1-lineage.json',
      'ledger-v1-tuneds.json',
    ],
  ],
  [
    'a FleetTuning',
    fleetTuningSchema,
    [
      'fleet-tuning-v1alpha1.json',
      'fleet-tuning-v1alpha1-failed.json',
      'fleet-tuning-v1alpha1-harmed.json',
      'fleet-tuning-v1alpha1-stages.json',
      'fleet-tuning-v1alpha1-defaults.json',
      'fleet-tuning-v1alpha1-lineage.json',
      'fleet-tuning-v1alpha1-tuneds.json',
    ],
  ],
  [
    "the agent's state",
    stateSchema,
    [
      'agent-state-v1.json',
      'agent-state-v1-layers.json',
      'agent-state-v1-backends.json',
      'agent-state-v1-host-files.json',
      'agent-state-v1-pool.json',
      'agent-state-v1-defaults.json',
      'agent-state-v1-drift.json',
      'agent-state-v1-loads.json',
      'agent-state-v1-arguments.json',
      'agent-state-v1-devices.json',
      'agent-state-v1-globs.json',
      'agent-state-v1-stock-module.json',
      'agent-state-v1-trial.json',
      'agent-state-v1-cards.json',
      'agent-state-v1-interrupts.json',
    ],
  ],
  ["a trial's mark", trialMarkSchema, ['trial-v1.json']],
  ['a rule for threads', threadRuleSchema, ['thread-rule-v1.json']],
  ['a history of edits', editHistorySchema, ['edits-v1.json']],
  ["a RolloutApproval's spec", rolloutApprovalSpecSchema, ['rollout-approval-v1alpha1.json']],
  ['a prune record', pruneRecordSchema, ['prune-v1.json']],
  ['saved Tuneds', savedSchema, ['saved-v1.json']],
  [
    "a Profile's report",
    reportSchema,
    [
      'report-v1.json',
      'report-v1-failing.json',
      'report-v1-overrides.json',
      'report-v1-rules.json',
      'report-v1-undone.json',
    ],
  ],
  ["a Profile's values", valuesSchema, ['values-v1.json']],
  [
    'the journal',
    journalSchema,
    [
      'os-config-v1.json',
      'os-config-v1-applied.json',
      'os-config-v1-checksum.json',
      'os-config-v1-folders.json',
      'os-config-v1-in-place.json',
    ],
  ],
  ["the gate's ConfigMap", clearanceSchema, ['gate-v1.json', 'gate-v1-cleared.json']],
  ['an EnsurerConfig', configSchema, ['ensurer-config-v1alpha1.yaml']],
])('the fixtures of %s', ([, schema, names]) => {
  const documents = names.map((name) => parse(fixture(name)));

  it('open with nothing lost', () => {
    for (const document of documents) expect(schema.parse(document)).toMatchObject(document);
  });

  it('have every field between them', () => {
    expect(unusedFields(schema, documents)).toEqual([]);
  });
});

it("opens an EnsurerConfig with Kubernetes' reading of YAML", () => {
  const { files } = readEnsurerConfig('ensurer.yaml', fixture('ensurer-config-v1alpha1.yaml'));
  expect(files.map(({ permissions }) => permissions)).toEqual([0o644, 0o600, 0o755]);
});

it('the fixtures of a scope open, and have every field between them', () => {
  const scopes = parseAllDocuments(fixture('scopes-v1.yaml')).map((document) => document.toJS().data);
  expect(scopes.map((data) => readScope(data).state)).toEqual(['read', 'read']);
  expect(new Set(scopes.flatMap(Object.keys))).toEqual(new Set(['version', 'scope', 'nodepool', 'sysctls']));
});
