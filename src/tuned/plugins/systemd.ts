import { type NodeView, onNode } from './on-node.js';
import type { Plugin } from './plugin.js';
import { cpuList, cpusOf } from './values.js';

/** Its ids are `FILE KEY`, and its values what our own line in that file gives the key. */
export const configLineBackend = 'config-line';

const mainFile = '/etc/systemd/system.conf';
const ownDropIn = 'zz-tunebridge.conf';

/**
 * | Option | Value |
 * |---|---|
 * | `cpu_affinity` | The CPUs for systemd and all that it starts, such as `0-3` |
 *
 * The agent adds its lines to the end of `/etc/systemd/system.conf`. Where that is missing or a link out of `/etc`, or
 * a drop-in also sets `CPUAffinity`, they go to `system.conf.d/zz-tunebridge.conf`. They take effect at the next boot,
 * and the node's status has a warning until then. No reboot is asked for, so neither the gate nor the startup taint
 * waits for one.
 */
export const systemd: Plugin = {
  type: 'systemd',
  options: {
    // systemd's own lists have spaces.
    cpu_affinity: onNode(
      (value) => cpuList(value.replace(/(?<=\d)\s+(?=\d)/g, ',')),
      (value, { node }) => {
        const [cpus, present] = [cpusOf(value), presentCpus(node)];
        if (cpus.length > 0 && present !== undefined && !cpusOf(present).some((cpu) => cpus.includes(cpu)))
          throw new Error(`this node has only the CPUs ${present}; name some of those`);
        const file = managerFileOn(node);
        return file ? [{ backend: configLineBackend, id: `${file} CPUAffinity`, value: cpus.join(' ') }] : [];
      },
    ),
  },
};

export function presentCpus(node: NodeView): string | undefined {
  return node.read('/sys/devices/system/cpu/present');
}

/** TuneD's file, unless it is missing or a link to the distribution's, or a drop-in would have the last word. */
function managerFileOn(node: NodeView): string | undefined {
  const isOverruled = ['/etc', '/run', '/usr/local/lib', '/usr/lib'].some((tree) => {
    const folder = `${tree}/systemd/system.conf.d`;
    const others = node.namesIn(folder).filter((name) => name.endsWith('.conf') && name !== ownDropIn);
    return others.some((name) => /^[ \t]*CPUAffinity[ \t]*=/m.test(node.read(`${folder}/${name}`) ?? ''));
  });
  const isHosts = node.has(mainFile) && node.resolve(mainFile).startsWith(`${node.resolve('/etc')}/`);
  if (isHosts && !isOverruled) return mainFile;
  return node.has('/etc/systemd') ? `${mainFile}.d/${ownDropIn}` : undefined;
}
