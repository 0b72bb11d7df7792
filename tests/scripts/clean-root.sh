# shellcheck shell=bash
# ./dev clean-root: proves the last commit in minimal Debian roots, where no missing package can
# hide, or on one of Debian's kernels.
source "$(dirname "$0")/common.sh"
source tests/scripts/roots/root.sh
source tests/scripts/roots/machine.sh

folder='' suite=bookworm arch='' again='' kernel='' line=''
passes=() files=() specs=()
while (($#)); do
  [[ ! $1 =~ ^--(in|suite|kernel|run|pass)$ || ${2:-} ]] || die "$1 takes a value"
  case $1 in
  --in) folder=$(cd "$caller_dir" && realpath -m -- "$2") && shift ;;
  --suite) suite=$2 && shift ;;
  --kernel) kernel=$2 && shift ;;
  --run) line=$2 && shift ;;
  --pass) passes+=("$2") && shift ;;
  --arm64) arch=arm64 ;;
  --again) again=yes ;;
  -*) die "clean-root has no option $1" ;;
  *) files+=("$(from_top "$1")") ;;
  esac
  shift
done
[[ $suite =~ ^[a-z]+$ ]] || die "--suite takes the name of a Debian release, such as bookworm"
[[ $kernel || ! $line ]] || die "--run needs --kernel"
[[ $folder || ! $again ]] || die "--again needs --in"
allowed='plain|sanitized'
if [[ $kernel ]]; then allowed='plain|user'; fi
for pass in "${passes[@]}"; do
  [[ $pass =~ ^($allowed)$ ]] || die "--pass takes ${allowed/|/ or } here"
done
[[ $kernel || ! $arch || ! ${files[*]} ]] || die "--arm64 runs specs only with --kernel"
if [[ ${files[*]} ]]; then
  mapfile -t specs < <(test_files "${files[@]}")
  ((${#specs[@]})) || die "no *_spec.lua or tests/unit/*_test.c among the files"
fi
[[ $kernel$arch == '' || $(uname -m) == x86_64 ]] || die "--kernel and --arm64 need an x86-64 machine"
((EUID == 0)) || die "only root can make a clean root"

step() {
  echo "== $*"
}

# fresh NAME copies the minimal root.
fresh() {
  rm -rf --one-file-system "${folder:?}/$1" "$folder/$1.img"
  cp -a "$folder/base" "$folder/$1"
}

# What a reader of the README has: git, sudo and a clone.
clone() {
  if [[ ! $again || ! -f $source/etc/sudoers.d/user ]]; then
    fresh "${source##*/}"
    add_packages "$source" git sudo
    echo 'user ALL=(ALL) NOPASSWD: ALL' >"$source/etc/sudoers.d/user"
  fi
  step "Commit $(git rev-parse --short HEAD) on Debian $suite"
  git bundle create --quiet - HEAD | install -m 644 /dev/stdin "$source/opt/cordon.bundle"
  if [[ -d $source/home/user/cordon ]]; then
    quietly as_user "$source" cordon git fetch /opt/cordon.bundle HEAD
    quietly as_user "$source" cordon git reset --hard FETCH_HEAD
  else
    quietly as_user "$source" . git clone /opt/cordon.bundle cordon
  fi
}

# pack GENERATOR
pack() {
  rm -f "$source"/home/user/cordon/build/cordon[-_]*.{deb,tar.gz}
  quietly as_user "$source" cordon/build cpack -G "$1"
}

prove_source() {
  local arguments=() pass
  for pass in "${passes[@]}"; do arguments+=(--pass "$pass"); done
  step ./dev demo
  as_user "$source" cordon ./dev demo
  step ./dev test "${arguments[@]}" "${files[@]}"
  as_user "$source" cordon ./dev test "${arguments[@]}" "${files[@]}"
}

prove_package() {
  add_packages "$source" dpkg-dev file
  pack DEB
  local deb=("$source"/home/user/cordon/build/cordon_*.deb)
  step lintian
  lintian --allow-root --fail-on error,warning \
    --suppress-tags-from-file packaging/debian/lintian-ignored "${deb[@]}"
  step "The .deb, in a root with no compiler"
  fresh package
  cp "${deb[@]}" tests/fixtures/tour.sh tests/scripts/roots/{checks,package}.sh "$folder/package/opt"
  inside "$folder/package" bash /opt/package.sh
}

# Leaves in `system` the root that is to be booted.
build_for_kernel() {
  local sets=(build) options=()
  if [[ ${files[*]} ]]; then sets+=(test) options+=(-DCORDON_TESTS=ON); fi
  system=$source
  as_user "$source" cordon bash -c \
    "source tests/scripts/common.sh; need_packages ${sets[*]}; build build ${options[*]}"
  add_packages "$source" apparmor kmod procps python3 dpkg-dev file
  [[ $line || ${files[*]} ]] || pack DEB
}

build_for_arm64() {
  system=$folder/arm64
  as_user "$source" cordon bash tests/scripts/roots/cross.sh
  [[ $line || ${files[*]} ]] || pack TGZ
  if [[ $kernel && ! -d $system ]]; then
    # shellcheck disable=SC2046 # a name is one word
    bootstrap_arm64 "$system" "$suite" $(entries tests/packages/arm64/*.txt)
  fi
}

prove_kernel() {
  [[ ${passes[*]} ]] || passes=(user plain)
  boot "$source" "$system" "$kernel" "$arch" "$(declare -p line passes specs)"
}

need_packages roots ${kernel:+machines}
make_work_dir
folder=${folder:-$work}/$suite
source=$folder/source
if [[ $arch ]]; then source=$folder/cross; fi
# The roots hold setuid programs that no update will reach.
install -d -m 700 "$folder"
[[ -d $folder/base ]] || bootstrap "$folder/base" "$suite"
clone
if [[ $arch ]]; then
  build_for_arm64
elif [[ $kernel ]]; then
  build_for_kernel
else
  prove_source
  prove_package
fi
if [[ $kernel ]]; then prove_kernel; fi
step "All of it held"
