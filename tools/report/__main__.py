"""gpuring-report: where the time of a traced job went."""

from __future__ import annotations

import argparse
import io
import signal
import sys
from pathlib import Path
from typing import NoReturn

from analysis import Job
from comparison import compare
from document import Section, as_text
from formats import printable
from page import as_html
from tables import summarise
from traces import Trace, Warn, find_jobs

USAGE = """\
Usage: gpuring-report DIRECTORY [OPTION...]

Reads the traces that a job wrote under --mca coll_gpuring_trace DIRECTORY. It
prints the share of the wall time in collectives, what to change first, the time
by route, path and memory, why data bounced, the calls that cost most, and the
ranks for which the others waited.

  --against DIRECTORY   also show what got faster and slower than in that run,
                        such as one with --mca coll_gpuring_route none
  --top COUNT           rows in the tables of calls and ranks (default: 10)
  --html FILE           also write one page with plots
  --help, --version

Example: gpuring-report trace --against stock --html report.html
"""


def stop(message: str, status: int = 1) -> NoReturn:
    print(f"gpuring-report: {printable(message)}", file=sys.stderr)
    sys.exit(status)


class Parser(argparse.ArgumentParser):
    def format_help(self) -> str:
        return USAGE

    def error(self, message: str) -> NoReturn:
        stop(f"{message}; see gpuring-report --help", 2)


def parse_arguments() -> argparse.Namespace:
    parser = Parser(allow_abbrev=False)
    parser.add_argument("directory", type=Path, nargs="?")
    parser.add_argument("--against", type=Path)
    parser.add_argument("--top", type=int, default=10)
    parser.add_argument("--html", type=Path)
    parser.add_argument("--version", action="version", version="gpuring-report (gpuring) @version@")
    arguments = parser.parse_args()
    if arguments.directory is None:
        parser.error("DIRECTORY is missing")
    if arguments.top < 1:
        parser.error(f"--top {arguments.top}: it must be 1 or more")
    if arguments.html is not None and arguments.html.suffix == ".json":
        parser.error(f"--html {arguments.html}: that is the name of a trace")
    return arguments


def jobs_in(directory: Path, treatment: str, warn: Warn) -> list[list[Trace]]:
    jobs = find_jobs(directory, warn)
    if not jobs:
        stop(f"{directory} has no trace; a job writes them under coll_gpuring_trace")
    if len(jobs) > 1:
        warn(f"{directory} has the traces of {len(jobs)} jobs, {treatment}")
    return jobs


def make_reports(arguments: argparse.Namespace, warn: Warn) -> list[list[Section]]:
    if arguments.against is None:
        jobs = jobs_in(arguments.directory, "which are shown apart, the latest last", warn)
        return [summarise(Job(traces, warn), arguments.top) for traces in jobs]
    job, earlier = (
        Job(jobs_in(directory, "of which the latest is compared", warn)[-1], warn)
        for directory in (arguments.directory, arguments.against)
    )
    overview, *rest = summarise(job, arguments.top)
    return [[overview, compare(earlier, job, arguments.top), *rest]]


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parse_arguments()
    warnings: list[str] = []

    def warn(message: str) -> None:
        warnings.append(printable(message))
        print(f"gpuring-report: {warnings[-1]}", file=sys.stderr)

    try:
        reports = make_reports(arguments, warn)
        print("\n\n\n".join(map(as_text, reports)))
        if arguments.html is not None:
            title = f"gpuring report: {arguments.directory}"
            arguments.html.write_text(as_html(title, reports, warnings), encoding="utf-8")
    except OSError as error:
        stop(f"{error.filename or arguments.html}: {error.strerror}")


if __name__ == "__main__":
    main()
