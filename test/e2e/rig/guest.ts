import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import PQueue from 'p-queue';
import { Child, mustRun } from '../../../hack/lib/child.js';
import { tempFolder } from '../../../hack/lib/owned.js';
import { slowly } from './slowly.js';

/** A kernel that crashes while it boots, as an emulated one may, tries again. */
const KERNEL_ARGUMENTS = 'root=/dev/vda rw console=ttyS0 quiet mitigations=off oops=panic panic=1';

/** Root on the guest, outside any pod. It goes through QEMU's guest agent, so it needs no network. */
export class Guest {
  readonly #socket: string;
  /** The socket takes one client at a time. */
  readonly #queue = new PQueue({ concurrency: 1 });
  #requests = 0;

  constructor(socket: string) {
    this.#socket = socket;
  }

  /** Runs a bash script that stops at its first error, and gives its output, trimmed. */
  async run(script: string): Promise<string> {
    const { pid } = await this.#ask('guest-exec', {
      path: '/bin/bash',
      arg: ['-euo', 'pipefail', '-c', 'source <(cat)'],
      'input-data': Buffer.from(script).toString('base64'),
      'capture-output': true,
    });
    const status = await slowly(async () => {
      const now = await this.#ask('guest-exec-status', { pid });
      return now.exited && now;
    }, 200);
    const text = (stream: string): string => Buffer.from(status[stream] ?? '', 'base64').toString();
    if (status.exitcode !== 0) throw new Error(`"${script}" failed on the guest:\n${text('err-data')}`);
    return text('out-data').trim();
  }

  async write(path: string, text: string): Promise<void> {
    await this.run(`base64 -d >${path} <<<'${Buffer.from(text).toString('base64')}'`);
  }

  bootId(): Promise<string> {
    return this.run('cat /proc/sys/kernel/random/boot_id');
  }

  /** Resolves once systemd has started all that it starts at boot. */
  async booted(): Promise<void> {
    await slowly(() => this.#ask('guest-ping', {}));
    await this.run('systemctl is-system-running --wait || true');
  }

  async reboot(): Promise<void> {
    const before = await this.bootId();
    await this.run('systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot');
    await slowly(async () => (await this.#readBootId()) !== before);
    await this.booted();
  }

  /** Unlike `run`, this does not wait for a process that a reboot may have taken. */
  async #readBootId(): Promise<string> {
    const handle = await this.#ask('guest-file-open', { path: '/proc/sys/kernel/random/boot_id' });
    const read = await this.#ask('guest-file-read', { handle });
    await this.#ask('guest-file-close', { handle });
    return Buffer.from(read['buf-b64'], 'base64').toString().trim();
  }

  #ask(execute: string, parameters: object): Promise<any> {
    return this.#queue.add(async () => {
      const id = ++this.#requests;
      const socket = connect({ path: this.#socket, signal: AbortSignal.timeout(60_000) });
      try {
        await once(socket, 'connect');
        socket.write(`${JSON.stringify({ execute, arguments: parameters, id })}\n`);
        // Replies to requests that were given up can come first.
        for await (const line of createInterface(socket)) {
          const reply = JSON.parse(line);
          if (reply.id !== id) continue;
          if (reply.error) throw new Error(`${execute}: ${reply.error.desc}`);
          return reply.return;
        }
        throw new Error('QEMU has closed the connection');
      } finally {
        socket.destroy();
      }
    });
  }
}

export interface Machine {
  readonly guest: Guest;
  /** Its output is the guest's console. */
  readonly qemu: Child;
  /** Switches it off, and boots its disk through the boot loader on that. */
  bootFromDisk(): Promise<Machine>;
}

export interface Devices {
  /** Without it, the guest has no network. */
  readonly tap?: string;
  /** Files that it can read, from /dev/vdb on. */
  readonly disks?: readonly string[];
  /** More of QEMU's options. */
  readonly others?: readonly string[];
}

/** Boots a throw-away copy of what make-guest.sh has built. */
export async function boot(built: string, devices: Devices = {}): Promise<Machine> {
  const disk = join(tempFolder('guest'), 'disk.qcow2');
  await mustRun('qemu-img', ['create', '-f', 'qcow2', '-F', 'raw', '-b', join(built, 'disk.raw'), disk]);
  return start(disk, devices, built);
}

/** Without a `built` kernel for QEMU to load, the firmware boots the disk. */
async function start(disk: string, devices: Devices, built?: string): Promise<Machine> {
  const { tap, disks = [], others = [] } = devices;
  const socket = `${disk}.sock`;
  const options = [
    ['-machine', 'q35'],
    ['-accel', 'tcg,thread=multi,tb-size=1024'],
    ['-cpu', 'Nehalem'],
    ['-smp', '2'],
    ['-m', '4096'],
    ['-nodefaults', '-display', 'none', '-serial', 'stdio'],
    built === undefined
      ? ['-device', 'virtio-blk-pci,drive=root,bootindex=0']
      : ['-kernel', join(built, 'vmlinuz'), '-initrd', join(built, 'initrd.img'), '-append', KERNEL_ARGUMENTS],
    ['-drive', `id=root,file=${disk},if=${built === undefined ? 'none' : 'virtio'},cache=unsafe`],
    ...disks.map((file) => ['-drive', `file=${file},if=virtio,format=raw,readonly=on`]),
    ['-nic', tap === undefined ? 'none' : `tap,ifname=${tap},script=no,downscript=no,model=virtio-net-pci`],
    ['-device', 'virtio-rng-pci', '-device', 'virtio-serial-pci'],
    ['-chardev', `socket,id=agent,path=${socket},server=on,wait=off`],
    ['-device', 'virtserialport,chardev=agent,name=org.qemu.guest_agent.0'],
  ];
  const qemu = new Child('qemu-system-x86_64', [...options.flat(), ...others], { keepChars: 64_000 });
  const guest = new Guest(socket);
  await Promise.race([guest.booted(), qemu.exited]);
  if (!qemu.running) throw new Error(`QEMU has exited:\n${qemu.lastLines()}`);
  const bootFromDisk = async (): Promise<Machine> => {
    // The guest may be off before it answers.
    await Promise.race([guest.run('systemctl poweroff').catch(() => {}), qemu.exited]);
    await qemu.exited;
    return start(disk, devices);
  };
  return { guest, qemu, bootFromDisk };
}
