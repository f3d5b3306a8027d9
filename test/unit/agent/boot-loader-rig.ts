import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { expect } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { HostPrograms } from '../../../src/host/programs.js';
import { HostRoot } from '../../../src/host/root.js';
import { startAgent } from './rig.js';

export const SENTINEL = '/run/reboot-required';
export const GRUB = '/boot/grub/grub.cfg';
export const ENTRY = '/boot/loader/entries/3f-6.1.conf';
export const FALLBACK = '/boot/loader/entries/A-tunebridge-previous.conf';
export const entryWith = (options: string, version = '6.1') =>
  `title Linux\nversion ${version}\nsort-key os\nlinux /vmlinuz-${version}\noptions ${options}\ninitrd /initrd`;
export const grubFiles = { [GRUB]: '\tlinux\t/vmlinuz ro quiet' };
export const blsFiles = { [ENTRY]: entryWith('ro quiet'), '/etc/kernel/cmdline': 'ro quiet' };

export const cmdline = (text: string) => `[bootloader]\ncmdline=${text}`;

/** Its `update-grub` has a real shell read the drop-ins. */
class Generator extends HostPrograms {
  runs = 0;
  fault: string | undefined;

  constructor(readonly host: ScratchHost) {
    super(new HostRoot(host.root), ['false']);
  }

  override async run(program: string): Promise<string> {
    expect(program).toBe('update-grub');
    this.runs++;
    if (this.fault !== undefined) throw new Error(this.fault);
    const script = `GRUB_CMDLINE_LINUX_DEFAULT=quiet
      for file in etc/default/grub.d/*.cfg; do [ ! -e "$file" ] || . "./$file"; done
      printf '\\tlinux\\t/vmlinuz ro %s\\n' "$GRUB_CMDLINE_LINUX_DEFAULT" >.${GRUB}`;
    return execFileSync('sh', ['-ec', script], { cwd: this.host.root, encoding: 'utf8' });
  }
}

export async function nodeWith(files: Record<string, string>, dryRun = false) {
  const host = new ScratchHost(files);
  const programs = new Generator(host);
  const start = (writesKernelArguments = true, skipSections: string[] = []) =>
    startAgent(host, { programs, dryRun, writesKernelArguments, skipSections });
  const contents = () =>
    readdirSync(host.root, { recursive: true, encoding: 'utf8' })
      .filter((name) => /^(boot|etc|run)\//.test(name) && statSync(host.path(`/${name}`)).isFile())
      .toSorted()
      .map((name) => [name, readFileSync(host.path(`/${name}`), 'latin1')]);
  const isAsked = () => host.read(SENTINEL) !== undefined;
  const reboot = (args: string) => {
    if (isAsked()) host.remove(SENTINEL);
    host.reboot({ '/proc/cmdline': `ro quiet ${args}` });
  };
  return { host, programs, start, contents, before: contents(), isAsked, reboot, ...(await start()) };
}
