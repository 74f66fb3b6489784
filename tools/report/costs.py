"""The kinds of call that the report tells apart, and the sums that it keeps for each."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from traces import Call


class Kind(NamedTuple):
    name: str
    communicator: str
    size_bits: int  # of the least power of two that holds the payload
    schedule: str
    path: str
    memory: str
    why_slow: str

    @property
    def is_blocking(self) -> bool:
        return not self.name.startswith("i") and not self.name.endswith("_init")

    @property
    def is_open_mpis(self) -> bool:
        return self.schedule.startswith("underlying:")

    @property
    def route(self) -> str:
        is_own_route = self.schedule in ("short", "point_to_point", "kernel", "unknown")
        return self.schedule if is_own_route or self.is_open_mpis else "schedule"


def kind_of(call: Call) -> Kind:
    size_bits = max(call.size // (call.left_out or 1) - 1, 0).bit_length()
    return Kind(
        call.name,
        call.communicator,
        size_bits,
        call.schedule,
        call.path,
        call.memory,
        call.why_slow,
    )


@dataclass
class Cost:
    """Sums over the calls of all ranks. Times are in seconds."""

    ranks: set[int] = field(default_factory=set)
    calls: int = 0
    size: int = 0
    seconds: float = 0
    wait: float = 0
    unjudged: float = 0  # the time of those calls whose waiting is not known
    model: float = 0

    def add(self, other: Cost) -> None:
        self.ranks |= other.ranks
        self.calls += other.calls
        self.size += other.size
        self.seconds += other.seconds
        self.wait += other.wait
        self.unjudged += other.unjudged
        self.model += other.model

    @property
    def wait_is_known(self) -> bool:
        """For enough of the time that the rest would not change a percentage."""
        return self.unjudged <= self.seconds / 200
