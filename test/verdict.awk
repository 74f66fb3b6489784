# Sums up a test script's TAP output in a line, and fails unless it ran to its end and passed.
# `status` is the script's exit status.

/^ok .*# SKIP/ { skipped++; next }
/^ok / { passed++ }
/^not ok / { failures[++failed] = $0 }
/^1\.\.[0-9]+/ { plans++; planned = substr($1, 4) + 0 }

function flaw() {
    if (status == 124)
        return "ran out of time"
    if (status != "0")
        return "ended with status " status
    if (plans != 1)
        return "did not reach its end"
    if (planned != passed + failed + skipped)
        return "planned " planned
    if (!passed && !failed)
        return "checked nothing"
    return ""
}

END {
    printf "%d passed, %d failed, %d skipped%s\n", passed, failed, skipped, flaw() ? ", and " flaw() : ""
    for (i = 1; i <= failed; i++)
        print "    " failures[i]
    exit failed || flaw()
}
