# shellcheck shell=bash
# Boots a root on one of Debian's kernels, in an emulated machine with one CPU and no network. The
# kernel is only unpacked, and the machine's writes are discarded.
# shellcheck disable=SC2154 # common.sh sets `work`

MACHINE_DEADLINE=${CORDON_MACHINE_DEADLINE:-3600}
# The emulator keeps translated code by its address, so it is far quicker if programs do not move.
QUICKER='norandmaps mitigations=off init_on_alloc=0'

# disk IMAGE DIRECTORY MEBIBYTES_FREE
disk() {
  rm -f "$1"
  quietly mkfs.ext4 -O ^has_journal -d "$2" "$1.part" "$(($(du -sm "$2" | cut -f 1) * 5 / 4 + $3))M"
  mv "$1.part" "$1"
}

# unpack ROOT PACKAGE DIRECTORY. PACKAGE is a name in the root's archive, or a file.
unpack() {
  if [[ $2 == *.deb ]]; then
    dpkg-deb --extract "$(from_top "$2")" "$3"
  else
    quietly inside "$1" env -C /var/tmp apt-get download "$2" || die "there is no $2"
    dpkg-deb --extract "$1"/var/tmp/*.deb "$3"
    rm "$1"/var/tmp/*.deb
  fi
}

# real_kernel ROOT PACKAGE follows a name such as linux-image-amd64 to the package with the files.
real_kernel() {
  local real=''
  if [[ $2 != *.deb ]]; then
    real=$(inside "$1" apt-cache depends "$2" | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
  fi
  echo "${real:-$2}"
}

# prepare_kernel ROOT PACKAGE DIRECTORY ARCH makes vmlinuz, modules.img and the tree of an initramfs.
prepare_kernel() {
  local files=$work/kernel early=$3/initramfs version module
  unpack "$1" "$2" "$files"
  unpack "$1" "busybox-static${4:+:$4}" "$files"
  if [[ ! -d $files/lib ]]; then ln -s usr/lib "$files/lib"; fi
  version=$(ls "$files/lib/modules") || die "$2 holds no kernel"
  depmod --basedir "$files" "$version"
  rm -rf "$3"
  mkdir -p "$early"/{dev,root,modules}
  cp "$(find "$files" -type f -name busybox -perm -u+x -path '*bin/*')" "$early"
  for module in virtio_pci virtio_blk crc32c_generic ext4; do
    modprobe --dirname "$files" --set-version "$version" --config /dev/null --show-depends --quiet \
      "$module" || true
  done | awk '$1 == "insmod" && !seen[$2]++ { printf "%s %02d\n", $2, NR }' |
    while read -r module order; do
      xz --decompress --force --stdout "$module" >"$early/modules/$order.ko"
    done
  disk "$3/modules.img" "$files/lib/modules" 16
  cp "$files/boot/vmlinuz-$version" "$3/vmlinuz"
}

# make_disks SOURCE SYSTEM. The system's disk is kept until its packages change.
make_disks() {
  # The home goes as an archive: mkfs rounds the times of files, and all would be built again.
  tar -c --format=posix -f "$work/home.img" -C "$1" --exclude=build-sanitized \
    --exclude=_CPack_Packages --exclude=.git home/user
  if [[ ! -f $2.img ]] || ! cmp -s "$2/var/lib/dpkg/status" "$2.status"; then
    rm -f "$2"/var/cache/apt/archives/*.deb
    disk "$2.img" "$2" 6000
    cp "$2/var/lib/dpkg/status" "$2.status"
  fi
}

# make_initrd KERNEL SETTINGS
make_initrd() {
  cp -a "$1/initramfs" "$work"
  mkdir "$work/initramfs/proof"
  install tests/scripts/roots/init.sh "$work/initramfs/init"
  cp tests/fixtures/tour.sh tests/scripts/roots/{checks,guest}.sh "$work/initramfs/proof"
  echo "$2" >"$work/initramfs/proof/settings"
  (cd "$work/initramfs" && find . | cpio --quiet -o -H newc) >"$work/initrd"
}

# boot SOURCE SYSTEM PACKAGE ARCH SETTINGS boots the root SYSTEM with the user's home from the root
# SOURCE, and runs guest.sh, which reads the settings as shell. An empty ARCH is x86-64.
boot() {
  local package=$3 kernel drives=() image qemu=(qemu-system-x86_64) console=ttyS0
  if [[ $4 ]]; then
    qemu=(qemu-system-aarch64 -machine virt -cpu cortex-a57) console=ttyAMA0
    [[ $package == *.deb ]] || package+=:$4
  fi
  package=$(real_kernel "$1" "$package")
  kernel=${1%/*}/kernels/$(basename "${package%:*}" .deb)
  [[ -f $kernel/vmlinuz ]] || prepare_kernel "$1" "$package" "$kernel" "$4"
  make_disks "$1" "$2"
  make_initrd "$kernel" "$5"
  for image in "$2.img" "$kernel/modules.img" "$work/home.img"; do
    drives+=(-drive "file=${image//,/,,},format=raw,if=virtio,snapshot=on")
  done

  # With -icount the machine's clock counts instructions, so a loaded host trips no deadline in it.
  echo "== Booting $package"
  timeout --foreground "$MACHINE_DEADLINE" "${qemu[@]}" -accel tcg -icount shift=1 -smp 1 -m 3072 \
    -nodefaults -nic none -display none -serial stdio -no-reboot "${drives[@]}" \
    -kernel "$kernel/vmlinuz" -initrd "$work/initrd" \
    -append "console=$console loglevel=3 panic=-1 $QUICKER" </dev/null |
    sed -u 's/\r$//' | tee "$work/console" || die "the machine failed, or took $MACHINE_DEADLINE s"
  grep -qE '^[1-9][0-9]* steps held, 0 failed$' "$work/console" || exit 1
}
