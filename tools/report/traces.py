"""Reads the files that coll_gpuring_trace writes, an event at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

FORMAT_VERSION = 1
CHUNK = 1 << 20  # characters; far more than any event has
BETWEEN_EVENTS = re.compile(r"[\s,]*")


class Unreadable(Exception):
    """Its text goes on a sentence that begins with the file's name."""


@dataclass(frozen=True)
class Trace:
    path: Path
    job: int
    rank: int
    ranks: int
    host: str


@dataclass
class Call:
    """One rank's part in a call. Times are in seconds."""

    name: str
    communicator: str
    identity: str  # of the communicator, alike on its ranks; "0" if it has none
    ranks: int
    number: int  # 0 if the call has none
    root: int | None
    size: int
    schedule: str
    path: str
    seconds: float
    model: float
    wait: float
    awaited: tuple[int, ...]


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


def read_header(path: Path) -> Trace:
    event = next(events_of(path), None)
    try:
        assert isinstance(event, dict)
        args = event["args"]
        if args["gpuring_trace"] > FORMAT_VERSION:
            raise Unreadable("is of a later release of gpuring")
        return Trace(
            path, int(args["job"]), int(event["pid"]), int(args["ranks"]), str(args["host"])
        )
    except (AssertionError, KeyError, TypeError, ValueError, OverflowError):
        raise Unreadable("is no trace of gpuring's") from None


def call_of(event: Any) -> Call:
    args = event["args"]
    return Call(
        str(event["name"]),
        str(args["communicator"]),
        str(args["id"]),
        int(args["ranks"]),
        int(args["call"]),
        int(args["root"]) if "root" in args else None,
        int(args["bytes"]),
        str(args["schedule"]),
        str(args["path"]),
        float(event["dur"]) * 1e-6,
        float(args.get("model_us", 0)) * 1e-6,
        float(args.get("wait_us", 0)) * 1e-6,
        tuple(map(int, args.get("awaited", ()))),
    )


def calls_of(trace: Trace, warn: Callable[[str], None]) -> Iterator[Call]:
    """Gives what is whole, also of a file that is not."""
    count = 0
    try:
        for event in events_of(trace.path):
            if event["ph"] == "X" and "args" in event:
                yield call_of(event)
                count += 1
    except Unreadable as error:
        warn(f"{trace.path} {error}; only its first {count} calls count")
    except (KeyError, TypeError, ValueError, OverflowError):
        warn(f"{trace.path} is damaged; only its first {count} calls count")


def find_jobs(directory: Path, warn: Callable[[str], None]) -> list[list[Trace]]:
    """The traces of each job that has written there, by rank."""
    jobs: dict[int, dict[int, Trace]] = {}
    for path in sorted(path for path in directory.iterdir() if path.suffix == ".json"):
        try:
            trace = read_header(path)
        except Unreadable as error:
            warn(f"{path} {error}; it is left out")
            continue
        first = jobs.setdefault(trace.job, {}).setdefault(trace.rank, trace)
        if first is not trace:
            warn(f"{path} is of the same rank as {first.path.name}; it is left out")
    return [[job[rank] for rank in sorted(job)] for job in jobs.values()]
