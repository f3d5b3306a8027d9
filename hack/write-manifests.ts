import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DEPLOY, PLAIN_MANIFESTS, plainManifest } from './lib/manifests.js';
import { getProgram } from './lib/programs.js';

const helm = await getProgram('helm');
for (const [file, values] of Object.entries(PLAIN_MANIFESTS)) {
  writeFileSync(join(DEPLOY, 'manifests', file), await plainManifest(helm, values));
}
