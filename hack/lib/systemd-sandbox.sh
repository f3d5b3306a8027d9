#!/usr/bin/env bash
# Runs a real systemd as PID 1 of throw-away namespaces, as the machine's user 65534, until this script's parent ends or
# SIGTERM comes. It sees a read-only /usr and no network. Needs root.
#
# Usage: systemd-sandbox.sh SYSTEMD
# Prints a folder once systemd answers. In it, `root` is the sandbox's file system and `enter COMMAND...` runs inside.
set -euo pipefail
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

if [[ $1 == --boot ]]; then
  root=$2 usr=$3
  mount --bind "$root" "$root"
  if [[ $usr == /usr ]]; then
    mount --bind /usr "$root/usr"
    mount -o remount,bind,ro "$root/usr"
  else
    mount -t overlay -o "ro,lowerdir=$usr:/usr" overlay "$root/usr"
  fi
  # None of the distribution's units or generators may run.
  for folder in "$root"/usr/lib/systemd/system{,-generators,-environment-generators,-preset}; do
    [[ ! -d $folder ]] || mount -t tmpfs none "$folder"
  done
  mount -t proc proc "$root/proc"
  for folder in run dev sys; do mount -t tmpfs none "$root/$folder"; done
  for device in null zero random urandom; do
    touch "$root/dev/$device"
    mount --bind "/dev/$device" "$root/dev/$device"
  done
  touch "$root/dev/console"
  mkdir -p "$root/sys/fs/cgroup"
  mount -t cgroup2 none "$root/sys/fs/cgroup"
  cd "$root"
  pivot_root . old
  umount --lazy /old
  exec env -i container=sandbox SYSTEMD_UNIT_PATH=/etc/systemd/system \
    /usr/lib/systemd/systemd --system --unit=multi-user.target --log-target=console
fi

hierarchy=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)
box=$(mktemp -d /tmp/tunebridge-systemd.XXXXXX)
root=$box/root cgroup=$hierarchy/${box##*/} outer='' init=''

clear_up() {
  if [[ -n $outer ]]; then
    kill -KILL "${init:-$outer}" 2>/dev/null || true
    wait "$outer" 2>/dev/null || true
  fi
  [[ ! -d $cgroup ]] || find "$cgroup" -depth -type d -exec rmdir {} + || true
  rm -rf "$box"
}
trap clear_up EXIT

usr=$(realpath "${1%/lib/systemd/systemd}")
if [[ $usr != /usr ]]; then
  # An unpacked package may lie where the sandbox's user cannot read.
  cp -a "$usr" "$box/usr"
  usr=$box/usr
fi
mkdir -p "$root"/{usr,proc,sys,dev,run,tmp,opt,old,var/lib,etc/systemd/system} "$cgroup"
for folder in bin sbin lib lib64; do ln -s "usr/$folder" "$root/$folder"; done
echo 'root:x:0:0::/:/bin/sh' >"$root/etc/passwd"
echo 'root:x:0:' >"$root/etc/group"
echo 'ID=sandbox' >"$root/etc/os-release"
tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"
printf '[Manager]\nDefaultStandardOutput=null\nDefaultStandardError=null\n' >"$root/etc/systemd/system.conf"
for target in multi-user sysinit basic shutdown; do
  printf '[Unit]\nDefaultDependencies=no\n' >"$root/etc/systemd/system/$target.target"
done
cp "${BASH_SOURCE[0]}" "$box/boot"
chown -hR 65534:65534 "$box" "$cgroup"

(
  echo "$BASHPID" >"$cgroup/cgroup.procs"
  exec setpriv --reuid=65534 --regid=65534 --clear-groups --pdeathsig=KILL \
    unshare --map-root-user --pid --mount --net --uts --ipc --cgroup --fork --kill-child \
    bash "$box/boot" --boot "$root" "$usr"
) >&2 &
outer=$!
until [[ -n $init && -S /proc/$init/root/run/systemd/private ]]; do
  kill -0 "$outer"
  sleep 0.05
  status=$(grep -ls "^PPid:[[:space:]]*$outer\$" /proc/[0-9]*/status || true)
  init=${status//[^0-9]/}
done

# The sandbox's root cannot read what the machine's root wrote, so each entry hands those files over.
cat >"$box/enter" <<SCRIPT
#!/bin/sh
chown -hR --from=0 65534:65534 $root 2>/dev/null
exec $(command -v nsenter) --target $init --user --pid --mount --net --uts --ipc --cgroup --root --wd env -i PATH=/usr/sbin:/usr/bin "\$@"
SCRIPT
chmod +x "$box/enter"
echo "$box"
while kill -0 "$PPID" 2>/dev/null; do sleep 0.1; done
