import { splitArguments } from '../../api/kernel-arguments.js';
import type { HostContext } from '../engine/backend.js';
import { type BootLoader, fallbackTitle, grubVariablesIn, type HostArguments, withVariables } from './loader.js';

const configPath = '/boot/grub/grub.cfg';
/** It sorts last, since a cloud image's drop-ins replace the variable. */
const dropInPath = '/etc/default/grub.d/zz-tunebridge.cfg';
/** It sorts last too, so that a default which is given by number stays. */
const fallbackPath = '/etc/grub.d/99_tunebridge';
const fallbackId = 'tunebridge-previous';
const variablesPath = '/boot/grub/grubenv';
const generator = 'update-grub';
const generatorTimeoutMs = 180_000;

const fallbackScript = `#!/bin/sh
# Written by the tunebridge agent. It lists each kernel again, with only the host's own arguments.
set -e
linux="$(dirname "$0")/10_linux"
[ -x "$linux" ] && [ -n "\${TUNEBRIDGE_HOST_CMDLINE+set}" ] || exit 0
all=$(GRUB_CMDLINE_LINUX_DEFAULT=$TUNEBRIDGE_HOST_CMDLINE GRUB_DISABLE_SUBMENU=true GRUB_DISABLE_RECOVERY=true "$linux")
# The rest defines functions, which GRUB has already, and allows in no submenu.
entries=$(printf '%s\\n' "$all" | sed -n '/^menuentry /,/^}/p')
[ -z "$entries" ] || printf 'submenu "%s" --id ${fallbackId} {\\n%s\\n}\\n' "${fallbackTitle}" "$entries"
`;

/** GRUB as Debian and Ubuntu have it. A kernel's package runs the same generator, so it keeps the arguments. */
export class Grub implements BootLoader {
  readonly #host: HostContext;

  private constructor(host: HostContext) {
    this.#host = host;
  }

  static find(host: HostContext): Grub[] {
    return host.root.stat(configPath) === undefined ? [] : [new Grub(host)];
  }

  async read(): Promise<string | undefined> {
    const [dropIn, script] = await this.#readFiles();
    if (dropIn === undefined && script === undefined) return '';
    const args = argumentsIn(dropIn);
    return dropIn === dropInFor(args) && script === fallbackScript && (await this.#boots(args)) ? args : undefined;
  }

  /** The fallback has just the host's, even where grub.cfg is behind our drop-in. */
  async hostArguments(): Promise<HostArguments> {
    const [menu = '', fallback = ''] = (await this.#config()).split(`--id ${fallbackId} `);
    const variables = grubVariablesIn(await this.#host.root.readText(variablesPath), menu);
    const expand = (words: string): string => asKernelWords(withVariables(words, variables));
    const ours = ` ${asGrubWords(argumentsIn(await this.#host.root.readText(dropInPath)))} `;
    const [line = ''] = linuxCommandsIn(menu);
    const at = ours.trim() === '' ? -1 : line.lastIndexOf(ours);
    const [before, after] = at === -1 ? [line, ''] : [line.slice(0, at), line.slice(at + ours.length)];
    return { before: expand(linuxCommandsIn(fallback)[0] ?? before), after: expand(after) };
  }

  /** The generator marks each script's part of its output. */
  async obstacle(): Promise<string | undefined> {
    const config = await this.#config();
    const [, part = ''] = /^### BEGIN \/etc\/grub\.d\/10_linux ###$(.*?)^### END /ms.exec(config) ?? [];
    if (!config.includes('### BEGIN ') || linuxCommandsIn(part).length > 0) return undefined;
    return `/etc/grub.d/10_linux lists no kernel, so no entry without them could be kept; put them into /etc/default/grub, and set skip_grub_config=true`;
  }

  async write(args: string): Promise<void> {
    const { programs } = this.#host;
    if (programs.foreignRoot !== undefined)
      throw new Error(`${generator} would not act on the node; give the agent --host-exec`);
    const before = await this.#readFiles();
    try {
      await this.#writeFiles(args === '' ? [] : [dropInFor(args), fallbackScript]);
      await programs.run(generator, [], { timeoutMs: generatorTimeoutMs });
    } catch (error) {
      // A generator that fails leaves grub.cfg as it was, and its next run must not bring in what we did not report.
      await this.#writeFiles(before);
      throw error;
    }
    if (args !== '' && !(await this.#boots(args)))
      throw new Error(`${generator} has left them out of ${configPath}; see that nothing overrides ${dropInPath}`);
  }

  async #config(): Promise<string> {
    return (await this.#host.root.readText(configPath)) ?? '';
  }

  async #boots(args: string): Promise<boolean> {
    return linuxCommandsIn(await this.#config()).some((line) => line.includes(` ${asGrubWords(args)} `));
  }

  #readFiles(): Promise<(string | undefined)[]> {
    return Promise.all([dropInPath, fallbackPath].map((path) => this.#host.root.readText(path)));
  }

  async #writeFiles([dropIn, script]: readonly (string | undefined)[]): Promise<void> {
    const { root } = this.#host;
    await (script === undefined ? root.remove(fallbackPath) : root.write(fallbackPath, script, 0o755));
    await (dropIn === undefined ? root.remove(dropInPath) : root.write(dropInPath, dropIn, 0o644));
  }
}

/** What follows each command that loads a kernel, with a space at either end. */
export function linuxCommandsIn(config: string): string[] {
  return Array.from(config.matchAll(/^[ \t]*linux\w*([ \t].*)/gm), ([, rest]) => `${rest} `.replaceAll('\t', ' '));
}

function argumentsIn(dropIn = ''): string {
  return /^# Arguments: (.+)$/m.exec(dropIn)?.[1] ?? '';
}

function asKernelWords(grubWords: string): string {
  return grubWords.replaceAll("'", '"');
}

/** A shell reads this, and puts the value into a script of GRUB's, so the arguments are quoted for both. */
function dropInFor(args: string): string {
  return `# Written by the tunebridge agent, which undoes any edit.
# Arguments: ${args}
export TUNEBRIDGE_HOST_CMDLINE="$GRUB_CMDLINE_LINUX_DEFAULT"
GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT "${quoted(asGrubWords(args))}
`;
}

/** GRUB gives the kernel a word that has a space in double quotes of its own. */
function asGrubWords(args: string): string {
  return splitArguments(args)
    .map((argument) => argument.replaceAll('"', ''))
    .map((word) => (/^[\w.,:=/+@%^-]+$/.test(word) ? word : quoted(word)))
    .join(' ');
}

function quoted(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
