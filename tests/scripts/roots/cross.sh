# shellcheck shell=bash
# Inside a root: builds build/ for arm64. The tools that the build compiles run under qemu-user.
source "$(dirname "$0")/../common.sh"

# A line that names a program is a tool of this machine; the rest are libraries of the other.
mapfile -t packages < <(entries tests/packages/build/*.txt |
  awk '{ print (NF > 1 ? $1 : $1 ":arm64") }')
packages+=(gcc-aarch64-linux-gnu qemu-user libcmocka-dev:arm64)
if ! is_installed cmake; then
  sudo dpkg --add-architecture arm64
  quietly sudo apt-get update
  quietly sudo DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    "${packages[@]}"
fi

export PKG_CONFIG_LIBDIR=/usr/lib/aarch64-linux-gnu/pkgconfig:/usr/share/pkgconfig
build build -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
  -DCORDON_WERROR=ON -DCORDON_TESTS=ON
