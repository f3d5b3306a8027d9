import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DEPLOY, HOSTED_CHART, PLAIN_MANIFESTS, plainManifest } from './lib/manifests.js';
import { getProgram } from './lib/programs.js';

// A packaged chart can read no file outside itself.
cpSync(join(DEPLOY, 'crds'), join(HOSTED_CHART, 'definitions'), { recursive: true });

const helm = await getProgram('helm');
for (const [file, values] of Object.entries(PLAIN_MANIFESTS)) {
  writeFileSync(join(DEPLOY, 'manifests', file), await plainManifest(helm, values));
}
