#!/usr/bin/env bash
# Usage: make-guest.sh FOLDER KUBERNETES_PREFIX
# Makes a Debian node in FOLDER: disk.raw, and the vmlinuz and initrd.img to boot it with.

set -euo pipefail
folder=$1 kubernetes=$2
root=$folder/root
mkdir -p "$root"

packages=(
  systemd systemd-sysv udev dbus kmod procps iproute2 nftables initramfs-tools zstd
  containerd containernetworking-plugins qemu-guest-agent inotify-tools
  # To compare the agent with, and for it to configure.
  tuned hdparm irqbalance grub-pc-bin grub2-common
  # The stable kernel is older than 6.14, where kernel.pid_max began to belong to the PID namespace.
  linux-image-amd64/trixie-backports
)
# shellcheck disable=SC2016 # mmdebstrap gives each hook the root as $1
mmdebstrap --mode=unshare --variant=apt --include="${packages[*]}" \
  --dpkgopt=path-exclude='/usr/share/doc/*' --dpkgopt=path-exclude='/usr/share/man/*' \
  --dpkgopt=path-exclude='/usr/share/locale/*' \
  --aptopt='APT::Solver::Strict-Pinning "false"' \
  --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
  --essential-hook='echo MODULES=list >"$1/etc/initramfs-tools/conf.d/small"' \
  --essential-hook='printf "%s\n" virtio_pci virtio_blk ext4 >"$1/etc/initramfs-tools/modules"' \
  --dpkgopt=force-confold \
  trixie "$root" \
  'deb http://deb.debian.org/debian trixie main' 'deb http://deb.debian.org/debian trixie-backports main'

cp -r "$(dirname "$0")/guest/." "$root"
cp "$kubernetes"/bin/{kubelet,kube-proxy} "$root/usr/local/bin"
echo worker-1 >"$root/etc/hostname"
echo '127.0.0.1 localhost worker-1' >"$root/etc/hosts"
: >"$root/etc/resolv.conf"
chroot "$root" systemctl enable systemd-networkd kubelet kube-proxy
chroot "$root" systemctl disable tuned irqbalance
# Timers would change files under the test that looks for what an uninstall leaves.
chroot "$root" systemctl mask timers.target systemd-networkd-wait-online.service

cp "$root"/boot/vmlinuz-* "$folder/vmlinuz"
cp "$root"/boot/initrd.img-* "$folder/initrd.img"
mke2fs -q -t ext4 -d "$root" "$folder/disk.raw" 12G
rm -rf --one-file-system "$root"
