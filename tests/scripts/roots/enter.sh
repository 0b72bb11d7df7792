# shellcheck shell=bash
# usage: enter.sh ROOT COMMAND…, as the first process of new mount and pid namespaces.
# It pivots, since the kernel refuses user namespaces in a chroot.
set -euo pipefail

mount --bind "$1" "$1"
cd "$1"
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
mount -t tmpfs tmpfs dev/shm
pivot_root . mnt
cd /
hash -r
umount --lazy /mnt
# No exec: this shell reaps the orphans.
"${@:2}" || exit
