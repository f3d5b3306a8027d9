/** One line of the report. A figure with a `target` fails the run if it is above it. */
export interface Figure {
  readonly work: string;
  readonly measured: string;
  readonly target?: { readonly text: string; readonly met: boolean };
}

export function quantile(samples: readonly number[], fraction: number): number {
  const value = samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * fraction) - 1];
  if (value === undefined) throw new Error('there are no samples');
  return value;
}

export function median(samples: readonly number[]): number {
  return quantile(samples, 0.5);
}

export function time(durationMs: number): string {
  if (durationMs >= 1000) return `${(durationMs / 1000).toFixed(1)} s`;
  return `${durationMs.toFixed(durationMs < 20 ? 1 : 0)} ms`;
}

export function count(value: number): string {
  return Math.round(value).toLocaleString('en');
}

export function atMost(value: number, limit: number, unit = ''): Figure['target'] {
  return { text: `${limit}${unit} or less`, met: value >= 0 && value <= limit };
}

export function ratio(work: string, oursMs: number, baseMs: number, limit?: number): Figure {
  const value = oursMs / baseMs;
  const measured = `${value.toFixed(2)}× (${time(oursMs)} against ${time(baseMs)})`;
  return { work, measured, target: limit === undefined ? undefined : atMost(value, limit, '×') };
}

export function memoryRatio(work: string, oursMiB: number, baseMiB: number, limit?: number): Figure {
  const size = (mib: number): string => (mib < 5 ? `${count(mib * 1024)} KiB` : `${count(mib)} MiB`);
  const value = oursMiB / baseMiB;
  const measured = `${value.toFixed(2)}× (${size(oursMiB)} against ${size(baseMiB)})`;
  return { work, measured, target: limit === undefined ? undefined : atMost(value, limit, '×') };
}

export function none(work: string, found: number): Figure {
  return { work, measured: count(found), target: { text: 'none', met: found === 0 } };
}

export function markdown(figures: readonly Figure[]): string {
  const rows = figures.map(({ work, measured, target }) => [
    work,
    measured,
    target ? `${target.text}: ${target.met ? 'met' : 'MISSED'}` : '',
  ]);
  const all = [['Work', 'Measured', 'Target'], ...rows];
  const widths = [0, 1, 2].map((column) => Math.max(...all.map((row) => row[column]?.length ?? 0)));
  all.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  return all.map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`).join('\n');
}
