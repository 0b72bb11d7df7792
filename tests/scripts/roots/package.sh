# shellcheck shell=bash
# Inside a minimal root: installs the .deb in /opt, uses it as an ordinary user, and purges it.

# shellcheck source=checks.sh
source /opt/checks.sh

add() {
  apt-get install -y --no-install-recommends "$@" >/var/log/added 2>&1 || ! cat /var/log/added
}

# Before anything else is added, so that no other package brings what the .deb forgot.
dependencies() {
  local file count=0
  while read -r file; do
    if [[ -f $file && $(head -c 4 "$file" | tr -d '\0') == $'\x7fELF' ]]; then
      if ldd "$file" | grep 'not found'; then return 1; fi
      count=$((count + 1))
    fi
  done < <(dpkg --listfiles cordon)
  ((count > 0))
  [[ $(as user env -C / cordon run -- echo confined) == confined ]]
  [[ $(as user cordon --version) == *" $(dpkg-query -W -f '${Version}' cordon)"* ]]
}

no_compiler() {
  ! command -v cc gcc clang
}

manual() {
  [[ $(as user man cordon) == *'check pin'* ]]
}

completion() {
  # shellcheck disable=SC2016 # the other shells expand these
  {
    as user bash -ec 'source /usr/share/bash-completion/bash_completion
      _completion_loader cordon || true
      [[ $(complete -p cordon) == *cordon*cordon ]]'
    as user zsh -fec 'autoload -U compinit; compinit -D; [[ $_comps[cordon] ]]'
  }
  [[ $(as user fish -c 'complete --do-complete "cordon doc"') == doctor* ]]
}

lua_module() {
  as user lua5.4 -e 'require "cordon"'
}

purge() {
  dpkg --purge cordon
  if ldconfig -p | grep cordon; then return 1; fi
  # What the user made by running it is the user's.
  ! find / -xdev \( -path /opt -o -user user \) -prune -o -iname '*cordon*' -print | grep .
}

check "apt install" add /opt/cordon_*.deb
check "its dependencies suffice" dependencies
check "what the examples and shells need" add python3 lua5.4 man-db bash-completion zsh fish
check "there is no compiler" no_compiler
check "every recipe" tour user
check "the man page" manual
check "completion in bash, zsh and fish" completion
check "the Lua module" lua_module
check "dpkg --purge leaves nothing" purge
verdict
