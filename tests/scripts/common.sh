# shellcheck shell=bash
# What the commands of ./dev share: packages, builds and a temporary directory.
set -euo pipefail

caller_dir=$PWD
cd -P "$(dirname "${BASH_SOURCE[0]}")/../.."
top=$PWD

die() {
  echo "dev: $*" >&2
  exit 2
}

# Prints a path that the caller typed, relative to the top of the checkout.
from_top() {
  (cd "$caller_dir" && realpath -e --relative-base="$top" -- "$1") || die "there is no file $1"
}

# Prints the lines of package lists, less comments and blank lines.
entries() {
  sed -e 's/#.*//' -e '/^[[:space:]]*$/d' "$@"
}

is_installed() {
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

# Prints what is missing from the named sets in tests/packages/. A second word on a line names a
# program that serves as well when it is on PATH.
missing_packages() {
  local set package program
  for set in "$@"; do
    entries "tests/packages/$set"/*.txt
  done | sort -u | while read -r package program; do
    if ! { [[ $program ]] && command -v "$program" >/dev/null; } && ! is_installed "$package"; then
      echo "$package"
    fi
  done | sort -u
}

need_packages() {
  local missing sudo=()
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "dev: this needs your system's equivalents of these Debian packages: ${missing[*]}" >&2
    return
  fi
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "ask root to run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  echo "Installing ${missing[*]}"
  local apt=("${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  "${apt[@]}" update || echo "dev: going on with the package lists that are here" >&2
  quietly "${apt[@]}" install -y --no-install-recommends "${missing[@]}" ||
    die "cannot install ${missing[*]}"
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    printf '%s\n' "$output" >&2
    return 1
  }
}

# configure DIRECTORY [CMake options]
configure() {
  local options=("${@:2}")
  if [[ ! -f $1/CMakeCache.txt ]]; then
    if command -v ninja >/dev/null; then options+=(-G Ninja); fi
    if command -v ccache >/dev/null; then options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache); fi
  fi
  if [[ ${CI:-} ]]; then options+=(-DCORDON_WERROR=ON); fi
  quietly cmake -S . -B "$1" "${options[@]}" || die "cannot configure $1/"
}

# build DIRECTORY [CMake options]
build() {
  echo "Building $1/"
  configure "$@"
  quietly cmake --build "$1" --parallel "$(nproc)" || die "cannot build $1/"
}

# Sets `work` to a directory that any user may enter, and that goes when the script ends.
make_work_dir() {
  work=$(mktemp -d "${TMPDIR:-/tmp}/dev-XXXXXX")
  chmod 755 "$work"
  trap 'chmod -R u+rwx "$work" 2>/dev/null; rm -rf --one-file-system "$work"' EXIT
}

# Prints the checkout's own files, committed or not, each followed by NUL.
source_files() {
  local file
  {
    git ls-files -z --cached --others --exclude-standard 2>/dev/null ||
      find . \( -path './build' -o -path './build-*' -o -name .git -o -name node_modules \) -prune \
        -o ! -type d -printf '%P\0'
  } | while IFS= read -r -d '' file; do
    if [[ -e $file || -L $file ]]; then printf '%s\0' "$file"; fi
  done
}

# As source_files, but only those at or below the given paths, if any are given.
chosen_files() {
  local file root
  source_files | while IFS= read -r -d '' file; do
    for root in "${@:-.}"; do
      if [[ $root == . || $file == "$root" || $file == "$root"/* ]]; then
        printf '%s\0' "$file"
        break
      fi
    done
  done
}

# Prints the specs and C tests at or below the given paths, one to a line.
test_files() {
  chosen_files "$@" | tr '\0' '\n' |
    grep -E '_spec\.lua$|^tests/unit/[^/]*_test\.c$' | grep -vE '^tests/(interop|fixtures)/'
}

# copy_source DIRECTORY
copy_source() {
  mkdir -p "$1"
  source_files | tar -c --null -T - | tar -x -C "$1"
}

# The ordinary user gets a copy, since the checkout may lie where only root can read.
stage() {
  copy_source "$1"
  tar -c --exclude=CMakeFiles build/ | tar -x -C "$1"
  chmod -R a+rX "$1"
}

# run_lua SCRIPT [arguments] runs one of the project's own scripts, which may require "support".
run_lua() {
  TMPDIR=$work build/bin/cordon spec/support/script.lua "$@"
}

# isolation_for PROGRAM [words that run it as another user] prints the isolation to use, and says why
# if it is not native. unshare must fail too, so that a fault of cordon's is not blamed on the host.
isolation_for() {
  local said as=("${@:2}" env -C / "TMPDIR=/tmp")
  if [[ ${CORDON_ISOLATION:-} ]]; then
    echo "$CORDON_ISOLATION"
  elif said=$("${as[@]}" "$1" run --workspace /usr --mode ro -- true 2>&1) ||
    "${as[@]}" unshare -Urnpf --mount-proc true 2>/dev/null; then
    echo native
  else
    echo "dev: this host has no user namespaces to give (${said%%$'\n'*})" >&2
    echo landlock
  fi
}
