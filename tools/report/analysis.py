"""Adds up a job's calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import TypeVar

from costs import Cost, Kind, kind_of
from lateness import Lateness
from traces import Call, Ending, Trace, Warn, records_of

Key = TypeVar("Key", bound=Hashable)


class Job:
    def __init__(self, traces: list[Trace], warn: Warn) -> None:
        self.hosts = {trace.rank: trace.host for trace in traces}
        self.ranks = traces[0].ranks
        self.began = traces[0].began
        self.costs: dict[Kind, Cost] = {}
        self.calls_left_out = 0
        self._kinds: dict[Kind, Kind] = {}  # so that all calls of a kind share one object
        self._lateness = Lateness(self.costs)
        walls = []
        for trace in traces:
            for record in records_of(trace, warn):
                if isinstance(record, Ending):
                    walls.append(record.wall_seconds)
                else:
                    self._add(trace.rank, record)
            self._lateness.end_rank()
        self._lateness.end_job()
        self.delays = self._lateness.delays
        # A rank's mean. A file that has no ending has lost calls too, so a share would be wrong.
        self.wall_seconds = sum(walls) / len(walls) if len(walls) == len(traces) else None
        if len(traces) < self.ranks:
            absent = next(rank for rank in range(self.ranks) if rank not in self.hosts)
            warn(
                f"{self.ranks - len(traces)} of {self.ranks} ranks have no trace, such as {absent}"
            )

    def _add(self, rank: int, call: Call) -> None:
        kind = kind_of(call)
        kind = self._kinds.setdefault(kind, kind)
        cost = self.costs.get(kind)
        if cost is None:
            cost = self.costs[kind] = Cost()
        cost.ranks.add(rank)
        cost.calls += call.left_out or 1
        cost.size += call.size
        cost.seconds += call.seconds
        cost.wait += call.wait
        cost.model += call.model
        if (kind.is_open_mpis and call.ranks != 1) or kind.schedule == "unknown":
            cost.unjudged += call.seconds
        self.calls_left_out += call.left_out
        self._lateness.add(rank, kind, call)

    def costs_by(self, key: Callable[[Kind], Key | None]) -> dict[Key, Cost]:
        """The costliest first. Kinds whose key is None are left out."""
        sums: defaultdict[Key, Cost] = defaultdict(Cost)
        for kind, cost in self.costs.items():
            if (its_key := key(kind)) is not None:
                sums[its_key].add(cost)
        return dict(sorted(sums.items(), key=lambda item: -item[1].seconds))

    def total(self, counts: Callable[[Kind], bool] = lambda _: True) -> Cost:
        return self.costs_by(lambda kind: counts(kind) or None).get(True, Cost())

    def per_rank(self, amount: float) -> float:
        return amount / len(self.hosts)

    def share_of_wall(self, cost: Cost) -> float | None:
        return self.per_rank(cost.seconds) / self.wall_seconds if self.wall_seconds else None
