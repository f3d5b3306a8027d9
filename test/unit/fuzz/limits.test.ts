import { fileURLToPath } from 'node:url';
import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { Child } from '../../../hack/lib/child.js';
import { encodeInline } from '../../../src/api/inline-content.js';
import { limits } from '../../../src/text/limits.js';
import { profileLimits } from '../../../src/tuned/loader/budget.js';
import type { Job } from './capped.js';
import { scale, seed, swellings } from './mutations.js';
import { OBJECT_BYTES, parsers } from './parsers.js';

const CAP_MS = 20_000;
const CAP_MIB = 512;
const program = fileURLToPath(new URL('capped.ts', import.meta.url));

type Case = Job['cases'][number];

function repeated(parser: string, before: string, part: string, times: number, after = ''): Case {
  return { parser, before, part, after, length: before.length + part.length * times + after.length };
}

const atAndPast = (limit: number, caseOf: (size: number) => Case): Case[] => [caseOf(limit), caseOf(limit + 1)];
const bomb = encodeInline(Buffer.alloc(2 ** 20), 'gzip').data;

const atLimits: Case[] = [
  ...Object.entries(parsers).flatMap(([parser, { valid, maxLength = OBJECT_BYTES }]) =>
    atAndPast(maxLength, (length) => ({ parser, before: valid, part: ' ', after: '', length })),
  ),
  ...atAndPast(limits.maxDocuments, (count) => repeated('source', '', 'a: 1\n---\n', count)),
  ...atAndPast(limits.maxDepth, (depth) => repeated('source', '', '[', depth, ']'.repeat(depth))),
  ...atAndPast(limits.maxAliasNodes / 1000, (count) =>
    repeated('source', `- &a [${'1,'.repeat(999)}]\n`, '- *a\n', count),
  ),
  ...atAndPast(profileLimits.maxCpu, (cpu) => repeated('CPU list', '', `0-${cpu},`, 10)),
  ...atAndPast(profileLimits.maxValueLength, (length) =>
    repeated('profile', '[sysctl]\nkernel.core_pattern=${a}\n[variables]\na=', 'a', length),
  ),
  // Members of a gzip file add up: this unpacks to a gigabyte.
  repeated('gzip content', '', bomb, 1000),
];

/** Each would take a careless parser quadratic or exponential time, or overflow its stack or its numbers. */
const awkward: Case[] = [
  repeated('wildcard', '', '*a', 30, 'b'),
  repeated('wildcard', '', '[', 500_000),
  repeated('selector', '', 'a,', 500_000, 'a'),
  repeated('duration', '', '9', 400, 'h'),
  repeated('kubeconfig', '', ']', 130_000),
  repeated('kubeconfig', '', '[', 130_000),
  repeated('kubeconfig', 'a: &a {}\nb: [', '*a,', 40_000, ']'),
  repeated('OperatingSystemConfig', '', ']', 1_000_000),
  repeated('OperatingSystemConfig', 'a', ': ', 500_000),
  repeated('OperatingSystemConfig', '', '№:\n', 100_000),
  repeated('unit file', '[Unit]\n', '\n', 200_000, 'After=a\n'),
];

/** Slow, so only a longer run has any. */
const drawn: Case[] = Object.entries(parsers).flatMap(([parser, { valid, maxLength = OBJECT_BYTES }]) =>
  fc
    .sample(swellings(valid, maxLength), { seed, numRuns: scale - 1, unbiased: true })
    .map((swelling) => ({ parser, ...swelling })),
);

it(`reads texts at and past each limit within a cap on memory and time (SEED=${seed})`, {
  timeout: 120_000 * scale,
}, async () => {
  const job: Job = { capMs: CAP_MS, cases: [...atLimits, ...awkward, ...drawn] };
  const flags = [`--max-old-space-size=${CAP_MIB}`, '--import', 'tsx'];
  const child = new Child(process.execPath, [...flags, program], { input: JSON.stringify(job) });
  const code = await child.exited;
  const begun = child.stdout.trimEnd().split('\n');
  expect(code, `${child.stderr}\nthe last text was ${begun.at(-1)}`).toBe(0);
  expect(begun).toHaveLength(job.cases.length);
});
