# shellcheck shell=bash
# ./dev interop: runs the specs that need real peers.
source "$(dirname "$0")/common.sh"

files=()
for name in "$@"; do
  files+=("tests/interop/${name}_spec.lua")
  [[ -f ${files[-1]} ]] || die "there is no ${files[-1]}"
done
((${#files[@]})) || files=(tests/interop/*_spec.lua)

need_packages build test lint interop
make_work_dir
build build -DCORDON_TESTS=ON
# A spec may have to download its peer first.
export CORDON_SPEC_DEADLINE=${CORDON_SPEC_DEADLINE:-300}
passes=(--pass plain "$top" "$top/build")
if ((EUID == 0)); then
  stage "$work/copy"
  passes+=(--pass user "$work/copy" "$work/copy/build")
fi
run_lua tests/scripts/run_tests.lua "${passes[@]}" "${files[@]}"
