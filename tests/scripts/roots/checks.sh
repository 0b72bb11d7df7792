# shellcheck shell=bash
# What is checked of the installed package, inside a root or a machine.

held=0 failed=0

# check TITLE COMMAND… goes on after a failure.
check() {
  local status started=$SECONDS
  (
    set -eo pipefail
    "${@:2}"
  ) </dev/null
  status=$?
  if ((status)); then
    echo "FAILED  $1" && failed=$((failed + 1))
  else
    echo "ok      $1 in $((SECONDS - started)) s" && held=$((held + 1))
  fi
}

verdict() {
  echo "$held steps held, $failed failed"
  ((failed == 0))
}

# as NAME COMMAND…
as() {
  setpriv --reuid="$1" --regid="$1" --init-groups --reset-env env LANG=C.UTF-8 "${@:2}"
}

# tour NAME runs every bundled recipe as that user.
tour() {
  local place
  place=$(as "$1" mktemp -d)
  as "$1" mkdir "$place/work" "$place/home"
  as "$1" env -C "$place/work" HOME="$place/home" sh /opt/tour.sh /usr | sort >"$place/toured"
  as "$1" cordon list --json | python3 -c '
import json, sys
for recipe in json.load(sys.stdin)["recipes"]: print(recipe["name"])' | sort | diff - "$place/toured"
  echo "$(wc -l <"$place/toured") recipes ran"
  rm -r "$place"
}
