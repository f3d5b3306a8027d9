import type { Author, NodeSetting } from '../api/values.js';
import { describeSections } from '../tuned/desired/devices.js';
import { keyStatement } from '../tuned/desired/statements.js';
import { describeLayer, fleetLayer } from '../tuned/layers/stack.js';
import { onNodeBackend } from '../tuned/plugins/on-node.js';
import type { Explanation, ShownInclude, ShownOrigin, ShownSetting } from './model.js';

/** Each has a name that says which section it is in. */
export function namedSettings({ sections, controls }: Explanation): [string, ShownSetting][] {
  return [...Object.entries(controls), ...Object.entries(sections)].flatMap(([section, settings]) =>
    Object.entries(settings).map(([key, setting]): [string, ShownSetting] => [
      keyStatement(section, key, '').name,
      setting,
    ]),
  );
}

export function nameOfReported({ key, backend, id }: NodeSetting): string {
  // Such an id names the section too.
  return backend === onNodeBackend ? (id ?? key) : key;
}

export function originOfReported({ layer, tuned, profile, source: file, line }: Author): ShownOrigin {
  return { layer, tuned, profile, file, line };
}

/** What follows "nothing sets it, unless", if that is not certain. */
export function doubtOfUnset({ key, report, includes }: Explanation): string | undefined {
  const hasUnread = ({ state, includes: nested }: ShownInclude): boolean =>
    state === 'unresolved' || nested.some(hasUnread);
  const doubts = [
    !report?.complete && includes.some(hasUnread) && 'a stock profile does that is not in --profile-dir',
    key?.unplaced && `a key of ${describeSections(key.unplaced)} leads to it on the node`,
  ];
  return doubts.filter(Boolean).join(', or ') || undefined;
}

export function describeShownOrigin({
  layer,
  fleetTuning,
  tuned,
  profile,
  file,
  source,
  line,
  live,
}: ShownOrigin): string {
  const parts = [
    layer !== undefined && describeLayer(layer),
    fleetTuning !== undefined && describeLayer(fleetLayer(fleetTuning)),
    tuned !== undefined && `Tuned ${tuned}`,
    profile !== undefined && `profile ${profile}`,
    file !== undefined && `${file}${line === undefined ? '' : `:${line}`}`,
    source !== undefined && `ConfigMap ${source}${line === undefined ? '' : `, line ${line}`}`,
    fleetTuning !== undefined && file === undefined && line !== undefined && `line ${line}`,
    live === true && 'only in the hosted cluster',
  ];
  return parts.filter(Boolean).join(', ');
}
