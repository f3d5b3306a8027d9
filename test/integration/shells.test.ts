import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { needProgram, REPO_ROOT, runProcess, tempFolder } from '../support/index.js';

/** An environment with the package's programs on its PATH, in wrappers that hide their names as pnpm's do. */
function installed(): NodeJS.ProcessEnv {
  const folder = tempFolder('bin');
  const { bin } = JSON.parse(readFileSync(join(REPO_ROOT, 'package.json'), 'utf8'));
  for (const [name, file] of Object.entries<string>(bin)) {
    const script = `#!/bin/sh\nexec '${process.execPath}' '${join(REPO_ROOT, file)}' "$@"\n`;
    writeFileSync(join(folder, name), script, { mode: 0o755 });
  }
  return { PATH: `${folder}${delimiter}${process.env.PATH}` };
}

describe('kubectl', () => {
  test('runs the plugin, whose help then names kubectl', async () => {
    const args = ['tunebridge', 'rollout', 'undo', '--help'];
    const { code, stdout } = await runProcess(await needProgram('kubectl'), args, { env: installed() });
    expect(code).toBe(0);
    expect(stdout).toMatch(/^Usage: kubectl tunebridge rollout undo .*\n {2}kubectl tunebridge rollout undo baseline/s);
  });

  test("completes the plugin's values, and runs no command for it", async () => {
    const args = ['__complete', 'tunebridge', 'validate', '--output=s'];
    const outcome = await runProcess(await needProgram('kubectl'), args, { env: installed() });
    expect(outcome).toMatchObject({ code: 0, stdout: 'sarif\n:4\n' });
  });
});

test('bash completes verbs, values and folders', async () => {
  // The real compopt works only under a terminal's Tab.
  const script = `
    eval "$(tunebridge completion bash)"
    complete -p tunebridge
    compopt() { echo "$*"; }
    for COMP_LINE in 'tunebridge rollout ' 'tunebridge sync --prune=m' 'tunebridge webhook --cert-dir '; do
      COMP_POINT=\${#COMP_LINE}
      _tunebridge
      echo "[\${COMPREPLY[*]}]"
    done`;
  const { stdout, stderr } = await runProcess('bash', ['-c', script], { env: installed() });
  expect(stderr).toBe('');
  expect(stdout.trimEnd().split('\n')).toEqual([
    'complete -o default -F _tunebridge tunebridge',
    '+o default',
    '[status history approve pause resume undo]',
    '+o default',
    '[managed]',
    '+o default -o dirnames',
    '[]',
  ]);
});
