# Reads rows of round, stack, collective, bytes and time. Prints the speed of `subject` as a ratio to
# the fastest other stack, and draws the ratios in `plot`. `stacks` may list all that ran, and `failed`
# those that failed, separated by commas. It is an error if the subject is incomplete.
#
# A shared machine has slow and quick spells, which do not hit all stacks alike. So the ratio to a
# stack is the median of the rounds' ratios. That of the best times is printed beside it.

function note(kind, name) {
    if (!((kind, name) in known))
        names[kind, known[kind, name] = ++count[kind]] = name
}

function size_name(bytes, unit) {
    for (unit = 0; bytes >= 1023.5; unit++)
        bytes /= 1024
    return sprintf("%.0f%s", bytes, substr(" KMG", unit + 1, 1))
}

# Of list[1..n], which it sorts; 0 if it is empty.
function median(list, n, i, j, item) {
    for (i = 2; i <= n; i++) {
        item = list[i]
        for (j = i; j > 1 && list[j - 1] > item; j--)
            list[j] = list[j - 1]
        list[j] = item
    }
    return n ? sqrt(list[int((n + 1) / 2)] * list[int(n / 2) + 1]) : 0
}

function lesser(a, b) {
    return !a || (b && b < a) ? b : a
}

function shown(number) {
    return number ? sprintf("%.2f", number) : "-"
}

function compare(cell, s, stack, r, n, paired, spells, pairs, ratio, own_best, best) {
    for (s = 1; s <= count["stack"]; s++) {
        stack = names["stack", s]
        n = paired = 0
        for (r = 1; r <= rounds; r++) {
            if (!((r, stack, cell) in times))
                continue
            spells[++n] = times[r, stack, cell]
            if (stack != subject && (r, subject, cell) in times)
                pairs[++paired] = spells[n] / times[r, subject, cell]
        }
        printf " %12s", shown(median(spells, n))
        ratio = lesser(ratio, median(pairs, paired))
        if (n && stack == subject)
            own_best = spells[1]
        else if (n)
            best = lesser(best, spells[1])
    }
    printf " %7s %8s\n", shown(ratio), shown(own_best ? best / own_best : 0)
    return ratio
}

# A barrier has 0 bytes, and is drawn with the smallest size.
function x_of(bytes) {
    bytes = bytes + 0 ? bytes : least
    return 60 + (most > least ? 500 * log(bytes / least) / log(most / least) : 250)
}

function y_of(ratio) {
    return 330 - 290 * log(ratio / bottom) / log(top / bottom)
}

function text(x, y, anchor, colour, words) {
    printf "<text x='%.0f' y='%.0f' text-anchor='%s' fill='%s'>%s</text>\n", x, y, anchor, colour, words > plot
}

function draw(c, s, level, points, colour, colours, label_x) {
    split("#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #000000", colours, " ")
    for (bottom = 0.5; bottom > worst;)
        bottom /= 2
    for (top = 2; top < highest;)
        top *= 2
    print "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='370' font-family='sans-serif' font-size='12'>" > plot
    print "<rect width='720' height='370' fill='white'/>" > plot
    text(60, 22, "start", "black", "Speed of " subject " as a ratio to the fastest peer, by bytes")
    for (level = bottom; level <= top; level *= 2) {
        printf "<path d='M60 %.0fH560' stroke='%s'/>\n", y_of(level), level == 1 ? "black" : "#ddd" > plot
        text(52, y_of(level) + 4, "end", "black", level)
    }
    for (c = 1; c <= count["collective"]; c++) {
        points = ""
        colour = colours[(c - 1) % 7 + 1]
        for (s = 1; s <= count["size"]; s++) {
            if (!((c, s) in ratios))
                continue
            points = points sprintf("%.0f,%.0f ", x_of(names["size", s]), y_of(ratios[c, s]))
            if (x_of(names["size", s]) > label_x + 30)
                text(label_x = x_of(names["size", s]), 350, "middle", "black", size_name(names["size", s]))
        }
        printf "<polyline points='%s' fill='none' stroke='%s' stroke-width='2'/>\n", points, colour > plot
        if (points ~ /^[^ ]+ $/)
            printf "<path d='M%sh0' stroke='%s' stroke-width='8' stroke-linecap='round'/>\n", points, colour > plot
        text(575, 32 + 17 * c, "start", colour, names["collective", c])
    }
    print "</svg>" > plot
}

# Why a stack is incomplete, or "".
function flaw(stack, cell, all, lacking) {
    for (cell in measured) {
        all++
        lacking += !((stack, cell) in covered)
    }
    if (index("," failed ",", "," stack ","))
        return sprintf("it failed, with %d of %d cells measured", all - lacking, all)
    return lacking ? sprintf("it lacks %d of %d cells", lacking, all) : ""
}

BEGIN {
    for (s = 1; s <= split(stacks, listed, ","); s++)
        note("stack", listed[s])
}

NR > 1 {
    note("stack", $2)
    note("collective", $3)
    note("size", $4)
    times[$1, $2, $3, $4] = $5 + 0
    measured[$3, $4]
    covered[$2, $3, $4]
    rounds = $1 + 0 > rounds ? $1 + 0 : rounds
    least = lesser(least, $4 + 0)
    most = $4 + 0 > most ? $4 + 0 : most
}

END {
    printf "%-20s %10s", "microseconds", "bytes"
    for (s = 1; s <= count["stack"]; s++)
        printf " %12s", names["stack", s] (flaw(names["stack", s]) ? "*" : "")
    printf " %7s %8s\n", "ratio", "of best"
    for (c = 1; c <= count["collective"]; c++) {
        for (s = 1; s <= count["size"]; s++) {
            if (!((names["collective", c], names["size", s]) in measured))
                continue
            printf "%-20s %10d", names["collective", c], names["size", s]
            if (!(ratio = compare(names["collective", c] SUBSEP names["size", s])))
                continue
            ratios[c, s] = ratio
            logs += log(ratio)
            worst = !cells++ || ratio < worst ? ratio : worst
            highest = ratio > highest ? ratio : highest
        }
    }
    for (s = 1; s <= count["stack"]; s++) {
        if (flaw(names["stack", s]))
            printf "* %s is incomplete: %s\n", names["stack", s], flaw(names["stack", s])
    }
    if (flaw(subject))
        exit 1
    if (!cells) {
        print "There is nothing to compare: " subject " or all of its peers failed." > "/dev/stderr"
        exit 1
    }
    printf "Geometric mean %.2f, least %.2f, most %.2f, in %d cells\n", exp(logs / cells), worst, highest, cells
    draw()
}
