import { describe, expect, it } from 'vitest';
import { completionOf } from '../../../src/cli/completion/command.js';
import { runProgram } from '../../../src/cli/program.js';
import { commandPath } from '../../../src/cli/register.js';
import { inertCommands } from '../../support/command-tree.js';

describe.for(['tunebridge', 'kubectl tunebridge'] as const)('as %s', (name) => {
  it('every command has examples of itself, which parse', async () => {
    const { commands, helpOf } = inertCommands(name);
    for (const command of commands) {
      const help = helpOf(command);
      expect(help).toContain(`Usage: ${commandPath(command)} `);
      const examples = /\nExamples:\n((?: {2}.*\n)+)/.exec(help)?.[1]?.trimEnd().split('\n') ?? [];
      expect(examples, commandPath(command)).not.toEqual([]);
      for (const example of examples) {
        expect(example).toMatch(new RegExp(`^  ${commandPath(command)}( |$)`));
        const words = example.replace(`  ${name} `, '').replace(/ > .*/, '').split(' ');
        await expect(inertCommands(name).program.parseAsync(words, { from: 'user' }), example).resolves.toBeDefined();
      }
    }
  });

  it('every command is in a group', () => {
    const { program, helpOf } = inertCommands(name);
    expect(helpOf(program)).not.toMatch(/^Commands:/m);
  });
});

it('a letter stands for one flag in every command', () => {
  const options = inertCommands().commands.flatMap((command) => command.options);
  const pairs = new Set(options.flatMap(({ short, long }) => (short ? `${short} ${long}` : [])));
  expect([...pairs].toSorted()).toEqual([
    '-V --version',
    '-f --filename',
    '-n --namespace',
    '-o --output',
    '-w --watch',
  ]);
});

it('says whose kubeconfig a command takes', () => {
  const { leaves, helpOf } = inertCommands();
  const hosted = leaves.filter((leaf) => /--kubeconfig <file> +the hosted/.test(helpOf(leaf)));
  expect(hosted.map((leaf) => leaf.name())).toEqual(['agent', 'gate', 'wait']);
});

it.for([
  ['s', 'status sysctls sync :4'],
  ['rollout ', 'status history approve pause resume undo :4'],
  ['sync --pr', '--prune --prune-limit --prune-window --prune-delay :4'],
  ['sync -n cp --prune ', 'all managed none :4'],
  ['sync --prune=m', 'managed :4'],
  ['diff --prune=m', 'managed :4'],
  ['run --discover secrets,h', 'secrets,hypershift :4'],
  ['validate -o s', 'sarif :4'],
  ['validate --strict ', ':0'],
  ['validate -- -', ':0'],
  ['diff -f ', ':0'],
  ['status --kubeconfig=', ':0'],
  ['webhook --cert-dir ', ':16'],
  ['status -n ', ':4'],
  ['status --unknown=', ':4'],
  ['rollout pause --n', ':4'],
  ['completion ', 'bash zsh fish :4'],
] as const)('completes "%s"', ([line, offers]) => {
  const lines = completionOf(inertCommands().program, line.split(' ')).trimEnd().split('\n');
  expect(lines.map((one) => one.split('\t')[0]).join(' ')).toBe(offers);
});

it.for([[['synk']], [['sysctls', 'set', '-net.core.somaxconn=1']], [['completion', 'csh']]])(
  'refuses %j with exit 2, in red on a terminal unless NO_COLOR is set',
  async ([args = []]) => {
    for (const [env, start] of [
      [{}, '\x1b[31merror:\x1b[0m '],
      [{ NO_COLOR: '1' }, 'error: '],
    ] as const) {
      let text = '';
      const io: any = { stderr: { isTTY: true, write: (more: string) => (text += more) }, stdout: {}, env };
      expect(await runProgram(['node', 'tunebridge', ...args], io)).toBe(2);
      expect(text.slice(0, start.length)).toBe(start);
    }
  },
);
