# shellcheck shell=bash
# Runs inside new namespaces: gives the host root $1 the real /proc/sys, and then runs the other arguments.
# Started by root, a user namespace can still write the machine's own keys, so all else is bound read-only.
set -eu
sys=$1/proc/sys
shift
mount --rbind /proc/sys "$sys"
mount -o remount,bind,ro "$sys"
for private in net kernel/shmmni kernel/msgmax; do mount --bind "/proc/sys/$private" "$sys/$private"; done
ip link set lo up
exec "$@"
