/** The commonest edit gives a few settings new values. That leaves the YAML around them as it was, so it needs no parsing. */
import { isTooLarge } from '../text/limits.js';
import type { Manifest } from './manifest.js';
import type { TuningReading } from './tuning.js';

/** A text, and what `readTuning` made of it. */
export interface ReadText {
  readonly text: string;
  readonly reading: TuningReading;
}

/** An indented `key=value` in plain characters, which mean nothing to YAML within a block of text. */
const setting = /^( +[!-<>-~][ -<>-~]*=)[ -~]*$/;
/** An anchor may repeat a block elsewhere, and a carriage return ends a line too. */
const misleading = /[&\r]/;

/** What `readTuning` would make of the text, if it differs from the earlier one only in the values of profiles' settings. */
export function readNewValues({ text: earlier, reading }: ReadText, text: string): TuningReading | undefined {
  if (reading.state !== 'read' || isTooLarge(text) || misleading.test(earlier)) return undefined;
  const [olds, news] = [earlier.split('\n'), text.split('\n')];
  if (olds.length !== news.length) return undefined;
  const untaken = new Map<number, LineEdit>();
  for (const [index, to] of news.entries()) {
    const from = olds[index] ?? '';
    if (from === to) continue;
    const key = setting.exec(from)?.[1];
    if (key === undefined || key !== setting.exec(to)?.[1]) return undefined;
    untaken.set(index + 1, { from: from.slice(key.length), to: to.slice(key.length) });
  }
  const manifests = reading.manifests.map((manifest) => takeEdits(manifest, untaken));
  return untaken.size === 0 ? { ...reading, manifests } : undefined;
}

/** Of what follows the `=`. */
interface LineEdit {
  readonly from: string;
  readonly to: string;
}

/** Makes those of the edits, by line, that fall within its profiles' blocks, and removes them from the map. */
function takeEdits(manifest: Manifest, edits: Map<number, LineEdit>): Manifest {
  const before = edits.size;
  const profile = manifest.spec.profile?.map((one, at) => {
    const first = manifest.lines.profiles[at]?.text;
    if (first === undefined || one.data === undefined) return one;
    const lines = one.data.split('\n').map((line, index) => {
      const edit = edits.get(first + index);
      // After a block's last line end comes a line that is not the block's.
      if (edit === undefined || line === '') return line;
      edits.delete(first + index);
      return line.slice(0, line.length - edit.from.length) + edit.to;
    });
    return { ...one, data: lines.join('\n') };
  });
  return edits.size === before ? manifest : { ...manifest, spec: { ...manifest.spec, profile } };
}
