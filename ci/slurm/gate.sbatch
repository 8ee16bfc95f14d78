#!/usr/bin/env bash
#SBATCH --job-name=warpcheck-gate
#SBATCH --time=10
# Merges the shards in RUN-DIR, which `submit` passes, and gates the whole. It needs no GPU.
set -eu
# shellcheck source-path=SCRIPTDIR source=../settings.sh
source "$WARPCHECK_CI/settings.sh"

reports=("$1"/shard-*/report.json)
[[ -f ${reports[0]} ]] || refuse "no shard wrote a report; see $1/shard-*.log"

# A failure may be waived, so the gate decides whenever there is a merged report.
"$WARPCHECK" merge "${reports[@]}" --report "$1/report" || [[ -f $1/report/report.json ]] || exit 2
gate_report "$1/report"
