# shellcheck shell=bash
# What the nightly script and the Slurm jobs share. docs/nightly.md lists the settings.

WARPCHECK_CI=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export WARPCHECK_CI
export WARPCHECK=${WARPCHECK:-$WARPCHECK_CI/../build/bin/warpcheck}
# Not `auto`: a night whose GPU has gone must not pass on the emulator.
export WARPCHECK_DEVICE=${WARPCHECK_DEVICE:-cuda}
export WARPCHECK_PROFILE=${WARPCHECK_PROFILE:-nightly}
export WARPCHECK_BUDGET=${WARPCHECK_BUDGET:-60m}
# New cases each night, and the same ones for every shard and every rerun of that night.
export WARPCHECK_SEED=${WARPCHECK_SEED:-$(date -u +%Y%m%d)}
export WARPCHECK_STATE=${WARPCHECK_STATE:-$PWD/warpcheck-state}
export WARPCHECK_WAIVERS=${WARPCHECK_WAIVERS:-$WARPCHECK_CI/waivers.toml}

refuse() {
  echo "${0##*/}: $*" >&2
  exit 2
}

# prepare_run DIR. An old report in DIR could pass the gate in place of a run that crashed.
prepare_run() {
  command -v "$WARPCHECK" >/dev/null || refuse "$WARPCHECK is not built; see WARPCHECK in docs/nightly.md"
  local file
  for file in "$WARPCHECK_WAIVERS" ${WARPCHECK_BASELINE:+"$WARPCHECK_BASELINE"}; do
    [[ -f $file ]] || refuse "$file: no such file"
  done
  mkdir -p -- "$1" "$WARPCHECK_STATE/corpus"
  [[ -z $(ls -A -- "$1") ]] || refuse "$1 is not empty; name a new folder for each run"
}

# exec_check DIR [ARGUMENT...] replaces this shell, so that signals reach warpcheck.
exec_check() {
  exec "$WARPCHECK" check "${@:2}" --device "$WARPCHECK_DEVICE" --profile "$WARPCHECK_PROFILE" \
    --budget "$WARPCHECK_BUDGET" --seed "$WARPCHECK_SEED" --corpus "$WARPCHECK_STATE/corpus" \
    --report "$1"
}

# gate_report DIR. Unless a baseline is named, it is the last report that passed.
gate_report() {
  local last=$WARPCHECK_STATE/last-passed.json baseline=${WARPCHECK_BASELINE:-}
  if [[ -z $baseline && -f $last ]]; then baseline=$last; fi
  [[ -n $baseline ]] || echo "There is no baseline yet, so a lost check would go unnoticed."
  "$WARPCHECK" gate "$1/report.json" --waivers "$WARPCHECK_WAIVERS" \
    ${baseline:+--baseline "$baseline"} | tee -- "$1/gate.txt"
  local status=${PIPESTATUS[0]}
  ((status == 0)) || return "$status"
  cp -- "$1/report.json" "$last.$$"
  mv -- "$last.$$" "$last"
}
