import partition from 'lodash/partition.js';
import { excerpt } from '../../text/findings.js';
import { excludedBy } from '../layers/globs.js';
import { isStrongest, settle } from '../layers/precedence.js';
import { describeLayer, inOrderOfStrength, type LayeredKey } from '../layers/stack.js';
import { isSafeKey } from '../layers/sysctls.js';
import { quoteName, unquote } from '../loader/text.js';
import type { Instance, Write } from '../plugins/on-node.js';
import { type Address, kernelFile } from '../plugins/plugin.js';
import { sysctlOption } from '../plugins/sysctl.js';
import { pathOfSysctl } from '../sysctl/conf.js';
import { hasWildcard } from '../wildcard.js';

/** Something that the agent tells the admin. An error makes the node Degraded. */
export interface Diagnostic {
  readonly severity: 'error' | 'warning';
  /** It names the key, section or include, and the fix. */
  readonly message: string;
  /** The key that it is about, as written. */
  readonly key?: string;
  /** The layer that set that key. */
  readonly layer?: string;
}

/** A value for an address, which has not been checked against any node. */
export interface Assignment extends Address, Pick<Write, 'mayReadAs' | 'unsupportedCode'> {
  /** As written, for messages. */
  readonly key: string;
  /**
   * Expanded and unquoted, with its `>` or `<` if it has one. It is absent if the value is refused or cannot be known.
   * The key is then neither written nor restored, and a diagnostic says why.
   */
  readonly value?: string;
  /** Whatever reads the value must read it again after a change. */
  readonly reload?: true;
  /** Absent for a profile's own. */
  readonly layer?: string;
  /** It is no fault if the node lacks it. */
  readonly isOptional?: true;
  readonly isDefault?: true;
  /** For a layer's glob, the ids that it leaves out. They may be globs too. */
  readonly except?: readonly string[];
  /** For a setting that only the node can place. */
  readonly instance?: Instance;
  /** Once it is placed, the device or process that it is for. */
  readonly subject?: string;
}

/** What a profile, or the layers on top of it, ask of a node. */
export interface TuningPart {
  /** In the order of writing. Where two have one address, the later wins. */
  readonly assignments: readonly Assignment[];
  /** What was skipped or refused on the way here. */
  readonly diagnostics: readonly Diagnostic[];
}

/** All that a node should hold. It is plain data, because the agent stores it as its last good tuning. */
export interface Tuning extends TuningPart {
  /** What the winning rule recommends. It is empty if no rule matches. */
  readonly profile: string;
  /** It is empty without `[bootloader]`, and absent if it cannot be known. */
  readonly cmdline?: string;
  /** The node's files that have added to it. Absent if it asked for none, or that was not stored. */
  readonly hostFiles?: readonly HostFile[];
}

/** A stock profile, or a file of variables. */
export interface HostFile {
  /** As an include names it. */
  readonly name: string;
  readonly path: string;
  /** It has no setting of its own. */
  readonly onlyIncludes?: true;
}

export const noLayers: TuningPart = { assignments: [], diagnostics: [] };
export const noTuning: Tuning = { ...noLayers, profile: '', cmdline: '' };

/**
 * What a generated Tuned's keys ask of a node. Anyone in the hosted cluster may have written them, so nothing in them
 * is expanded, and they are refused as a profile's are. A refused key overrides nothing.
 */
export function layersFrom(keys: readonly LayeredKey[], allowsProgramKeys: boolean): TuningPart {
  const assignments: Assignment[] = [];
  const diagnostics: Diagnostic[] = [];
  const except = keys.flatMap((one) => excludedBy(one) ?? []).map(pathOfSysctl);
  for (const { key, value: written, isOptional, layer, isDefault } of keys.filter((one) => !excludedBy(one))) {
    const fail = (message: string): void => void diagnostics.push(ofLayer({ severity: 'error', key, message }, layer));
    const isGlob = hasWildcard(key) && isSafeKey(key);
    const [option, value] = [isGlob ? kernelFile(pathOfSysctl(key)) : sysctlOption(key), unquote(written.trim())];
    if ('fault' in option) {
      fail(option.fault);
      continue;
    }
    const { backend, id } = option;
    const refusal = option.refuse?.(value, allowsProgramKeys);
    if (refusal !== undefined) fail(`${quoteName(key)} is refused: ${refusal}`);
    else
      assignments.push({
        key,
        backend,
        id,
        value,
        layer,
        ...(isOptional && { isOptional }),
        ...(isDefault && { isDefault }),
        ...(isGlob && except.length > 0 && { except }),
      });
  }
  return { assignments, diagnostics };
}

/**
 * A profile's tuning among the layers, weakest first. A key that another party beats at its own address is gone, with all
 * that was said of it. So is a default that is cancelled, which is no news.
 */
export function overlay<T extends TuningPart>(tuning: T, layers: TuningPart): T {
  const [kept, lost] = partition(settle(inOrderOfStrength(tuning.assignments, layers.assignments)), (ruling) => {
    const { contender, fate, by } = ruling;
    if (contender.isDefault) return fate === 'holds';
    return isStrongest(ruling) || (by?.id === contender.id && (contender.layer ?? by.layer) === undefined);
  });
  const gone = new Set<string | undefined>(lost.flatMap(({ contender }) => (contender.layer ? [] : contender.key)));
  return {
    ...tuning,
    assignments: kept.map(({ contender }) => contender),
    diagnostics: [...tuning.diagnostics.filter(({ key }) => !gone.has(key)), ...layers.diagnostics],
  };
}

/** Names the layer in a diagnostic about one of its keys. */
export function ofLayer(diagnostic: Diagnostic, layer: string | undefined): Diagnostic {
  if (layer === undefined) return diagnostic;
  return { ...diagnostic, layer, message: `${excerpt(describeLayer(layer), 300)}: ${diagnostic.message}` };
}
