import { structuredPatch } from 'diff';
import { meaningOf } from '../../api/content.js';
import { type StringMap, tunedApiVersion, tunedKind } from '../../api/tuned.js';
import type { Change } from '../../plan/model.js';
import { objectFor, withoutNotes } from '../../plan/objects.js';
import { toYaml } from '../common/output.js';
import type { Colour, Paint } from '../common/terminal.js';

/** Past this many edits the search for a shortest diff is quadratic, and the whole object is shown as replaced. */
const maxEditLength = 2000;

/** One change as a unified diff of YAML. It shows meaning only: no notes of ours, and no fields that the server sets. */
export function unifiedDiff(change: Change, cluster: string, targetNamespace: string): string {
  const written = change.verb === 'delete' ? undefined : objectFor(change, targetNamespace);
  const before = change.verb === 'create' ? '' : shown(change.present, change.present.spec);
  const after = written === undefined ? '' : shown(written.metadata, written.spec);
  const path = `${cluster}/${change.name}`;
  const header = [`--- ${before ? `live/${path}` : '/dev/null'}`, `+++ ${after ? `wanted/${path}` : '/dev/null'}`];
  return `${[...header, ...hunks(before, after)].join('\n')}\n`;
}

export function colourDiff(diff: string, paint: Paint): string {
  const colours: Readonly<Record<string, Colour>> = { '+': 'green', '-': 'red', '@': 'cyan' };
  return diff
    .split('\n')
    .map((line, index) => paint(index < 2 ? 'bold' : colours[line.charAt(0)], line))
    .join('\n');
}

function hunks(before: string, after: string): string[] {
  const patch =
    before && after ? structuredPatch('', '', before, after, '', '', { context: 3, maxEditLength }) : undefined;
  if (patch !== undefined) {
    return patch.hunks.flatMap((hunk) => [
      `@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`,
      ...hunk.lines,
    ]);
  }
  const [removed = [], added = []] = [before, after].map((text) => text.split('\n').slice(0, -1));
  const range = (lines: readonly string[]): string => `${Math.min(lines.length, 1)},${lines.length}`;
  return [
    `@@ -${range(removed)} +${range(added)} @@`,
    ...removed.map((line) => `-${line}`),
    ...added.map((line) => `+${line}`),
  ];
}

function shown(
  { name, labels, annotations }: { readonly name: string; readonly labels: StringMap; readonly annotations: StringMap },
  spec: unknown,
): string {
  const metadata = meaningOf({ labels, annotations: withoutNotes(annotations) });
  return toYaml({
    apiVersion: tunedApiVersion,
    kind: tunedKind,
    metadata: Object.assign({ name }, metadata),
    spec: meaningOf(spec ?? {}),
  });
}
