# shellcheck shell=bash
# Process 1 of the emulated machine: sets it up as Debian would, and tries cordon on its kernel.

export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8
line='' passes=() specs=()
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

# run_specs NAME runs them without ./dev, whose checks and copies take minutes here.
run_specs() {
  as "$1" env TMPDIR="$(as "$1" mktemp -d)" CORDON_SPEC_DEADLINE=600 CORDON_SPEC_JOBS=1 \
    build/bin/cordon spec/support/script.lua tests/scripts/run_tests.lua \
    --pass plain "$PWD" "$PWD/build" "${specs[@]}"
}

# A cross build has no .deb, and no compiler to satisfy ./dev.
is_native() {
  compgen -G 'build/cordon_*.deb' >/dev/null
}

basics() {
  local name
  if is_native; then
    check "dpkg --install" dpkg --install build/cordon_*.deb
    check "the AppArmor profile" profile
  else
    check "the tarball" tar -x -f build/cordon-*.tar.gz --strip-components=1 -C /usr
  fi
  for name in user root; do
    check "doctor, as $name" as "$name" env -C / cordon doctor
    if is_native; then check "the demo, as $name" as "$name" ./dev demo; fi
    check "every recipe, as $name" tour "$name"
  done
}

main() {
  local pass
  check "the machine" set_up
  cd /home/user/cordon || return
  if [[ $line ]]; then
    check "--run" bash -c "$line"
  elif [[ ! ${specs[*]} ]]; then
    basics
  fi
  for pass in ${specs[0]:+"${passes[@]}"}; do
    check "the specs, as ${pass/plain/root}" run_specs "${pass/plain/root}"
  done
  verdict
}

# Through a pipe, so that nothing takes the console for a terminal.
main 2>&1 | cat
/opt/busybox poweroff -f
