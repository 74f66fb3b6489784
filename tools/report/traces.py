"""Reads the files that coll_gpuring_trace writes, an event at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

FORMAT_VERSION = 2
CHUNK = 1 << 20  # characters; far more than any event has
BETWEEN_EVENTS = re.compile(r"[\s,]*")

Warn = Callable[[str], None]


class Unreadable(Exception):
    """Its text goes on a sentence that begins with the file's name."""


@dataclass(frozen=True)
class Trace:
    path: Path
    job: int
    rank: int
    ranks: int
    host: str
    began: float  # seconds since 1970, or 0 in format 1


@dataclass
class Call:
    """One rank's part in a call, or the sum of several that the file had no room for.

    Times are in seconds.
    """

    name: str
    size: int
    schedule: str
    path: str
    memory: str
    why_slow: str
    seconds: float
    model: float
    wait: float
    left_out: int = 0  # how many calls it is the sum of. A sum has none of the rest
    communicator: str = "(left out)"
    identity: str = "0"  # of the communicator, alike on its ranks; "0" if it has none
    ranks: int = 0
    number: int = 0  # 0 if the call has none
    root: int | None = None
    awaited: tuple[int, ...] = ()


@dataclass
class Ending:
    wall_seconds: float  # from MPI_Init to MPI_Finalize


def events_in(file: TextIO) -> Iterator[Any]:
    text = file.read(CHUNK).lstrip()
    if not text.startswith("["):
        raise Unreadable("is no trace of gpuring's" if text else "is empty")
    decoder = json.JSONDecoder()
    position = 1
    while True:
        gap = BETWEEN_EVENTS.match(text, position)
        position = gap.end() if gap else position
        if text.startswith("]", position):
            return
        try:
            event, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            more = file.read(CHUNK)
            if len(text) - position > CHUNK or "\n]" in text[position:]:
                raise Unreadable("is damaged") from error
            if not more:
                raise Unreadable("is cut off, as when a job is killed or a disk is full") from None
            text, position = text[position:] + more, 0
        else:
            yield event


def events_of(path: Path) -> Iterator[Any]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            yield from events_in(file)
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from error


def seconds_of(microseconds: Any) -> float:
    seconds = float(microseconds) * 1e-6
    if not 0 <= seconds < 1e10:
        raise ValueError
    return seconds


def rank_of(number: Any) -> int:
    rank = int(number)
    if not 0 <= rank < 1 << 31:
        raise ValueError
    return rank


def read_header(path: Path) -> Trace:
    event = next(events_of(path), None)
    try:
        assert isinstance(event, dict)
        args = event["args"]
        if args["gpuring_trace"] > FORMAT_VERSION:
            raise Unreadable("is of a later release of gpuring")
        return Trace(
            path,
            int(args["job"]),
            rank_of(event["pid"]),
            int(args["ranks"]),
            str(args["host"]),
            seconds_of(args.get("began_us", 0)),
        )
    except (AssertionError, KeyError, TypeError, ValueError, OverflowError):
        raise Unreadable("is no trace of gpuring's") from None


def outcome_of(name: Any, microseconds: Any, args: Any) -> Call:
    memory = str(args["memory"])
    return Call(
        str(name),
        int(args["bytes"]),
        str(args["schedule"]),
        str(args["path"]),
        memory,
        str(args.get("why_slow", "")),
        seconds_of(microseconds),
        # Format 1 gives host calls the time of the model too, which is of GPUs.
        seconds_of(args["model_us"]) if "model_us" in args and "device" in memory else 0,
        seconds_of(args["wait_us"]) if "wait_us" in args else 0,
    )


def call_of(event: Any) -> Call:
    args = event["args"]
    call = outcome_of(event["name"], event["dur"], args)
    call.communicator = str(args["communicator"])
    call.identity = str(args["id"])
    call.ranks = int(args["ranks"])
    call.number = int(args["call"])
    if "root" in args:
        call.root = int(args["root"])
    if "awaited" in args:
        call.awaited = tuple(map(rank_of, args["awaited"]))
    return call


def sum_of(args: Any) -> Call:
    call = outcome_of(args["function"], args["us"], args)
    call.left_out = max(int(args["calls"]), 1)
    return call


def records_of(trace: Trace, warn: Warn) -> Iterator[Call | Ending]:
    """Gives what is whole, also of a file that is not."""
    count = 0
    try:
        for event in events_of(trace.path):
            if event["ph"] == "X" and "args" in event:
                yield call_of(event)
                count += 1
            elif event["name"] == "left_out":
                yield sum_of(event["args"])
            elif event["name"] == "end":
                yield Ending(seconds_of(event["args"]["wall_us"]))
    except Unreadable as error:
        warn(f"{trace.path} {error}; only its first {count} calls count")
    except (KeyError, TypeError, ValueError, OverflowError):
        warn(f"{trace.path} is damaged; only its first {count} calls count")


def split_runs(by_rank: dict[int, list[Trace]], warn: Warn) -> list[list[Trace]]:
    """Tells apart the runs of one job id: its MPI sessions, or reruns in identical containers.

    Each rank's files are put in the order of its own clock, since the hosts' may differ.
    """
    runs: list[list[Trace]] = [[] for _ in range(max(map(len, by_rank.values())))]
    for _, traces in sorted(by_rank.items()):
        if len(traces) < len(runs):
            for trace in traces:
                warn(f"{trace.path} may be of any of {len(runs)} runs of one job; it is left out")
            continue
        for run, trace in zip(runs, sorted(traces, key=lambda trace: trace.began), strict=True):
            run.append(trace)
    return runs


def find_jobs(directory: Path, warn: Warn) -> list[list[Trace]]:
    """The traces of each job that has written there, by rank. The latest job comes last."""
    jobs: dict[tuple[int, int], dict[int, list[Trace]]] = {}
    for path in sorted(path for path in directory.iterdir() if path.suffix == ".json"):
        try:
            trace = read_header(path)
        except Unreadable as error:
            warn(f"{path} {error}; it is left out")
            continue
        earlier = jobs.setdefault((trace.job, trace.ranks), {}).setdefault(trace.rank, [])
        twin = next((other for other in earlier if other.began == trace.began), None)
        if twin is None:
            earlier.append(trace)
        else:
            warn(f"{path} is of the same rank as {twin.path.name}; it is left out")
    runs = [run for by_rank in jobs.values() for run in split_runs(by_rank, warn)]
    return sorted(runs, key=lambda run: run[0].began)
