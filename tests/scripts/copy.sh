# shellcheck shell=bash
# usage: copy.sh DIRECTORY. Copies the checkout's own files, without its builds or its history.
source "$(dirname "$0")/common.sh"

copy_source "$1"
