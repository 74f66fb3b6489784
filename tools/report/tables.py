"""The rows that the text and the page both show."""

from __future__ import annotations

from dataclasses import dataclass

from analysis import Cost, Job, Kind


def printable(text: str) -> str:
    """A name must not steer the terminal, nor turn the line around."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def format_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} TiB"


def format_time(seconds: float) -> str:
    for unit, length in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= length * 0.9995:
            return f"{seconds / length:.{0 if seconds >= 99.95 * length else 1}f} {unit}"
    return f"{seconds * 1e6:.0f} us"


def format_rate(rate: float) -> str:
    if rate < 1e6:
        return "<0.001" if rate > 0 else "-"
    return f"{rate * 1e-9:.{3 if rate < 1e9 else 1}f}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class CallRow:
    """Times are the mean of the ranks that made such calls."""

    name: str
    communicator: str
    size: float
    calls: int
    seconds: float
    wait: float
    rate: float  # bytes per second, without the waits
    model_rate: float
    schedule: str
    path: str

    HEADINGS = ("call", "communicator", "payload", "calls", "time", "waiting", "GB/s", "model")

    def cells(self) -> list[str]:
        return [
            self.name,
            self.communicator,
            format_size(self.size),
            str(self.calls),
            format_time(self.seconds),
            f"{self.wait / self.seconds:.0%}" if self.seconds > 0 else "-",
            format_rate(self.rate),
            format_rate(self.model_rate),
            self.schedule,
            self.path,
        ]


@dataclass(frozen=True)
class RankRow:
    rank: int
    host: str
    seconds: float
    calls: int
    where: str

    def cells(self) -> list[str]:
        return [
            f"rank {self.rank}",
            self.host,
            format_time(self.seconds),
            str(self.calls),
            self.where,
        ]


@dataclass(frozen=True)
class Table:
    title: str
    remark: str
    headings: tuple[str, ...]
    numbers: range  # the columns that hold them
    rows: list[list[str]]


@dataclass(frozen=True)
class Summary:
    headline: str
    calls: list[CallRow]
    ranks: list[RankRow]

    def call_table(self) -> Table:
        return Table(
            "The calls that cost most",
            "Times are per rank. GB/s is the payload over the time without waiting, beside the "
            "cost model's figure.",
            (*CallRow.HEADINGS, "schedule", "path"),
            range(2, 8),
            [row.cells() for row in self.calls],
        )

    def rank_table(self) -> Table:
        return Table(
            "The ranks for which the others waited",
            "The time is the longest wait for that rank in each call, added up."
            if self.ranks
            else "There are none.",
            ("late rank", "host", "time", "calls", "mostly in"),
            range(2, 4),
            [row.cells() for row in self.ranks],
        )


def call_row(kind: Kind, cost: Cost) -> CallRow:
    ranks = len(cost.calls)
    transfer = cost.seconds - cost.wait
    return CallRow(
        printable(kind.name),
        printable(kind.communicator),
        cost.size / max(sum(cost.calls.values()), 1),
        max(cost.calls.values()),
        cost.seconds / ranks,
        min(cost.wait, cost.seconds) / ranks,
        cost.size / transfer if transfer > 0 else 0,
        cost.size / cost.model if cost.model > 0 else 0,
        printable(kind.schedule),
        printable("+".join(sorted(cost.paths - {""}))) or "-",
    )


def summarise(job: Job, most_rows: int) -> Summary:
    calls = [call_row(kind, cost) for kind, cost in job.costs.items()]
    calls.sort(key=lambda row: -row.seconds)
    ranks = []
    for rank, delay in sorted(job.delays.items(), key=lambda item: -item[1].seconds):
        kind = max(delay.by_kind, key=lambda kind: delay.by_kind[kind])
        where = printable(f"{kind.name} on {kind.communicator}")
        ranks.append(
            RankRow(rank, printable(job.hosts.get(rank, "?")), delay.seconds, delay.calls, where)
        )
    # Every job has some jitter, which would only hide the ranks that matter.
    ranks = [row for row in ranks if row.seconds >= ranks[0].seconds / 20]
    seconds = sum(cost.seconds for cost in job.costs.values()) / len(job.hosts)
    wait = sum(cost.wait for cost in job.costs.values()) / len(job.hosts)
    headline = (
        f"{counted(job.ranks, 'rank')} on {counted(len(set(job.hosts.values())), 'host')}. "
        f"A rank spent {format_time(seconds)} in collectives, "
        f"and {format_time(wait)} of that waiting for others."
    )
    return Summary(headline, calls[:most_rows], ranks[:most_rows])


def table_as_text(table: Table) -> str:
    rows = [list(table.headings), *table.rows] if table.rows else []
    widths = [max(map(len, column)) for column in zip(*rows)]  # noqa: B905 (for Python 3.9)
    lines = [
        "  ".join(
            cell.rjust(widths[i]) if i in table.numbers else cell.ljust(widths[i])
            for i, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]
    return "\n".join([table.title, table.remark, *(["", *lines] if lines else [])])


def as_text(summary: Summary) -> str:
    tables = map(table_as_text, (summary.call_table(), summary.rank_table()))
    return "\n\n".join([summary.headline, *tables])
