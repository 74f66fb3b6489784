"""What a report consists of, and its form as text."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from formats import printable


class Bar(NamedTuple):
    label: str
    values: tuple[float, ...]  # one for each of the plot's keys
    figure: str


@dataclass(frozen=True)
class Plot:
    """Only the page shows it."""

    caption: str
    keys: tuple[str, ...]
    bars: list[Bar]
    is_stacked: bool = True


@dataclass(frozen=True)
class Section:
    """Its strings are as the traces have them, and so not yet safe to print."""

    title: str
    sentences: list[str]
    headings: tuple[str, ...] = ()
    numbers: range = range(0)  # the columns that hold them
    rows: list[list[str]] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)


def table_lines(section: Section) -> list[str]:
    rows = [list(map(printable, row)) for row in [list(section.headings), *section.rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(widths[i]) if i in section.numbers else cell.ljust(widths[i])
            for i, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]


def section_as_text(section: Section) -> str:
    lines = [printable(line) for line in (section.title, *section.sentences) if line]
    return "\n".join([*lines, "", *table_lines(section)] if section.rows else lines)


def as_text(sections: list[Section]) -> str:
    return "\n\n".join(map(section_as_text, sections))
