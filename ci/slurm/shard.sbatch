#!/usr/bin/env bash
#SBATCH --job-name=warpcheck-shard
#SBATCH --time=90
#SBATCH --signal=B:TERM@60
# One shard; `submit` passes RUN-DIR SHARDS [ARGUMENT...]. The signal comes a minute before the
# time limit, and leaves a report that is marked incomplete.
set -eu
# shellcheck source-path=SCRIPTDIR source=../settings.sh
source "$WARPCHECK_CI/settings.sh"

exec_check "$1/shard-$SLURM_ARRAY_TASK_ID" "${@:3}" --shard "$SLURM_ARRAY_TASK_ID/$2"
