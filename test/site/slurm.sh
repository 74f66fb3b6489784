# shellcheck shell=bash source=test/tap.sh
# The Slurm job script, on a cluster of two hosts that ends with the test bed.
testbed=$(dirname "$0")/../testbed
[[ -n ${TESTBED_HOSTS-} ]] || exec "$testbed" 2 -- bash "$0"
. "$(dirname "$0")/../tap.sh"

cd "$scratch" || exit
export SLURM_CONF=$scratch/slurm.conf UCX_NET_DEVICES=net1
cat >slurm.conf <<EOF
ClusterName=testbed
SlurmctldHost=launcher
SlurmUser=root
StateSaveLocation=$scratch/state
SlurmdSpoolDir=/run/testbed/%n/spool
SlurmdPidFile=/run/testbed/%n/slurmd.pid
TmpFS=/run/testbed/%n
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
TopologyPlugin=topology/tree
ReturnToService=2
NodeName=h[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES
EOF
echo 'SwitchName=leaf Nodes=h[1-2]' >topology.conf
echo CgroupPlugin=cgroup/v1 >cgroup.conf

starts() {
    mkdir /run/munge && mungekey --create --keyfile key &&
        munged --force --key-file key --log-file munge.log --seed-file seed && slurmctld -L "$output" || return
    for host in h1 h2; do
        "$testbed" --login $host slurmd -L "$scratch/$host.log" || return
    done
    for ((tries = 0; tries < 100; tries++)); do
        [[ $(sinfo -h -t idle -o %D) != 2 ]] || return 0
        sleep 0.3
    done
    ! cat h?.log
}
PATH=$PATH:/usr/sbin
check "the Slurm cluster starts" starts

runs() {
    timeout 150 sbatch --wait --output "$output" "$TEST_SOURCE/../examples/jobs/slurm.sh" "$TEST_BUILD/examples/train" &&
        prints '^ok +allreduce .* on 4 ranks' && prints 'match a serial run' && prints '^allreduce +[a-z_]+ +[1-9]'
}
check "sbatch runs the doctor and the example on two nodes" runs
