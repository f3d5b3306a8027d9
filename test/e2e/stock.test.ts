// What the agent would lose of each profile in TuneD's package. It needs no guest.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { spawnTunebridge } from '../../hack/lib/tunebridge.js';
import type { FileFinding } from '../../src/validate/files/report.js';
import { source, tuned, yamlOf } from '../support/tuning-files.js';
import { getArtifacts } from './rig/artifacts.js';

const folder = join((await getArtifacts()).rootfs.folder, 'usr/lib/tuned/profiles');
const fileOf = (name: string): string => join(folder, name, 'tuned.conf');

/** What the profiles that isolate CPUs assert to be set. */
const variables = '[variables]\nisolated_cores=1\nmax_power_state=cstate.name:C1|10';

function lossOf({ rule, severity, message }: FileFinding): string {
  if (severity === 'warning' && rule === 'AgentSkipsSection' && message.includes('[script] is skipped'))
    return 'script';
  if (severity === 'warning' && rule === 'AgentSkipsSetting' && message.includes('"initrd_')) return 'initrd overlay';
  return `${severity} ${rule}: ${message}`;
}

async function lossesOf(name: string): Promise<string[]> {
  const input = yamlOf(source('stock', 'workers', tuned(`[main]\ninclude=${name}\n${variables}`)));
  const run = spawnTunebridge(['validate', '--target', 'agent', '--profile-dir', folder, '-o', 'json', '-'], { input });
  await run.exited;
  const findings: FileFinding[] = JSON.parse(run.stdout).findings;
  return [...new Set(findings.filter(({ severity }) => severity !== 'note').map(lossOf))];
}

it('no stock profile loses anything but scripts and initrd overlays', async () => {
  const names = readdirSync(folder).filter((name) => existsSync(fileOf(name)));
  const losses = new Map<string, string[]>();
  for (const name of names) losses.set(name, await lossesOf(name));
  const losing = (loss: string): string[] => names.filter((name) => losses.get(name)?.includes(loss));
  const expected = ['script', 'initrd overlay'];
  console.log(
    [
      `${names.length} profiles, of which ${names.filter((name) => losses.get(name)?.length === 0).length} lose nothing`,
      ...expected.map((loss) => `${losing(loss).length} lose their ${loss}: ${losing(loss).join(', ')}`),
    ].join('\n'),
  );

  const others = [...losses].flatMap(([name, own]) =>
    own.flatMap((loss) => (expected.includes(loss) ? [] : `${name}: ${loss}`)),
  );
  expect(others).toEqual([]);
  // A run that read no profile would have no finding either.
  const scripted = names.filter((name) => /^\[script\]/m.test(readFileSync(fileOf(name), 'utf8')));
  expect(scripted).not.toEqual([]);
  expect(losing('script')).toEqual(expect.arrayContaining(scripted));
});
