# shellcheck shell=bash
# usage: fetch.sh npm|conda|deb NAME. Installs the packages named in tests/packages/KIND/NAME.txt,
# once, into a cache that every checkout shares, and prints their directory.
source "$(dirname "$0")/common.sh"

kind=$1
list=tests/packages/$kind/$2.txt
[[ -f $list ]] || die "there is no $list"
mapfile -t packages < <(entries "$list")
for package in "${packages[@]}"; do
  [[ $kind == deb || $package =~ .[@=][0-9] ]] || die "$list: $package has no version"
done

cache=${XDG_CACHE_HOME:-$HOME/.cache}/cordon-dev
directory=$cache/$kind-$2-$(echo "${packages[*]}" | sha256sum | cut -c 1-12)

install_npm() {
  command -v npm >/dev/null || die "${packages[*]} needs npm (Debian's package npm)"
  mkdir -p "$directory"
  quietly npm install --prefix "$directory" --save-exact --ignore-scripts --no-audit --no-fund \
    "${packages[@]}"
}

install_conda() {
  command -v micromamba >/dev/null ||
    die "micromamba is not on PATH. Install it, or install ${packages[*]} yourself and put it on PATH"
  quietly micromamba create -y -p "$directory" --override-channels -c conda-forge "${packages[@]}"
}

# Unpacked with the dependencies that the machine lacks, so no script of theirs starts a service.
install_deb() {
  command -v apt-get >/dev/null || die "${packages[*]} needs apt-get"
  local plan lacking archive
  plan=$(apt-get --simulate --no-install-recommends --reinstall install "${packages[@]}") || return
  mapfile -t lacking < <(awk '$1 == "Inst" { print $2 }' <<<"$plan")
  mkdir -p "$directory"
  (cd "$directory" && quietly apt-get download "${lacking[@]}") || return
  for archive in "$directory"/*.deb; do
    dpkg-deb --extract "$archive" "$directory" && rm "$archive" || return
  done
}

mkdir -p "$cache"
exec 9>"$directory.lock"
flock 9
if [[ ! -f $directory/.complete ]]; then
  echo "Installing ${packages[*]}" >&2
  rm -rf "$directory"
  case $kind in
  npm) install_npm ;;
  conda) install_conda ;;
  deb) install_deb ;;
  esac || die "cannot install ${packages[*]}"
  touch "$directory/.complete"
fi
echo "$directory"
