"""Adds up a job's calls, and finds the ranks that kept the others waiting.

The hosts' clocks may differ, so it never compares two ranks' instants, only their durations.
"""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from traces import Call, Trace, calls_of

LEAST_WAIT = 50e-6  # as in the component; anything shorter is latency
# No rank leaves one of these before the last has come, so the last one's call is the shortest.
AMONG_ALL = {
    "allgather",
    "allgatherv",
    "allreduce",
    "alltoall",
    "barrier",
    "reduce_scatter",
    "reduce_scatter_block",
}
FROM_ROOT = {"bcast", "scatter"}


class Kind(NamedTuple):
    """What the calls of one row have in common."""

    name: str
    communicator: str
    schedule: str
    size_bits: int


@dataclass
class Cost:
    """Sums over the calls of all ranks."""

    calls: Counter[int] = field(default_factory=Counter)  # by rank
    paths: set[str] = field(default_factory=set)
    size: int = 0
    seconds: float = 0
    wait: float = 0
    model: float = 0


@dataclass
class Delay:
    """What one rank's lateness has cost: the longest wait for it in each call."""

    seconds: float = 0
    calls: int = 0
    by_kind: defaultdict[Kind, float] = field(default_factory=lambda: defaultdict(float))


@dataclass
class Series:
    """A communicator's calls in order, at a few bytes for each call and rank."""

    ranks: int
    kinds: list[tuple[Kind, int | None]] = field(default_factory=list)  # with the root
    seconds: dict[int, array[float]] = field(default_factory=dict)  # by rank
    waits: dict[int, dict[int, Call]] = field(default_factory=dict)  # by call and rank

    def seconds_of(self, index: int) -> dict[int, float]:
        return {rank: times[index] for rank, times in self.seconds.items() if index < len(times)}


def is_blocking(name: str) -> bool:
    return not name.startswith("i") and not name.endswith("_init")


def holders_up(waits: dict[int, Call], rank: int) -> set[int]:
    """Follows the waits from a rank on, to those ranks that were not kept waiting themselves."""
    seen, frontier, ends = {rank}, [rank], set()
    while frontier:
        for other in set(waits[frontier.pop()].awaited) - seen:
            seen.add(other)
            if other in waits and waits[other].wait > waits[rank].wait / 2:
                frontier.append(other)
            else:
                ends.add(other)
    return ends


class Job:
    def __init__(self, traces: list[Trace], warn: Callable[[str], None]) -> None:
        self.hosts = {trace.rank: trace.host for trace in traces}
        self.ranks = traces[0].ranks
        self.costs: defaultdict[Kind, Cost] = defaultdict(Cost)
        self.delays: defaultdict[int, Delay] = defaultdict(Delay)
        self._series: dict[tuple[str, bool], Series] = {}
        self._kinds: dict[tuple[Kind, int | None], tuple[Kind, int | None]] = {}
        for trace in traces:
            for call in calls_of(trace, warn):
                self._add(trace.rank, call)
        if len(traces) < self.ranks:
            absent = next(rank for rank in range(self.ranks) if rank not in self.hosts)
            warn(
                f"{self.ranks - len(traces)} of {self.ranks} ranks have no trace, such as {absent}"
            )
        for series in self._series.values():
            for index in range(len(series.kinds)):
                self._judge(series, index)

    def _add(self, rank: int, call: Call) -> None:
        kind = Kind(call.name, call.communicator, call.schedule, (call.size - 1).bit_length())
        cost = self.costs[kind]
        cost.calls[rank] += 1
        cost.paths.update(call.path.split("+"))
        cost.size += call.size
        cost.seconds += call.seconds
        cost.wait += call.wait
        cost.model += call.model
        if not is_blocking(call.name) or call.identity == "0":
            # Such a call's time is the program's as well, or it cannot be found on other ranks.
            if call.awaited:
                self._blame(call.awaited[0], kind, call.wait / max(call.ranks - 1, 1))
            return
        # Neighbourhood calls are counted apart, since a rank without neighbours may skip them.
        series = self._series.setdefault((call.identity, call.number > 0), Series(call.ranks))
        times = series.seconds.setdefault(rank, array("d"))
        if call.wait > 0:
            series.waits.setdefault(len(times), {})[rank] = call
        if len(times) == len(series.kinds):
            series.kinds.append(self._kinds.setdefault((kind, call.root), (kind, call.root)))
        times.append(call.seconds)

    def _blame(self, rank: int, kind: Kind, seconds: float) -> None:
        if seconds >= LEAST_WAIT:
            delay = self.delays[rank]
            delay.seconds += seconds
            delay.calls += 1
            delay.by_kind[kind] += seconds

    def _judge(self, series: Series, index: int) -> None:
        kind, root = series.kinds[index]
        if index in series.waits:
            self._judge_waits(kind, series.waits[index], series.seconds_of(index))
        elif kind.schedule.startswith("underlying:") and len(series.seconds) == series.ranks:
            seconds = series.seconds_of(index)
            if len(seconds) == series.ranks > 1:
                self._judge_durations(kind, root, seconds)

    def _judge_waits(self, kind: Kind, waits: dict[int, Call], seconds: dict[int, float]) -> None:
        """A long transfer is a silence too. But then the peer's call takes just as long."""
        waiter = max(waits, key=lambda rank: waits[rank].wait)
        suspects = holders_up(waits, waiter)
        if suspects:
            late = min(sorted(suspects), key=lambda rank: seconds.get(rank, 0))
            self._blame(late, kind, min(waits[waiter].wait, seconds[waiter] - seconds.get(late, 0)))

    def _judge_durations(self, kind: Kind, root: int | None, seconds: dict[int, float]) -> None:
        """Open MPI's own algorithms do not say when they wait."""
        if kind.name in AMONG_ALL:
            late = min(seconds, key=lambda rank: seconds[rank])
            waits = [time - seconds[late] for time in seconds.values()]
        elif kind.name in FROM_ROOT and root is not None and root in seconds:
            late = root
            others = [time for rank, time in seconds.items() if rank != root]
            waits = [min(others) - seconds[root]] * len(others)
        else:
            return
        self.costs[kind].wait += sum(wait for wait in waits if wait >= LEAST_WAIT)
        self._blame(late, kind, max(waits))
