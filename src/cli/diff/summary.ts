import { allPools } from '../../api/names.js';
import type { Effect } from '../../explain/effects.js';
import { PlanEffects } from '../../explain/plan-effects.js';
import { keyOf } from '../../kube/resource.js';
import type { Summary } from '../common/results.js';
import { type Paint, visible } from '../common/terminal.js';

type Described = Effect & { readonly text: string };
/** By cluster, as `namespace/name`. */
export type Effects = ReadonlyMap<string, readonly Described[]>;

const maxNamedClusters = 5;
const warnings: readonly Effect['kind'][] = ['skipped', 'fault', 'reboot', 'may-reboot', 'no-machine-config'];

export function effectsOf(summaries: readonly Summary[]): Effects {
  const effects = new PlanEffects();
  return new Map(
    summaries.map(({ result, changes }) => [
      keyOf(result.cluster),
      effects
        .of(result.present, changes, result.cluster.settings.mode === 'observe')
        .map((effect) => ({ ...effect, text: describe(effect) })),
    ]),
  );
}

/** Each line once, under the clusters that it holds for. `patch` passes over lines that start with `#`. */
export function effectLines(effects: Effects, paint: Paint): string {
  const lines = new Map<string, { readonly effect: Described; readonly clusters: Set<string> }>();
  for (const [cluster, described] of effects) {
    for (const effect of described) {
      const line = lines.get(effect.text) ?? { effect, clusters: new Set() };
      line.clusters.add(cluster);
      lines.set(effect.text, line);
    }
  }
  const groups = new Map<string, string[]>();
  for (const { effect, clusters } of lines.values()) {
    const key = [...clusters].join();
    const group = groups.get(key) ?? [paint('bold', `# ${heading([...clusters], effects.size)}`)];
    group.push(paint(warnings.includes(effect.kind) ? 'yellow' : undefined, `# ${effect.text}`));
    groups.set(key, group);
  }
  return [...groups.values()].map((group) => `${group.join('\n')}\n`).join('');
}

function heading(clusters: readonly string[], total: number): string {
  if (clusters.length === total) return total === 1 ? 'By setting:' : `By setting, in all ${total} clusters:`;
  const rest = clusters.length - maxNamedClusters;
  return `By setting, in ${clusters.slice(0, maxNamedClusters).join(', ')}${rest > 0 ? ` and ${rest} more` : ''}:`;
}

function describe(effect: Effect): string {
  const pool = effect.pool === allPools ? 'any other pool' : effect.pool;
  const nodes = effect.match === undefined ? pool : `${pool}, nodes with ${effect.match}`;
  return `${visible(nodes)}: ${wordsFor(effect)}`;
}

function wordsFor(effect: Effect): string {
  switch (effect.kind) {
    case 'setting':
      return `${visible(effect.section === 'sysctl' ? effect.key : `[${effect.section}] ${effect.key}`)} ${arrow(effect, '(unset)')}`;
    case 'skipped':
      return `the agent skips this change: ${wordsFor({ ...effect, kind: 'setting' })}`;
    case 'profile':
      return `profile ${arrow(effect, '(none)')}`;
    case 'includes':
      return `settings not shown, from ${arrow(effect, '(none)')}`;
    case 'cmdline':
      return `kernel arguments ${arrow(effect, '(none)')}`;
    case 'fault':
      return `the profile does not resolve: ${visible(effect.message)}`;
    case 'reboot':
      return "the kernel arguments change, so the pool's nodes will be rebooted or replaced";
    case 'may-reboot':
      return "a profile that only the nodes have may change the kernel arguments, so the pool's nodes may be rebooted or replaced";
    case 'no-machine-config':
      return 'the rule has a match, so no MachineConfig will carry this change to the kernel arguments';
  }
}

function arrow({ before, after }: { readonly before?: string; readonly after?: string }, absent: string): string {
  return [before, after].map((value) => (value === undefined ? absent : visible(value) || '(empty)')).join(' → ');
}
