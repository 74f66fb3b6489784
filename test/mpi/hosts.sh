# shellcheck shell=bash source=test/tap.sh
# Collectives across hosts, which are network namespaces.
testbed=$(dirname "$0")/../testbed
if [[ -z ${TESTBED_HOSTS-} ]]; then
    if ! reason=$("$testbed" 1 -- true 2>&1); then
        echo "1..0 # SKIP no namespaces here: ${reason//$'\n'/ }"
        exit
    fi
    exec "$testbed" 4 -- bash "$0"
fi
. "$(dirname "$0")/../tap.sh"

# across LAYOUT PLACEMENT COMMAND ARGUMENT [ARGUMENT...]: inserts the rank count after the command's
# first argument, and lays the ranks out, as in 3+1, by slot or by node.
across() {
    local hosts='' ranks=0 index=0 slots
    for slots in ${1//+/ }; do
        hosts+=${hosts:+,}h$((++index)):$slots
        ranks=$((ranks + slots))
    done
    "$3" "$4" "$ranks" "${@:5}" --host "$hosts" --map-by "$2"
}

for layout in 2+2 3+1 2+2+2; do
    for placement in slot node; do
        for algorithm in ring tree rhd hierarchical; do
            check "$algorithm on $layout by $placement, device buffers" \
                across "$layout" "$placement" matrix "$algorithm" device
        done
    done
    check "hierarchical on $layout, host buffers" across "$layout" node matrix hierarchical host
    check "hierarchical on $layout, mixed buffers" across "$layout" node matrix hierarchical mixed
done
