/** Tuning that is no Kubernetes object: a TuneD profile, a sysctl.d file, or a Tuned's spec alone. */
import { posix } from 'node:path';
import { shortDigest } from '../../api/content.js';
import { tunedKind } from '../../api/tuned.js';
import type { Manifest } from '../../source/manifest.js';
import { isTooLarge, overLimit } from '../../text/limits.js';
import { nearest } from '../../text/nearest.js';
import { itemsAt, nodeAt, textAt } from '../../text/yaml/paths.js';
import type { Node } from '../../text/yaml/tree.js';
import type { RuleName } from '../rules.js';
import { inputAt, type UnfiledInput } from './model.js';
import { checkSysctlFile } from './sysctl-file.js';

/**
 * @reference tools validate: other formats
 * `validate` also searches folders for `.conf`. A file that you name, or standard input, is known by its content.
 *
 * | File | It is checked | In a folder, it counts if |
 * |---|---|---|
 * | A TuneD profile | As if recommended. `NAME/tuned.conf` may include those beside it | It is named `tuned.conf`, or has `[sysctl]` or `[bootloader]` |
 * | A `sysctl.d` file | Alone, as systemd reads it | Most lines are sysctls |
 * | A Tuned's `spec`, as for `rosa create tuning-configs --spec-path`, alone or in what is no Kubernetes object, such as a TuningConfig | As a bare Tuned | It has only a spec's fields |
 */

export type TextFormat = 'profile' | 'sysctls';

const profileFile = 'tuned.conf';
const sysctlLine = /^-?\/?(?:abi|debug|dev|fs|kernel|net|sunrpc|user|vm)[./]/;

export function isConfFile(file: string): boolean {
  return /\.conf$/i.test(file);
}

/** A file that was only met in a folder must leave no doubt, since many programs have such files. */
export function textFormatOf(file: string, text: string, isIncidental: boolean): TextFormat | undefined {
  if (isIncidental && !isConfFile(file)) return undefined;
  const first = /^[^\S\n]*([^\s#;].*)/m.exec(text)?.[1] ?? '';
  if (/^(?:---|[{%]|["']?\w+["']? *:)/.test(first) || text.trim() === '') return undefined;
  const lines = text
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => /^[^#;]/.test(line));
  // A manifest with a stray first line still has a profile's text in it.
  if (lines.some((line) => /^(?:apiVersion|kind|profile|data):/.test(line))) return undefined;
  const header = isIncidental ? /^\[(?:sysctl|bootloader)\]/ : /^\[[a-z][\w .-]*\]/i;
  if (posix.basename(file) === profileFile || lines.some((line) => header.test(line))) return 'profile';
  const isMostlySysctls = 2 * lines.filter((line) => sysctlLine.test(line)).length > lines.length;
  return isMostlySysctls || (!isIncidental && (isConfFile(file) || /^[^:]*=/.test(first))) ? 'sysctls' : undefined;
}

export function textInput(format: TextFormat, file: string, text: string): UnfiledInput {
  if (isTooLarge(text)) return inputAt('file', file, 1, [overLimit('maxBytes').finding]);
  return format === 'profile' ? profileInput(file, text) : inputAt('sysctls', file, 1, checkSysctlFile(text));
}

/** A file has no rules and no pool, so these would be about the stand-ins that `profileInput` gives it. */
const aboutSelection: readonly RuleName[] = [
  'RuleNeverWins',
  'PriorityTie',
  'BaseProfileLost',
  'BootArgumentsNotCarried',
  'LayersOfOtherPool',
];

/** As a Tuned that recommends it. TuneD names a profile for its folder, and lets it include those beside that. */
function profileInput(file: string, data: string): UnfiledInput {
  const isInFolder = posix.basename(file) === profileFile && /[^./]$/.test(posix.dirname(file));
  const path = isInFolder ? posix.dirname(file) : file;
  const profile = posix.basename(path, '.conf').replace(/[^\w.-]/g, '-');
  const name = tunedNameFor(file);
  const manifest: Manifest = {
    name,
    labels: {},
    annotations: {},
    spec: { profile: [{ name: profile, data }], recommend: [{ profile, priority: 0, match: [{ label: name }] }] },
    line: 1,
    lines: { name: 1, profiles: [{ item: 1, data: 1, text: 1 }], rules: [{ item: 1 }] },
  };
  return {
    ...inputAt('profile', file, 1, []),
    namespace: isInFolder ? `${posix.dirname(path)}/` : `${file}/`,
    pools: ['profiles'],
    manifests: [manifest],
    ignore: aboutSelection.join(),
  };
}

/** Valid as a name and as a label, and different for each file and line. */
function tunedNameFor(file: string, line = 1): string {
  const words =
    posix
      .basename(file)
      .toLowerCase()
      .slice(0, 40)
      .match(/[a-z\d]+/g) ?? [];
  return [...words, shortDigest(`${file}:${line}`, 8)].join('-');
}

/** Makes a Tuned of a spec that stands alone, or in what is no Kubernetes object, as with ROSA. Any other stays as it is. */
export function withSpecWrapped(object: Node, file: string, isIncidental: boolean): Node {
  if (object.type !== 'mapping' || ['apiVersion', 'metadata'].some((key) => object.fields.has(key))) return object;
  const spec = nodeAt(object, 'spec') ?? object;
  if (spec.type !== 'mapping' || ['apiVersion', 'kind', 'metadata'].some((key) => spec.fields.has(key))) return object;
  if (nearest(textAt(object, 'kind') ?? '', [tunedKind])) return object;
  const keys = [...spec.fields.keys()];
  const lists = keys.filter((key) => nearest(key, ['profile', 'recommend']));
  const mayBeOther = isIncidental || (spec !== object && object.fields.size > 1);
  const isSpec = mayBeOther
    ? keys.every((key) => lists.includes(key) || key === 'managementState') &&
      lists.some((key) => itemsAt(spec, key).some((item) => nodeAt(item, 'data') ?? nodeAt(item, 'priority')))
    : lists.length > 0;
  if (!isSpec) return object;
  const { line } = object;
  const text = (value: string): Node => ({ type: 'scalar', line, value, written: value });
  const mapping = (fields: Record<string, Node>): Node => ({
    type: 'mapping',
    line,
    fields: new Map(Object.entries(fields)),
  });
  return mapping({ kind: text('Tuned'), metadata: mapping({ name: text(tunedNameFor(file, line)) }), spec });
}
