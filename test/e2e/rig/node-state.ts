import type { Guest } from './guest.js';

/** By name, everything on a node that tuning could change. */
export type NodeState = Readonly<Record<string, string>>;

/** Each line is `name|value`. Every file that can be both read and written is taken, so nothing need be foreseen. */
const SCRIPT = String.raw`
  set +e +o pipefail; exec 2>/dev/null
  [[ -e /root/files ]] || find /proc/sys /proc/irq/default_smp_affinity /sys -type f -perm -u=rw \
    -not -regex '/sys/\(fs/\(cgroup\|bpf\)\|firmware/acpi/interrupts\|kernel/\(tracing\|debug\|slab\|btf\|security\)\)/.*' \
    -not -regex '.*/\(uevent\|limit\|config\|rom\|vpd\|resource[0-9].*\|reg_.*\|mmio.*\)' >/root/files
  find /sys/kernel/debug/sched -maxdepth 1 -type f -perm -u=rw | cat /root/files - | xargs grep -aHZ -m1 '' | tr '\0' '|'
  # Interrupts get their numbers in the order in which drivers start, which differs from boot to boot.
  for folder in /sys/kernel/irq/*; do
    read -r actions <$folder/actions; read -r chip <$folder/chip_name; read -r line <$folder/hwirq
    read -r cpus </proc/irq/$(basename $folder)/smp_affinity_list && echo "irq $chip $line for $actions|$cpus"
  done
  echo "cpu_dma_latency|$(od -An -td4 /dev/cpu_dma_latency)"
  sed 's/\(\S*\).*/module \1|loaded/' /proc/modules
  find /etc -type f -not -path '/etc/tuned/*' -exec cksum {} + | sed 's/\(\S* \S*\) \(.*\)/\2|\1/'
  for link in /sys/class/net/e*; do
    for what in features ring channels coalesce pause; do
      ethtool --show-$what $(basename $link) | awk -F':[ \t]*' -v p="$(basename $link) $what" 'NF > 1 { print p, NR, $1 "|" $2 }'
    done
  done
  # Threads of one name, such as the kernel's workers, come and go.
  { ps -eLo tid=,cls=,rtprio=,comm=; echo; grep -H Cpus_allowed_list /proc/[0-9]*/task/*/status; } | awk '
    /^\/proc/ { split($1, path, "/"); if (path[5] in name) print "thread " name[path[5]] "|" policy[path[5]], $2; next }
    NF && $4 !~ /^(kworker|bash|ps|awk|grep|sort|psimon|tuned|MainThread|V8Worker|libuv|DelayedTask|SignalInsp|node|polkit|g(main|dbus)|pool|\(udev)/ {
      name[$1] = $4; policy[$1] = $2 " " $3 }' | sort
`;

export async function stateOf(guest: Guest): Promise<NodeState> {
  const pairs = (await guest.run(SCRIPT)).matchAll(/^(.+?)\|(.*)$/gm);
  return Object.fromEntries(Array.from(pairs, ([, name, value = '']) => [name, value.trim()]));
}

/** What `after` has in place of `before`'s values. */
export function changesIn(before: NodeState, after: NodeState): NodeState {
  const names = new Set([...Object.keys(before), ...Object.keys(after)]);
  return Object.fromEntries(
    [...names].flatMap((name) => (before[name] === after[name] ? [] : [[name, after[name] ?? 'absent']])),
  );
}
