import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { tempFolder } from './owned.js';

/** A host root whose `proc/sys` and `sys` hold ordinary files. A name is a sysctl's, or a path from the root. */
export class ScratchHost {
  readonly root = tempFolder('host');

  constructor(files: Readonly<Record<string, string | number>> = {}) {
    this.reboot({ '/proc/cmdline': 'ro quiet', ...files });
  }

  path(name: string): string {
    const swapped = name.replace(/[./]/g, (separator) => (separator === '.' ? '/' : '.'));
    return join(this.root, name.startsWith('/') ? name : `proc/sys/${swapped}`);
  }

  read(name: string): string | undefined {
    return existsSync(this.path(name)) ? readFileSync(this.path(name), 'utf8').trim() : undefined;
  }

  write(name: string, value: string | number): void {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), `${value}\n`);
  }

  link(name: string, target: string): void {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    symlinkSync(target, this.path(name));
  }

  remove(name: string): void {
    rmSync(this.path(name), { recursive: true });
  }

  get bootId(): string | undefined {
    return this.read('kernel.random.boot_id');
  }

  /** A new boot ID, and the values that the node comes up with. */
  reboot(files: Readonly<Record<string, string | number>> = {}): void {
    for (const [name, value] of Object.entries(files)) this.write(name, value);
    this.write('kernel.random.boot_id', randomUUID());
  }
}
