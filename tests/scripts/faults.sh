# shellcheck shell=bash
# ./dev faults: runs tests/faults/ in full, where ./dev test runs only a sample.
source "$(dirname "$0")/common.sh"

export CORDON_FAULTS_SIZE=100
arguments=()
files=()
while (($#)); do
  case $1 in
  --size)
    [[ ${2:-} =~ ^([1-9][0-9]?|100)$ ]] || die "--size takes a percentage from 1 to 100"
    CORDON_FAULTS_SIZE=$2
    shift
    ;;
  --seed)
    [[ ${2:-} =~ ^[0-9]{1,18}$ ]] || die "--seed takes a whole number"
    export CORDON_FAULTS_SEED=$2
    shift
    ;;
  --pass)
    arguments+=(--pass "${2:-}")
    shift
    ;;
  -*) die "faults has no option $1" ;;
  *)
    files+=("$top/tests/faults/${1}_spec.lua")
    [[ -f ${files[-1]} ]] || die "there is no tests/faults/${1}_spec.lua"
    ;;
  esac
  shift
done
((${#arguments[@]})) || arguments=(--pass plain)
((${#files[@]})) || files=("$top/tests/faults")

export CORDON_SPEC_DEADLINE=${CORDON_SPEC_DEADLINE:-3600}
exec nice bash tests/scripts/test.sh "${arguments[@]}" "${files[@]}"
