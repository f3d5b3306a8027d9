import { nearest } from '../../text/nearest.js';
import type { Resolution, Setting } from '../loader/model.js';
import { stockProfiles } from '../loader/stock.js';
import { isRemoval, quoteArgument, withoutSign } from './words.js';

/** TuneD's stock profiles that add arguments, and those arguments, for when their texts are not at hand. */
const stockWithArguments = /^(?:aws|cpu-partitioning|network-latency|realtime|sap-hana-kvm-guest)/;
const stockArgument =
  /^(?:skew_tick|tsc|rcupdate\.\w+|iommu\.strict|net\.ifnames|nvme_core\.io_timeout|nohz|nohz_full|rcu_nocbs|irqaffinity|isolcpus|tuned\.\w+|intel_pstate)=|^nosoftlockup$/;

export interface Removal {
  readonly part: Setting;
  readonly text: string;
  /** Words the cause and the fix, if it surely removes nothing. */
  readonly fault?: () => string;
}

/** TuneD removes whole words from what the earlier keys have added, before it expands either. */
export function* removalsIn({ cmdline, unread, faults }: Resolution): Generator<Removal> {
  const parts = cmdline?.parts.map(([, part]) => part) ?? [];
  if (!parts.some(isRemoval)) return;
  // What a stock profile includes by a name that only the node knows, such as its provider's, is stock too.
  const unseen = unread.filter(({ kind, origin }) => kind !== 'variables' && (kind !== 'unnamed' || origin?.tuned));
  const mayAddAny = faults.length > 0 || unseen.some(({ name }) => !stockProfiles.includes(name));
  const mayAddStock = unseen.some(({ name }) => stockWithArguments.test(name));
  const added = new Set<string>();
  for (const part of parts) {
    for (const text of withoutSign(part.text).match(/\S+/g) ?? []) {
      if (!isRemoval(part)) added.add(text);
      // A stock profile such as intel-sst is made to be included after others.
      else if (added.has(text) || mayAddAny || stockProfiles.includes(part.origin.profile)) yield { part, text };
      else if (mayAddStock && stockArgument.test(text)) yield { part, text };
      else
        yield {
          part,
          text,
          fault: () =>
            `this removes nothing, since no earlier cmdline key adds ${quoteArgument(text)}; ${fixFor(text, part, parts)}`,
        };
    }
  }
}

function fixFor(text: string, removal: Setting, parts: readonly Setting[]): string {
  if (text.startsWith('-')) return 'write one "-" before all the arguments to remove';
  const wordsIn = (some: readonly Setting[]): string[] =>
    some.flatMap((part) => (isRemoval(part) ? [] : (withoutSign(part.text).match(/\S+/g) ?? [])));
  const at = parts.indexOf(removal);
  if (wordsIn(parts.slice(at)).includes(text)) return 'move this key after the one that adds it';
  const earlier = wordsIn(parts.slice(0, at));
  const nameOf = (word: string): string => word.replace(/=.*/, '').replaceAll('-', '_');
  const meant = earlier.find((word) => nameOf(word) === nameOf(text)) ?? nearest(text, earlier);
  if (meant !== undefined) return `it must be written as it was added: did you mean ${quoteArgument(meant)}?`;
  if (removal.overrides.length > 0) return 'this key replaces the earlier one of its name, so give it another name';
  return "a profile cannot remove the node's own arguments, so change those in its image or boot loader";
}
