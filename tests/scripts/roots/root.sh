# shellcheck shell=bash
# Makes minimal Debian roots, and runs commands in them. Nothing that is mounted or started in one
# outlives the command.

# archive LABEL prints where this machine's apt gets the archive with that label.
archive() {
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | sed -n 1p
}

apt_proxy() {
  apt-config dump --format '%v%n' Acquire::http::Proxy | sed -n 1p
}

apart() {
  unshare --mount --pid --fork --kill-child "$@"
}

# inside ROOT COMMAND…
inside() {
  apart env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8 \
    DEBIAN_FRONTEND=noninteractive bash tests/scripts/roots/enter.sh "$@" </dev/null
}

# as_user ROOT DIRECTORY COMMAND… runs it as the root's ordinary user, below that user's home.
as_user() {
  inside "$1" setpriv --reuid=user --regid=user --init-groups --reset-env \
    env -C "/home/user/$2" LANG=C.UTF-8 ${CI:+"CI=$CI"} "${@:3}"
}

# add_packages ROOT PACKAGE…
add_packages() {
  quietly inside "$1" apt-get install -y --no-install-recommends "${@:2}"
}

# run_debootstrap ROOT SUITE [OPTION…]
run_debootstrap() {
  local mirror proxy
  mirror=$(archive Debian) proxy=$(apt_proxy)
  [[ $mirror ]] || die "apt knows no Debian archive here. Is this Debian, and has apt-get update run?"
  echo "Bootstrapping Debian $2"
  rm -rf --one-file-system "$1"
  quietly apart --mount-proc env ${proxy:+"http_proxy=$proxy"} \
    debootstrap --variant=minbase "${@:3}" "$2" "$1" "$mirror" || die "cannot bootstrap $2"
  # In a container, debootstrap leaves a link to the host's.
  if [[ -L $1/proc ]]; then rm "$1/proc" && mkdir "$1/proc"; fi
  printf '127.0.0.1 localhost %s\n::1 localhost\n' "$HOSTNAME" >"$1/etc/hosts"
}

# bootstrap ROOT SUITE
bootstrap() {
  local security proxy
  security=$(archive Debian-Security) proxy=$(apt_proxy)
  run_debootstrap "$1.part" "$2"
  if [[ $security ]]; then echo "deb $security $2-security main" >>"$1.part/etc/apt/sources.list"; fi
  if [[ $proxy ]]; then echo "Acquire::http::Proxy \"$proxy\";" >"$1.part/etc/apt/apt.conf.d/proxy"; fi
  echo force-unsafe-io >"$1.part/etc/dpkg/dpkg.cfg.d/throw-away"
  # No package may start a service.
  install -m 755 <(printf '#!/bin/sh\nexit 101\n') "$1.part/usr/sbin/policy-rc.d"
  inside "$1.part" useradd --create-home --shell /bin/bash user
  quietly inside "$1.part" apt-get update --error-on=any
  quietly inside "$1.part" apt-get clean
  mv "$1.part" "$1"
}

# bootstrap_arm64 ROOT SUITE PACKAGE… only unpacks, since nothing of that root can run here. It
# does by hand the little of the packages' scripts that is needed.
bootstrap_arm64() {
  local root=$1.part include=${*:3} file
  run_debootstrap "$root" "$2" --foreign --arch=arm64 --include="${include// /,}"
  for file in "$root"/var/cache/apt/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$file" | tar -x --keep-directory-symlink -C "$root"
    rm "$file"
  done
  echo user:x:1000:1000::/home/user:/bin/bash |
    cat "$root/usr/share/base-passwd/passwd.master" - >"$root/etc/passwd"
  echo user:x:1000: | cat "$root/usr/share/base-passwd/group.master" - >"$root/etc/group"
  ln -s gcc "$root/usr/bin/cc"
  ln -s mawk "$root/usr/bin/awk"
  mv "$root" "$1"
}
