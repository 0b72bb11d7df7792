# shellcheck shell=bash
# Process 1 of the emulated machine: sets it up as Debian would, and tries cordon on its kernel.

export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8
line='' passes=() files=()
# shellcheck disable=SC1091 # the host writes it
source /opt/settings
# shellcheck source=checks.sh
source /opt/checks.sh

set_up() {
  mkdir -p /dev/pts /dev/shm
  mount -t proc -o nosuid,nodev,noexec proc /proc
  mount -t sysfs -o nosuid,nodev,noexec sysfs /sys
  mount -t securityfs securityfs /sys/kernel/security
  mount -t cgroup2 -o nsdelegate cgroup2 /sys/fs/cgroup
  mount -t devpts -o mode=620,gid=5 devpts /dev/pts
  mount -t tmpfs -o nosuid,nodev tmpfs /dev/shm
  mount -t tmpfs -o nosuid,nodev,noexec,mode=755 tmpfs /run
  mount --make-rshared /
  ln -s /proc/self/fd /dev/fd
  ln -s fd/0 /dev/stdin && ln -s fd/1 /dev/stdout && ln -s fd/2 /dev/stderr
  /opt/busybox hostname localhost
  /opt/busybox ip link set lo up
  sysctl --quiet --system || true
  rm -rf /home/user
  tar -x -f /dev/vdc -C /
  echo "Linux $(uname -rm), with $(cat /sys/kernel/security/lsm)"
}

# The package loads its profile exactly where AppArmor is new enough to read it.
profile() {
  if [[ -e /etc/apparmor.d/abi/4.0 ]]; then
    grep '^cordon-sandbox ' /sys/kernel/security/apparmor/profiles
    cordon doctor --apparmor | apparmor_parser --replace --skip-cache
  else
    echo "$(apparmor_parser --version | sed -n 1p) needs no profile"
    [[ ! -L /etc/apparmor.d/cordon ]]
  fi
}

check "the machine" set_up
cd /home/user/cordon || exit
check "dpkg -i" dpkg --install --force-depends build/cordon_*.deb
if [[ $line ]]; then
  check "--run" bash -c "$line"
else
  check "the AppArmor profile" profile
  for name in user root; do
    check "doctor, as $name" as "$name" env -C / cordon doctor
    check "the demo, as $name" as "$name" ./dev demo
    check "every recipe, as $name" tour "$name"
  done
  if [[ ${files[*]} ]]; then
    check "the specs" env CORDON_SPEC_DEADLINE=600 CORDON_SPEC_JOBS=1 \
      ./dev test "${passes[@]}" "${files[@]}"
  fi
fi
verdict
/opt/busybox poweroff -f
