import { blockMarkers } from '../../tuned/sysctl/conf.js';

/** A kernel settings file, taken apart. */
export interface Parts {
  /** The file's own text, byte for byte. */
  readonly own: string;
  /** The lines between our markers, trimmed. */
  readonly block: readonly string[];
  readonly hasLoneMarker: boolean;
}

/**
 * Finds our block wherever it is. Nothing shows how far the block of a lone marker reached, so only the lines beside it
 * that were in the `former` block count as ours.
 */
export function splitFile(text: string, former: readonly string[] = []): Parts {
  const lines = text.split(/(?<=\n)/);
  const bare = lines.map((line) => line.trim());
  const markers = bare.flatMap((line, index) => (isMarker(line) ? index : []));
  const ours = new Set(markers);
  let hasLoneMarker = false;
  for (const [nth, at] of markers.entries()) {
    const step = bare[at] === blockMarkers.begin ? 1 : -1;
    const next = markers[nth + step];
    if (next !== undefined && bare[next] !== bare[at]) {
      for (let index = at; index < next; index++) ours.add(index);
    } else {
      hasLoneMarker = true;
      const unclaimed = new Set(former);
      for (let index = at + step; unclaimed.delete(bare[index] ?? blockMarkers.end); index += step) ours.add(index);
    }
  }
  const own = lines.filter((_, index) => !ours.has(index)).join('');
  const hasLentBreak = ours.has(lines.length - 1) && !text.endsWith('\n');
  return {
    own: hasLentBreak ? own.replace(/\n$/, '') : own,
    block: bare.filter((line, index) => ours.has(index) && line !== '' && !isMarker(line)),
    hasLoneMarker,
  };
}

/** A file that lacks its last line break goes on lacking it, which tells `splitFile` that the one before the block is ours. */
export function joinFile(own: string, block: readonly string[]): string {
  if (block.length === 0) return own;
  const marked = [blockMarkers.begin, ...block, blockMarkers.end].join('\n');
  return own === '' || own.endsWith('\n') ? `${own}${marked}\n` : `${own}\n${marked}`;
}

function isMarker(line: string): boolean {
  return line === blockMarkers.begin || line === blockMarkers.end;
}
