#!/busybox sh
# shellcheck shell=sh
# The first program of the emulated machine: mounts its disks and hands over to guest.sh.
set -e

# Some are for hardware that this machine lacks.
for module in /modules/*.ko; do
  /busybox insmod "$module" 2>/dev/null || true
done
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /root
/busybox mkdir -p /root/opt /root/usr/lib/modules
/busybox mount -t ext4 -o ro /dev/vdb /root/usr/lib/modules
/busybox mount -o move /dev /root/dev
/busybox cp /busybox /proof/* /root/opt
exec /busybox switch_root /root /bin/bash /opt/guest.sh
