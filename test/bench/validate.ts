import { defaultTargetNamespace as targetNamespace } from '../../src/api/names.js';
import { envelopeOf } from '../../src/source/source.js';
import { openShiftDefault } from '../../src/tuned/selection/pool.js';
import { joinFiles, namespaceLabelsIn } from '../../src/validate/files/join.js';
import { readFile } from '../../src/validate/files/read-file.js';
import { validateFiles } from '../../src/validate/files/report.js';
import { checkConfigMap } from '../../src/webhook/check.js';
import { atMost, count, type Figure, time } from './figures.js';
import { type Shape, shapes } from './validate-shapes.js';

const GROWTH = 4;
/** Of the time for each unit of size. It would be 4 if time grew with the square of the size. */
const MAX_RATIO = 2;
const MAX_ROUNDS = 3;

/** What the command does with files, once they are in memory. */
function command({ objects, options, isRefused }: Shape, size: number): () => void {
  const manifests = objects(size).map((object, index) => ({
    name: `${index}/manifest.json`,
    bytes: Buffer.from(JSON.stringify(object)),
    isIncidental: false,
  }));
  return () => {
    const files = manifests.map(readFile);
    const surroundings = { namespaceLabelsOf: namespaceLabelsIn(files), defaultTuned: openShiftDefault };
    const findings = validateFiles(joinFiles(files, {}), {
      targetNamespace,
      target: 'agent',
      ...surroundings,
      ...options,
    });
    const refusal = findings.find(({ rule }) => rule === 'LimitExceeded' || rule === 'InvalidSyntax');
    if (refusal && !isRefused) throw new Error(`the input is refused: ${refusal.message}`);
  };
}

/** What a webhook's thread does with the first source, beside the others. */
function webhook({ objects }: Shape, size: number): () => void {
  const [envelope, ...others] = objects(size).map((object) => {
    const { metadata, data } = Object(object);
    return envelopeOf({ ...metadata, data });
  });
  if (envelope === undefined) throw new Error('there is no source');
  const settings = { targetNamespace, openshift: true };
  return () => checkConfigMap({ configMap: { form: 'source', envelope }, others, settings });
}

function cpuMs(work: () => void): number {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

/** Other work only ever adds time, so the least of a few rounds counts. The first run warms the compiler. */
function growthOf(work: string, prepare: (size: number) => () => void, size: number): Figure {
  const [small, large] = [prepare(size / GROWTH), prepare(size)];
  small();
  let [smallMs, largeMs, ratio] = [Infinity, Infinity, Infinity];
  for (let round = 0; round < MAX_ROUNDS && ratio > MAX_RATIO; round += 1) {
    [smallMs, largeMs] = [Math.min(smallMs, cpuMs(small)), Math.min(largeMs, cpuMs(large))];
    ratio = largeMs / smallMs / GROWTH;
  }
  const measured = `${ratio.toFixed(2)}× (${time(largeMs)}, and ${time(smallMs)} for a quarter)`;
  return { work, measured, target: atMost(ratio, MAX_RATIO, '×') };
}

export function validate(): Figure[] {
  return shapes.flatMap((shape) => {
    const what = shape.what.replace('N', count(shape.size));
    const paths = shape.isOnePool ? { validate: command, Webhook: webhook } : { validate: command };
    return Object.entries(paths).map(([name, path]) =>
      growthOf(`${name}: ${what}`, (size) => path(shape, size), shape.size),
    );
  });
}
