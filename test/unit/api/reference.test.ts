import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import isPlainObject from 'lodash/isPlainObject.js';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { REPO_ROOT } from '../../../hack/lib/tunebridge.js';
import { annotationPrefix, registrationSettings } from '../../../src/api/names.js';
import { commandPath } from '../../../src/cli/register.js';
import { Metrics } from '../../../src/controller/manager/metrics.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { Watchdog } from '../../../src/runtime/watchdog.js';
import { inertCommands } from '../../support/command-tree.js';

const read = (path: string): string => readFileSync(join(REPO_ROOT, path), 'utf8');
const page = read('docs/reference.md');
const shipped = ['src', 'deploy/charts']
  .flatMap((root) => readdirSync(join(REPO_ROOT, root), { recursive: true }).map((name) => join(root, String(name))))
  .filter((path) => /\.(ts|yaml|tpl|txt)$/.test(path))
  .map(read)
  .join('\n');
const leaves = inertCommands().leaves.map((leaf) => ({ leaf, path: commandPath(leaf).replace('tunebridge ', '') }));

function found(text: string, pattern: RegExp): string[] {
  return Array.from(text.matchAll(pattern), ([whole, part]) => part ?? whole);
}

/** For each row of the tables under a heading, what each cell has in backticks. */
function rowsUnder(heading: string): string[][][] {
  const depth = heading.indexOf(' ');
  const section = page.split(`\n${heading}\n`)[1]?.split(new RegExp(`^#{1,${depth}} `, 'm'))[0] ?? '';
  return found(section, /^\|(.*)\|$/gm).map((row) => row.split('|').map((cell) => found(cell, /`([^`]+)`/g)));
}

function listed(heading: string, column = 0): string[] {
  return rowsUnder(heading).flatMap((row) => row[column] ?? []);
}

function expectSame(onPage: readonly string[], inCode: readonly string[]): void {
  expect(inCode).not.toEqual([]);
  expect({
    missingFromPage: [...new Set(inCode)].filter((one) => !onPage.includes(one)),
    missingFromCode: onPage.filter((one) => !inCode.includes(one)),
  }).toEqual({ missingFromPage: [], missingFromCode: [] });
}

it('lists every command, and no other', () => {
  expectSame(
    listed('## Commands').map((usage) => usage.replace(/ [A-Z[].*/, '')),
    leaves.map(({ path }) => path),
  );
});

it("lists every command's flags, and no others", () => {
  const verbsOf = (name: string): string[] => {
    const verbs = leaves.map(({ path }) => path).filter((path) => path.startsWith(`${name} `));
    return verbs.length > 0 ? verbs : [name];
  };
  const pair = (path: string, flag: string): string => `${path} ${flag.replace(/[ =].*/, '')}`;
  expectSame(
    rowsUnder('## Flags').flatMap(([flags = [], commands = []]) =>
      commands.flatMap(verbsOf).flatMap((path) => flags.map((flag) => pair(path, flag))),
    ),
    leaves.flatMap(({ leaf, path }) =>
      leaf.options.flatMap(({ short, long }) => [short, long].flatMap((flag) => (flag ? pair(path, flag) : []))),
    ),
  );
});

it('lists every label and annotation of ours, and no other', () => {
  expectSame(listed('## Labels and annotations'), [
    ...found(shipped, /tunebridge\.dev\/(?!v\d)[a-z][-a-z0-9]*/g),
    ...registrationSettings.map((setting) => annotationPrefix + setting),
  ]);
});

it('lists every metric, and no other', async () => {
  const { body } = await new Metrics(new Watchdog(systemClock)).scrape({
    snapshots: [],
    fleetTunings: [],
    registered: 0,
    backlog: { claim: 0, connection: 0, nodes: 0 },
    managementIsHealthy: true,
  });
  expectSame(listed('## Metrics'), found(body, /^# TYPE (?!process_|nodejs_)(\w+)/gm));
});

it.for(['tunebridge', 'tunebridge-hosted'])('lists every value of the chart %s, and no other', (chart) => {
  const pathsIn = (values: object): string[] =>
    Object.entries(values).flatMap(([key, value]) => {
      const below = isPlainObject(value) && key !== 'resources' ? pathsIn(value) : [];
      return below.length === 0 ? key : below.map((path) => `${key}.${path}`);
    });
  expectSame(
    [...listed('### Both charts'), ...listed(`### \`${chart}\``)],
    pathsIn(parse(read(`deploy/charts/${chart}/values.yaml`))),
  );
});

it('lists every export, and no other', () => {
  const names = found(read('src/index.ts'), /^export (?:type )?\{([^}]*)\}/gm).join();
  expectSame(listed('## Exports'), found(names, /\b(?!type\b)\w+/g));
});

it('names no route or Event reason that the code lacks', () => {
  const names = [...listed('## Routes'), ...listed('## Event reasons', 1)];
  expect(names).toContain('WaitingForTuning');
  expect(names.filter((name) => !shipped.includes(`'${name}'`))).toEqual([]);
});
