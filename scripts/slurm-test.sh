#!/usr/bin/env bash
# Starts a private one-node Slurm on loopback, runs the launcher's tests on it, and stops it.
# It needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

((EUID == 0)) || die "slurmd needs root"
for program in munged slurmctld slurmd srun; do
  command -v $program >/dev/null || die "$program is missing; on Debian: apt-get install slurmctld slurmd slurm-client munge"
done
home=$(mktemp -d)
chmod 755 "$home"
daemons=()
trap 'kill "${daemons[@]}"; wait; rm -rf "$home"' EXIT
mkdir "$home"/{state,spool}
(umask 077 && head -c 128 /dev/urandom >"$home/munge.key")
export SLURM_CONF=$home/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$home/munge.socket
SlurmUser=root
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
ReturnToService=2
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=test Nodes=ALL Default=YES State=UP
CONF

start() {
  "$@" >>"$home/log" 2>&1 &
  daemons+=($!)
}
wait_for() {
  for _ in $(seq 150); do
    if "$@" >/dev/null 2>&1; then return; fi
    sleep 0.2
  done
  die "Slurm did not come up: $(tail -n 20 "$home/log")"
}
start munged --foreground --force --socket "$home/munge.socket" --key-file "$home/munge.key" \
  --pid-file "$home/munge.pid" --seed-file "$home/munge.seed"
wait_for test -S "$home/munge.socket"
start slurmctld -D
start slurmd -D -N localhost
wait_for srun --immediate=2 true

slurmd --version
"$repo/scripts/test.sh" --test all -- --ignored a_real_slurm
