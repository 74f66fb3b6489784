"""The sections of one job's report."""

from __future__ import annotations

from datetime import datetime, timezone

from advice import advice
from analysis import Job
from costs import Cost, Kind
from document import Bar, Plot, Section
from formats import counted, format_rate, format_share, format_size, format_time

TIME_KEYS = ("transfer", "waiting for peers", "either: unknown")


def describe_job(job: Job) -> str:
    text = f"{counted(job.ranks, 'rank')} on {counted(len(set(job.hosts.values())), 'host')}"
    if job.began > 0:
        text += f", from {datetime.fromtimestamp(job.began, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"
    if job.wall_seconds is None:
        return f"{text}. The wall time is unknown."
    return f"{text}. The wall time was {format_time(job.wall_seconds)}."


def describe_waiting(job: Job, cost: Cost) -> str:
    wait = format_time(job.per_rank(cost.wait))
    if cost.wait_is_known:
        return f"Of that, {wait} was waiting for others."
    if cost.wait == 0:
        return "How much of that was waiting for others is unknown."
    unjudged = format_time(job.per_rank(cost.unjudged))
    return f"Of that, at least {wait} was waiting for others, and for {unjudged} it is unknown."


def overview(job: Job) -> Section:
    sentences = [describe_job(job)]
    for is_blocking, text in (
        (True, "A rank spent {} in blocking collectives{}."),
        (False, "A rank's nonblocking and persistent collectives were in flight for {}{}."),
    ):
        cost = job.costs_by(lambda kind: kind.is_blocking).get(is_blocking)
        if cost is not None:
            share = job.share_of_wall(cost)
            of_wall = "" if share is None else f", {format_share(share)} of the wall time"
            time = format_time(job.per_rank(cost.seconds))
            sentences.append(f"{text.format(time, of_wall)} {describe_waiting(job, cost)}")
    if not all(kind.is_blocking for kind in job.costs):
        sentences.append("Calls in flight may overlap with each other and with computing.")
    if not job.costs:
        sentences.append("The traces have no calls.")
    if job.calls_left_out > 0:
        sentences.append(
            f"The files had no room for {counted(job.calls_left_out, 'call')} of all ranks. Those "
            "count in the sums, but who was late in them is unknown. "
            "coll_gpuring_trace_bytes sets the limit."
        )
    return Section("", sentences)


def waiting_share(cost: Cost) -> str:
    if cost.seconds == 0:
        return "-"
    share = f"{min(cost.wait / cost.seconds, 1):.0%}"
    if cost.wait_is_known:
        return share
    return f">={share}" if cost.wait > 0 else "unknown"


def time_bar(label: str, cost: Cost, ranks: int) -> Bar:
    wait = min(cost.wait, cost.seconds)
    unjudged = min(max(cost.unjudged, 0), cost.seconds - wait)
    values = (cost.seconds - wait - unjudged, wait, unjudged)
    return Bar(label, tuple(value / ranks for value in values), format_time(cost.seconds / ranks))


def volume(job: Job, cost: Cost) -> list[str]:
    return [
        f"{job.per_rank(cost.calls):.{0 if cost.calls >= len(job.hosts) else 2}f}",
        format_size(job.per_rank(cost.size)),
        format_time(job.per_rank(cost.seconds)),
    ]


def routes(job: Job) -> Section:
    costs = job.costs_by(lambda kind: (kind.route, kind.path or "-", kind.memory or "-"))
    seconds = job.total().seconds
    rows = [
        [*key, *volume(job, cost), format_share(cost.seconds / (seconds or 1)), waiting_share(cost)]
        for key, cost in costs.items()
    ]
    bars = [
        time_bar(", ".join(word for word in key if word != "-"), cost, len(job.hosts))
        for key, cost in costs.items()
    ]
    return Section(
        "Routes, paths and memory",
        ["The figures are per rank. The share is of the time in all collectives."],
        ("route", "path", "memory", "calls", "bytes", "time", "share", "waiting"),
        range(3, 8),
        rows,
        [Plot("Time", TIME_KEYS, bars)],
    )


def why_through_host(kind: Kind) -> str | None:
    paths = kind.path.split("+")
    if kind.why_slow:
        return kind.why_slow
    if "device" not in kind.memory:
        return None
    if "bounced" in paths or (kind.route == "schedule" and "relayed" in paths):
        return "unknown"  # format 1 gives no reasons
    if kind.is_open_mpis:
        return f"the call went to Open MPI, as {kind.schedule}"
    if "staged" in paths:
        return "the call or its blocks are short"
    return "a peer's buffers are on the host" if "shared" in paths else None


def detours(job: Job) -> Section:
    costs = job.costs_by(why_through_host)
    return Section(
        "Why data bounced, or took another slow path",
        ["The figures are per rank." if costs else "None did."],
        ("calls", "bytes", "time", "since"),
        range(3),
        [[*volume(job, cost), reason] for reason, cost in costs.items()],
    )


def calls(job: Job, most_rows: int) -> Section:
    """A row's figures are the mean of the ranks that made such calls."""

    def row_of(kind: Kind) -> Kind:
        return kind._replace(path="", memory="", why_slow="")

    paths: dict[Kind, set[str]] = {}
    for kind in job.costs:
        paths.setdefault(row_of(kind), set()).update(filter(None, kind.path.split("+")))
    costs = sorted(
        job.costs_by(row_of).items(), key=lambda item: -item[1].seconds / len(item[1].ranks)
    )
    rows, times, rates = [], [], []
    for kind, cost in costs[:most_rows]:
        ranks, transfer = len(cost.ranks), cost.seconds - cost.wait
        rate = cost.size / transfer if transfer > 0 and cost.wait_is_known else 0
        model_rate = cost.size / cost.model if cost.model > 0 else 0
        payload = format_size(cost.size / cost.calls)
        rows.append(
            [
                kind.name,
                kind.communicator,
                payload,
                str(round(cost.calls / ranks)),
                format_time(cost.seconds / ranks),
                waiting_share(cost),
                format_rate(rate),
                format_rate(model_rate),
                kind.schedule,
                "+".join(sorted(paths[kind])) or "-",
            ]
        )
        label = f"{kind.name}, {payload}, on {kind.communicator}"
        times.append(time_bar(label, cost, ranks))
        if model_rate > 0:
            figure = f"{format_rate(rate)} of {format_rate(model_rate)}"
            rates.append(Bar(label, (rate, model_rate), figure))
    headings = ("call", "communicator", "payload", "calls", "time", "waiting", "GB/s", "model")
    return Section(
        "The calls that cost most",
        [
            "Times are per rank. GB/s is the payload over the time without waiting, beside the "
            "cost model's figure for GPUs."
        ],
        (*headings, "schedule", "path"),
        range(2, 8),
        rows,
        [
            Plot("Time", TIME_KEYS, times),
            Plot("Bandwidth in GB/s", ("measured", "model"), rates, is_stacked=False),
        ],
    )


def late_ranks(job: Job, most_rows: int) -> Section:
    delays = sorted(job.delays.items(), key=lambda item: -item[1].seconds)[:most_rows]
    rows, bars = [], []
    for rank, delay in delays:
        # Every job has some jitter, which would only hide the ranks that matter.
        if delay.seconds < delays[0][1].seconds / 20:
            break
        kind = max(delay.by_kind, key=delay.by_kind.__getitem__)
        host, time = job.hosts.get(rank, "?"), format_time(delay.seconds)
        where = f"{kind.name} on {kind.communicator}"
        rows.append([f"rank {rank}", host, time, str(delay.calls), where])
        bars.append(Bar(f"rank {rank} on {host}", (0, delay.seconds), time))
    total = job.total()
    sentences = ["The time is the longest wait for that rank in each call, added up."] * bool(rows)
    if not total.wait_is_known:
        unjudged = format_time(job.per_rank(total.unjudged))
        sentences.append(f"In calls of {unjudged} per rank, which Open MPI ran, they are unknown.")
    if job.calls_left_out > 0:
        sentences.append("In the calls that the files had no room for, they are unknown.")
    return Section(
        "The ranks for which the others waited",
        sentences or ["There are none."],
        ("late rank", "host", "time", "calls", "mostly in"),
        range(2, 4),
        rows,
        [Plot("Time lost to each late rank", (), bars)],
    )


def summarise(job: Job, most_rows: int) -> list[Section]:
    if not job.costs:
        return [overview(job)]
    return [
        overview(job),
        advice(job),
        routes(job),
        detours(job),
        calls(job, most_rows),
        late_ranks(job, most_rows),
    ]
