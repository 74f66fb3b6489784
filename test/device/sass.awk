# Reads the output of cuobjdump -sass. Prints the kernels that store 128 bits at a time, and that
# twice issue `unroll` 128-bit loads before they use any: for the first source, and for the others.

function finish_kernel() {
    if (batches >= 2 && stores >= unroll)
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
    if (++in_flight == unroll)
        batches++
}

END { finish_kernel() }
