"""Finds the ranks that kept the others waiting.

The hosts' clocks may differ, so it never compares two ranks' instants, only their durations.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from struct import Struct
from typing import NamedTuple

from costs import Cost, Kind
from traces import Call

LEAST_WAIT = 50e-6  # as in the component; anything shorter is latency
MOST_AWAITED = 8  # likewise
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

# A large job has ten million parts, so each is packed: its rank, its two times, and how many
# awaited ranks follow.
PART = Struct("=IffB")
AWAITED = [Struct(f"={count}I") for count in range(MOST_AWAITED + 1)]


class Part(NamedTuple):
    """One rank's, in one call."""

    seconds: float
    wait: float
    awaited: tuple[int, ...]


def unpack(packed: bytearray) -> dict[int, Part]:
    parts, offset = {}, 0
    while offset < len(packed):
        rank, seconds, wait, count = PART.unpack_from(packed, offset)
        parts[rank] = Part(seconds, wait, AWAITED[count].unpack_from(packed, offset + PART.size))
        offset += PART.size + AWAITED[count].size
    return parts


@dataclass
class Delay:
    """What one rank's lateness has cost: the longest wait for it in each call."""

    seconds: float = 0
    calls: int = 0
    by_kind: defaultdict[Kind, float] = field(default_factory=lambda: defaultdict(float))


@dataclass(slots=True)
class Series:
    """A communicator's blocking calls, in order."""

    ranks: int
    ranks_read: int = 0
    position: int = 0  # of the next call of the rank that is being read
    kinds: list[Kind] = field(default_factory=list)
    roots: list[int | None] = field(default_factory=list)
    parts: list[bytearray] = field(default_factory=list)


def holders_up(parts: dict[int, Part], rank: int) -> set[int]:
    """Follows the waits from a rank on, to those ranks that were not kept waiting themselves."""
    seen, frontier, ends = {rank}, [rank], set()
    while frontier:
        for other in parts[frontier.pop()].awaited:
            if other in seen:
                continue
            seen.add(other)
            if other in parts and parts[other].wait > parts[rank].wait / 2:
                frontier.append(other)
            else:
                ends.add(other)
    return ends


class Lateness:
    """Takes the calls rank by rank, and judges a communicator's once it has those of all."""

    def __init__(self, costs: dict[Kind, Cost]) -> None:
        self.delays: defaultdict[int, Delay] = defaultdict(Delay)
        self._costs = costs
        self._series: dict[tuple[str, bool], Series] = {}
        self._of_this_rank: list[tuple[str, bool]] = []

    def add(self, rank: int, kind: Kind, call: Call) -> None:
        if not kind.is_blocking or call.identity == "0":
            # Such a call's time is the program's as well, or it cannot be found on other ranks.
            if call.awaited:
                self._blame(call.awaited[0], kind, call.wait / max(call.ranks - 1, 1))
            return
        # Neighbourhood calls are counted apart, since a rank without neighbours may skip them.
        key = (call.identity, call.number > 0)
        series = self._series.get(key)
        if series is None:
            series = self._series[key] = Series(call.ranks)
        if series.position == 0:
            self._of_this_rank.append(key)
        if series.position == len(series.kinds):
            series.kinds.append(kind)
            series.roots.append(call.root)
            series.parts.append(bytearray())
        awaited = call.awaited[:MOST_AWAITED]
        packed = PART.pack(rank, call.seconds, call.wait, len(awaited))
        series.parts[series.position] += packed + AWAITED[len(awaited)].pack(*awaited)
        series.position += 1

    def end_rank(self) -> None:
        for key in self._of_this_rank:
            series = self._series[key]
            series.position = 0
            series.ranks_read += 1
            if series.ranks_read == series.ranks:
                self._judge(self._series.pop(key))
        self._of_this_rank.clear()

    def end_job(self) -> None:
        while self._series:
            self._judge(self._series.popitem()[1])

    def _blame(self, rank: int, kind: Kind, seconds: float) -> None:
        if seconds >= LEAST_WAIT:
            delay = self.delays[rank]
            delay.seconds += seconds
            delay.calls += 1
            delay.by_kind[kind] += seconds

    def _judge(self, series: Series) -> None:
        for kind, root, packed in zip(series.kinds, series.roots, series.parts, strict=True):
            parts = unpack(packed)
            if not kind.is_open_mpis:
                self._judge_waits(kind, parts)
            elif len(parts) == series.ranks > 1:
                self._judge_durations(kind, root, {rank: parts[rank].seconds for rank in parts})

    def _judge_waits(self, kind: Kind, parts: dict[int, Part]) -> None:
        """A long transfer is a silence too. But then the peer's call takes just as long."""

        def seconds_of(rank: int) -> float:
            return parts[rank].seconds if rank in parts else 0

        waiter = max(parts, key=lambda rank: parts[rank].wait)
        suspects = holders_up(parts, waiter)
        if suspects:
            late = min(sorted(suspects), key=seconds_of)
            self._blame(late, kind, min(parts[waiter].wait, seconds_of(waiter) - seconds_of(late)))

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
        cost = self._costs[kind]
        cost.wait += sum(wait for wait in waits if wait >= LEAST_WAIT)
        cost.unjudged -= sum(seconds.values())
        self._blame(late, kind, max(waits))
