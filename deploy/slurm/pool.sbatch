#!/usr/bin/env bash
# Runs one job on a pool with a worker for each task. If Slurm requeues it, or the same command is
# submitted again after its time limit, it carries on.
#
#   sbatch --ntasks 8 --cpus-per-task 4 deploy/slurm/pool.sbatch OUT DATA.toml PROGRAM [FLAG...]
#
# OUT and the data must be on a file system that all nodes share, and trib, trib-server and
# trib-worker on the PATH. The flags are those of trib run. The results go to OUT/result.
#SBATCH --job-name=tributary
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
out=$1 data=$2
shift 2

mkdir -p "$out"
tls=$(mktemp -d "$out/tls.XXXXXX")
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$tls"' EXIT
trib cert ca "$tls/authority" >&2
for role in server worker analyst; do
  trib cert request "$tls/$role" --name "$role" --role "$role" >&2
  trib cert sign "$tls/$role" --name "$role" --role "$role" --ca "$tls/authority" >&2
done

log=$(mktemp "$out/server-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}.XXXXXX.log")
trib-server --listen 0.0.0.0:0 --state "$out/state" --tls "$tls/server" 2>>"$log" &
until port=$(grep -oPm1 'listening on .*:\K[0-9]+' "$log"); do
  kill -0 $! 2>/dev/null || { cat "$log" >&2 && exit 1; }
  sleep 0.1
done
server=${TRIBUTARY_HOST:-$(hostname)}:$port
analyst=(--server "$server" --tls "$tls/analyst")

# The server carries on a job that an earlier allocation did not finish, so a new one would run
# beside it from round 1.
start=(--request-id "slurm-$SLURM_JOB_ID")
if [[ -f $out/result/job.txt ]]; then
  earlier=$(trib jobs "${analyst[@]}" | grep -F "$(<"$out/result/job.txt")" || true)
  if [[ $earlier =~ \"status\":\ \"(queued|running)\" ]]; then start=(--resume); fi
  # It may also have ended too late for its result to be copied.
  if [[ $earlier == *'"status": "done"'* && ! -s $out/result/metrics.jsonl ]]; then start=(--resume); fi
fi

# Without --kill-on-bad-exit, the other workers take over from one that is lost.
# shellcheck disable=SC2016
srun --kill-on-bad-exit=0 --cpus-per-task "${SLURM_CPUS_PER_TASK:-1}" \
  bash -c 'exec trib-worker --pool --name "worker/$SLURM_PROCID" "$@"' trib-worker \
  --server "$server" --tls "$tls/worker" --data "$data" --threads "${SLURM_CPUS_PER_TASK:-1}" &

trib run "$@" "${analyst[@]}" "${start[@]}" --out "$out/result"
