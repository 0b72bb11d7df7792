# shellcheck shell=bash
# ./dev clean-root: proves the last commit in minimal Debian roots, where no missing package can
# hide, or on one of Debian's kernels.
source "$(dirname "$0")/common.sh"
source tests/scripts/roots/root.sh
source tests/scripts/roots/machine.sh

folder='' suite=bookworm again='' kernel='' line=''
passes=() files=()
while (($#)); do
  [[ $1 != --* || $1 == --again || ${2:-} ]] || die "$1 takes a value"
  case $1 in
  --in) folder=$(cd "$caller_dir" && realpath -m -- "$2") && shift ;;
  --suite) suite=$2 && shift ;;
  --kernel) kernel=$2 && shift ;;
  --run) line=$2 && shift ;;
  --pass) passes+=(--pass "$2") && shift ;;
  --again) again=yes ;;
  -*) die "clean-root has no option $1" ;;
  *) files+=("$(from_top "$1")") ;;
  esac
  shift
done
[[ $suite =~ ^[a-z]+$ ]] || die "--suite takes the name of a Debian release, such as bookworm"
[[ $kernel || ! $line ]] || die "--run needs --kernel"
[[ $folder || ! $again ]] || die "--again needs --in"
((EUID == 0)) || die "only root can make a clean root"

step() {
  echo "== $*"
}

# fresh NAME copies the minimal root. It fails if there is one of that name to use again.
fresh() {
  [[ ! $again || ! -d $folder/$1 ]] || return 1
  rm -rf --one-file-system "${folder:?}/$1" "$folder/$1.img"
  cp -a "$folder/base" "$folder/$1" || die "cannot copy $folder/base"
}

# What a reader of the README has: git, sudo and a clone.
clone() {
  if fresh source; then
    add_packages "$source" git sudo
    echo 'user ALL=(ALL) NOPASSWD: ALL' >"$source/etc/sudoers.d/user"
  fi
  quietly git bundle create "$source/home/user/cordon.bundle" HEAD
  if [[ -d $source/home/user/cordon ]]; then
    quietly as_user "$source" cordon sh -c 'git fetch origin HEAD && git reset --hard FETCH_HEAD'
  else
    quietly as_user "$source" . git clone cordon.bundle cordon
  fi
  step "Commit $(git rev-parse --short HEAD) on Debian $suite"
}

make_deb() {
  add_packages "$source" dpkg-dev file
  quietly as_user "$source" cordon sh -c 'cd build && rm -f cordon_*.deb && cpack -G DEB'
  deb=$(echo "$source"/home/user/cordon/build/cordon_*.deb)
}

prove_source() {
  step ./dev demo
  as_user "$source" cordon ./dev demo
  step ./dev test "${passes[@]}" "${files[@]}"
  as_user "$source" cordon ./dev test "${passes[@]}" "${files[@]}"
}

prove_package() {
  step lintian
  lintian --allow-root --fail-on error,warning \
    --suppress-tags-from-file packaging/debian/lintian-ignored "$deb"
  step "The .deb, in a root with no compiler"
  again='' fresh package
  cp "$deb" tests/fixtures/tour.sh tests/scripts/roots/{checks,package}.sh "$folder/package/opt"
  inside "$folder/package" bash /opt/package.sh
}

prove_kernel() {
  local sets=(build) options=()
  if [[ ${files[*]} ]]; then sets+=(test) options+=(-DCORDON_TESTS=ON); fi
  as_user "$source" cordon bash -c \
    "source tests/scripts/common.sh; need_packages ${sets[*]}; build build ${options[*]}"
  add_packages "$source" apparmor kmod procps python3
  make_deb
  if [[ ! ${passes[*]} ]]; then passes=(--pass plain --pass user); fi
  boot "$source" "$kernel" "$(declare -p line passes files)"
}

need_packages roots ${kernel:+machines}
make_work_dir
folder=${folder:-$work}/$suite
source=$folder/source
mkdir -p "$folder"
[[ -d $folder/base ]] || bootstrap "$folder/base" "$suite"
clone
if [[ $kernel ]]; then
  prove_kernel
else
  prove_source
  make_deb
  prove_package
fi
step "All of it held"
