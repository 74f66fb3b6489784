# Reads the output of cuobjdump -sass. Prints the kernels that have `all_stores` stores of 128 bits,
# and that twice issue `loads` 128-bit loads before they use any: in rows of few sources, and of many.
# That is more than a thread loads from one source.

function finish_kernel() {
    if (batches >= 2 && stores >= all_stores)
        print kernel
    batches = stores = 0
    wait_for_loads()
}

function wait_for_loads() {
    in_flight = 0
    split("", loading)
}

function touches_loading_register(operands, count, i) {
    count = split($0, operands, /[^A-Z0-9]+/)
    for (i = 1; i <= count; i++)
        if (operands[i] in loading)
            return 1
    return 0
}

$1 == "Function" {
    finish_kernel()
    kernel = $3
    # ptxas may reuse the register into which a pair's padding is loading, and so wait halfway.
    wanted = kernel ~ /64_i32$/ ? loads / 2 : loads
}

# An instruction follows its address, and is followed by its encoding.
$1 !~ /^\/\*[0-9a-f]+\*\/$/ { next }
{ sub(/;.*/, "") }

/ (BRA|EXIT)/ || (in_flight && touches_loading_register()) { wait_for_loads() }

/ STG[.A-Z]*\.128/ { stores++ }

match($0, / LDG[.A-Z]*\.128[.A-Z]* R/) {
    first = substr($0, RSTART + RLENGTH) + 0
    for (word = 0; word < 4; word++)
        loading["R" (first + word)] = 1
    if (++in_flight == wanted)
        batches++
}

END { finish_kernel() }
