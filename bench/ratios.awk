# Reads rows of stack, collective, bytes and time. Takes each cell's best round, since a shared
# machine only ever slows a run. Prints the speed of `subject` as a ratio to the fastest other
# stack, and draws the ratios in `plot`.

function note(kind, name) {
    if (!((kind, name) in known))
        names[kind, known[kind, name] = ++count[kind]] = name
}

function size_name(bytes, unit) {
    for (unit = 0; bytes >= 1023.5; unit++)
        bytes /= 1024
    return sprintf("%.0f%s", bytes, substr(" KMG", unit + 1, 1))
}

function compare(collective, bytes, s, key, time, own, best) {
    printf "%-20s %10d", collective, bytes
    for (s = 1; s <= count["stack"]; s++) {
        key = names["stack", s] SUBSEP collective SUBSEP bytes
        time = key in times ? times[key] : 0
        printf " %12s", time ? sprintf("%.2f", time) : "-"
        if (names["stack", s] == subject)
            own = time
        else if (time && (!best || time < best))
            best = time
    }
    printf " %7s\n", own && best ? sprintf("%.2f", best / own) : "-"
    return own && best ? best / own : 0
}

function x_of(bytes) {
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
        text(575, 32 + 17 * c, "start", colour, names["collective", c])
    }
    print "</svg>" > plot
}

NR > 1 {
    note("stack", $1)
    note("collective", $2)
    note("size", $3)
    if (!(($1, $2, $3) in times) || $4 + 0 < times[$1, $2, $3])
        times[$1, $2, $3] = $4 + 0
    measured[$2, $3]
    least = !least || $3 + 0 < least ? $3 + 0 : least
    most = $3 + 0 > most ? $3 + 0 : most
}

END {
    printf "%-20s %10s", "microseconds", "bytes"
    for (s = 1; s <= count["stack"]; s++)
        printf " %12s", names["stack", s]
    printf " %7s\n", "ratio"
    for (c = 1; c <= count["collective"]; c++) {
        for (s = 1; s <= count["size"]; s++) {
            if (!((names["collective", c], names["size", s]) in measured))
                continue
            if (!(ratio = compare(names["collective", c], names["size", s])))
                continue
            ratios[c, s] = ratio
            logs += log(ratio)
            worst = !cells++ || ratio < worst ? ratio : worst
            highest = ratio > highest ? ratio : highest
        }
    }
    if (!cells) {
        print "There is nothing to compare: " subject " or all of its peers failed." > "/dev/stderr"
        exit 1
    }
    printf "Geometric mean %.2f, least %.2f, most %.2f, in %d cells\n", exp(logs / cells), worst, highest, cells
    draw()
}
