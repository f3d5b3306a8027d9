import { type NodeGroup, otherTuneds } from '../../api/roll-call.js';
import { type LayeredKey, weakestFirst } from '../../tuned/layers/stack.js';

/** All that a node is asked to hold. */
export interface NodeContent {
  /** `baseOf` its other Tuneds. */
  readonly base: string;
  readonly keys: readonly LayeredKey[];
  /** The whole Tuneds, each as a key whose value is its digest. */
  readonly tuneds?: readonly LayeredKey[];
}

/** What must be remembered of a node's last report, to tell what has changed since. */
export interface LastReport {
  readonly content: NodeContent;
  /** Present if it was Degraded: what had changed when it turned so. */
  readonly changed?: readonly string[];
}

interface Look {
  readonly health: NodeGroup['health'];
  readonly content: NodeContent;
  /** Its group in the stored status, which stands in for a report from before this process. */
  readonly stored: NodeGroup | undefined;
}

/** What may explain that a node is Degraded or behind, and the report to remember. */
export function traceChanges(
  { health, content, stored }: Look,
  last: LastReport | undefined,
): { readonly changed?: readonly string[]; readonly report?: LastReport } {
  if (health === 'healthy') return { report: { content } };
  if (health !== 'behind' && health !== 'degraded') return { report: last };
  const since = last === undefined ? (stored?.changed ?? []) : changesBetween(last.content, content);
  if (health === 'behind') return { changed: since, report: last };
  const changed = last?.changed ?? since;
  return { changed, report: { content, changed } };
}

/** Where a key passes from one layer to another, it is the stronger that has come or gone. */
function changesBetween(before: NodeContent, after: NodeContent): string[] {
  const [old, next] = [byKey(before), byKey(after)];
  const layers = [...new Set([...old.keys(), ...next.keys()])].flatMap((key) => {
    const [a, b] = [old.get(key), next.get(key)];
    if (a?.value === b?.value && a?.isOptional === b?.isOptional && a?.isDefault === b?.isDefault) return [];
    const setters = [a, b].flatMap((one) => (one ? { name: one.layer, sysctls: {} } : []));
    return weakestFirst(setters).at(-1)?.name ?? [];
  });
  return [...new Set([...layers, ...(before.base === after.base ? [] : [otherTuneds])])].toSorted();
}

function byKey({ keys, tuneds = [] }: NodeContent): Map<string, LayeredKey> {
  return new Map([...keys, ...tuneds].map((one) => [one.key, one]));
}
