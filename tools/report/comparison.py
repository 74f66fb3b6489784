"""What got faster and slower between two runs of a program."""

from __future__ import annotations

from analysis import Job
from costs import Cost, Kind
from document import Bar, Plot, Section
from formats import format_size, format_time

LEAST_CHANGE = 1.05


def describe_change(before: float, now: float) -> str:
    if before <= 0 or now <= 0:
        return "unknown"
    if max(before, now) < LEAST_CHANGE * min(before, now):
        return "the same"
    return f"{before / now:.2f}x faster" if now < before else f"{now / before:.2f}x slower"


def totals(earlier: Job, job: Job) -> list[str]:
    figures = {"Wall time": (earlier.wall_seconds, job.wall_seconds)}
    for is_blocking, name in ((True, "In blocking collectives"), (False, "In flight")):
        before, now = (
            run.per_rank(
                run.costs_by(lambda kind: kind.is_blocking).get(is_blocking, Cost()).seconds
            )
            for run in (earlier, job)
        )
        if before > 0 or now > 0:
            figures[name] = (before, now)
    sentences = []
    for name, times in figures.items():
        texts = ["unknown" if time is None else format_time(time) for time in times]
        change = describe_change(times[0] or 0, times[1] or 0)
        suffix = "" if change == "unknown" else f": {change}"
        sentences.append(f"{name}, {texts[0]} before and {texts[1]} now{suffix}.")
    if earlier.ranks != job.ranks:
        sentences.append(f"The runs differ in size: {earlier.ranks} ranks, and now {job.ranks}.")
    return sentences


def row_of(kind: Kind) -> tuple[str, int]:
    """Without the communicator, whose name may change from run to run."""
    return kind.name, kind.size_bits


def compare(earlier: Job, job: Job, most_rows: int) -> Section:
    runs = (earlier, job)
    costs = [run.costs_by(row_of) for run in runs]
    changes = []
    for key in sorted(costs[0].keys() | costs[1].keys()):
        before, now = pair = [of_run.get(key, Cost()) for of_run in costs]
        times = (earlier.per_rank(before.seconds), job.per_rank(now.seconds))
        if before.calls > 0 and now.calls > 0:
            change = describe_change(before.seconds / before.calls, now.seconds / now.calls)
        else:
            change = "only now" if now.calls > 0 else "only before"
        payload = format_size((before.size + now.size) / (before.calls + now.calls))
        counts = [f"{run.per_rank(cost.calls):.0f}" for run, cost in zip(runs, pair, strict=True)]
        cells = [key[0], payload, *counts, *map(format_time, times), change]
        changes.append(
            (abs(times[1] - times[0]), cells, Bar(f"{key[0]}, {payload}", times[::-1], change))
        )
    changes = sorted(changes, key=lambda change: -change[0])[:most_rows]
    return Section(
        "Against the other run",
        [
            *totals(earlier, job),
            "The figures are per rank, and the largest differences come first.",
        ],
        ("call", "payload", "calls before", "now", "time before", "now", "each call is"),
        range(1, 6),
        [cells for _, cells, _ in changes],
        [Plot("Time", ("now", "before"), [bar for _, _, bar in changes], is_stacked=False)],
    )
