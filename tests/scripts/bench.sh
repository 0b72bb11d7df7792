# shellcheck shell=bash
# ./dev bench: measures the ordinary build against its peers.
source "$(dirname "$0")/common.sh"

need_packages build test bench
make_work_dir
build build -DCORDON_TESTS=ON
run_lua tests/bench/harness/main.lua "$@"
