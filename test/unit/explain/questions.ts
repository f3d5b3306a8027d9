import { formatData } from '../../../src/cli/common/output.js';
import { explain } from '../../../src/explain/explain.js';
import type { Question } from '../../../src/explain/model.js';
import type { PoolTuned } from '../../../src/tuned/selection/pool.js';

type Rules = NonNullable<PoolTuned['spec']['recommend']>;

/** By default it recommends its first profile to the whole pool. */
export function tuned(profiles: Record<string, string>, recommend?: Rules, name = 't'): PoolTuned {
  const profile = Object.entries(profiles).map(([key, data]) => ({ name: key, data }));
  return {
    name,
    hostedName: name,
    spec: { profile, recommend: recommend ?? [{ profile: profile[0]?.name, priority: 20 }] },
  };
}

export function explained(tuneds: readonly PoolTuned[], more: Partial<Question> = {}) {
  return explain({ tuneds, nodeLabels: {}, problems: [], locate: (file, line) => ({ file, line }), ...more });
}

/** As `-o json` prints it. */
export function asJson(explanation: unknown): any {
  return JSON.parse(formatData(explanation, 'json'));
}
