# shellcheck shell=bash
# ./dev demo: real programs under `cordon run`. It fails if a step does not end as it says.
source "$(dirname "$0")/common.sh"

need_packages build
build build
make_work_dir
PATH=$top/build/bin:$PATH
export CORDON_STATE=$work/state
CORDON_ISOLATION=$(isolation_for cordon)
export CORDON_ISOLATION
echo "This uses isolation $CORDON_ISOLATION"

bold='' plain=''
if [[ -t 1 && ! ${NO_COLOR:-} ]]; then bold=$'\e[1m' plain=$'\e[0m'; fi

say() {
  printf '\n%s# %s%s\n' "$bold" "$1" "$plain"
}

# show STATUS LINE prints a line of shell and runs it.
show() {
  local status=0
  echo "\$ $2"
  eval "$2" 2>&1 </dev/null || status=$?
  if ((status)); then echo "(exit status $status)"; fi
  if ((status != $1)); then
    echo "dev: that should have ended with status $1. This is what the kernel offers:" >&2
    cordon doctor >&2 || true
    exit 1
  fi
}

mkdir "$work/project"
cd "$work/project"
echo 'a token that lies outside the project' >../secret
printf 'hello: hello.c\n\tcc -o hello hello.c\n' >Makefile
printf '#include <stdio.h>\nint main(void) { return puts("Hello from the sandbox") < 0; }\n' >hello.c

say 'make and cc work as usual, on a private view of this directory'
show 0 "cordon run -- sh -c 'make && ./hello'"

say 'So a destructive command destroys nothing'
show 0 'cordon run -- rm Makefile hello.c'
show 0 'ls'

say 'Changes are kept when you ask, and the command succeeds'
show 0 'cordon run --commit -- make'
show 0 'ls'

say 'Your other files are out of reach until you grant them'
show 1 "cordon run -- cat $work/secret"
show 0 "cordon run --read $work/secret -- cat $work/secret"

if [[ $CORDON_ISOLATION == landlock ]]; then
  say 'There is no network: not even a socket can be opened'
  show 1 "cordon run -- bash -c ': </dev/tcp/127.0.0.1/0'"
else
  say 'The only network is a private loopback'
  show 0 "cordon run -- grep -o '^ *[a-z0-9]*:' /proc/net/dev"
fi

say 'A deadline ends the whole process tree'
show 124 "cordon run --timeout 300ms -- sh -c 'setsid sleep 20 & sleep 20'"

say 'Programs get one JSON result, which says what was enforced'
show 0 "cordon run --json -- sh -c 'echo done; touch report.txt'"

say "The program is $top/build/bin/cordon. Try it with --help."
if [[ $CORDON_ISOLATION != native ]]; then echo "On this host, set CORDON_ISOLATION=$CORDON_ISOLATION."; fi
