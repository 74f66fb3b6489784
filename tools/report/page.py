"""The summaries as one HTML page, which needs no script and no other file."""

from __future__ import annotations

from html import escape
from typing import NamedTuple

from tables import Summary, Table, format_rate, format_size, format_time

STYLE = """
:root { color-scheme: light dark; --first: #2f6fb0; --second: #e08a2e; --rule: #8884; }
body { font: 15px/1.45 system-ui, sans-serif; }
body { max-width: 80rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; } h2 { font-size: 1.15rem; margin: 2.2rem 0 0; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: 0.85rem; }
th, td { padding: 0.25rem 0.5rem; text-align: left; border-bottom: 1px solid var(--rule); }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
figure { margin: 1.4rem 0; } figcaption { margin-bottom: 0.5rem; font-weight: 600; }
.plot { display: grid; grid-template-columns: minmax(0, 3fr) minmax(0, 4fr) max-content;
        gap: 0.3rem 0.8rem; align-items: center; font-size: 0.9rem; }
.plot > :nth-child(3n + 1) { text-align: right; overflow-wrap: anywhere; }
.plot svg { width: 100%; height: 1.1rem; display: block; }
.first { fill: var(--first); color: var(--first); }
.second { fill: var(--second); color: var(--second); }
.rates { --second: #999; }
@media (max-width: 40rem) {
  .plot { grid-template-columns: minmax(0, 1fr) max-content; }
  .plot > :nth-child(3n + 1) { grid-column: 1 / -1; text-align: left; }
}
.key { margin-left: 1rem; font-weight: 400; white-space: nowrap; }
.warning { border-left: 4px solid var(--second); padding-left: 0.7rem; overflow-wrap: anywhere; }
"""
COLOURS = ("first", "second")


class Bar(NamedTuple):
    label: str
    values: tuple[float, ...]  # one for each colour
    figure: str


def table_html(table: Table) -> str:
    def row_html(tag: str, cells: tuple[str, ...] | list[str]) -> str:
        classes = [' class="number"' if i in table.numbers else "" for i in range(len(cells))]
        texts = [escape(cell).replace("hierarchical/", "hierarchical/<wbr>") for cell in cells]
        html = (f"<{tag}{classes[i]}>{text}</{tag}>" for i, text in enumerate(texts))
        return f"<tr>{''.join(html)}</tr>\n"

    head = f"<h2>{escape(table.title)}</h2>\n<p>{escape(table.remark)}</p>\n"
    if not table.rows:
        return head
    rows = row_html("th", table.headings) + "".join(row_html("td", row) for row in table.rows)
    return f'{head}<div class="wide"><table>\n{rows}</table></div>\n'


def rectangles(values: tuple[float, ...], longest: float, stacked: bool) -> str:
    shapes, start = [], 0.0
    for i, value in enumerate(values):
        width = 100 * value / longest if longest > 0 else 0
        height = 100 if stacked else 100 / len(values)
        shapes.append(
            f'<rect class="{COLOURS[i]}" x="{start:.2f}%" y="{0 if stacked else i * height:.0f}%" '
            f'width="{width:.2f}%" height="{height:.0f}%"/>'
        )
        start += width if stacked else 0
    return "".join(shapes)


def plot_html(caption: str, keys: tuple[str, ...], bars: list[Bar], stacked: bool) -> str:
    if not bars:
        return ""
    longest = max(sum(bar.values) if stacked else max(bar.values) for bar in bars)
    legend = "".join(
        f'<span class="key"><span class="{COLOURS[i]}">&#9632;</span> {escape(key)}</span>'
        for i, key in enumerate(keys)
    )
    rows = "".join(
        f'<span>{escape(bar.label)}</span><svg aria-hidden="true">'
        f"{rectangles(bar.values, longest, stacked)}</svg>"
        f'<span class="number">{escape(bar.figure)}</span>\n'
        for bar in bars
    )
    return (
        f"<figure{'' if stacked else ' class=rates'}>"
        f"<figcaption>{escape(caption)}{legend}</figcaption>\n"
        f'<div class="plot">\n{rows}</div></figure>\n'
    )


def summary_html(summary: Summary) -> str:
    times, rates = [], []
    for row in summary.calls:
        label = f"{row.name}, {format_size(row.size)}, on {row.communicator}"
        times.append(Bar(label, (row.seconds - row.wait, row.wait), format_time(row.seconds)))
        if row.model_rate > 0:
            figure = f"{format_rate(row.rate)} of {format_rate(row.model_rate)}"
            rates.append(Bar(label, (row.rate, row.model_rate), figure))
    delays = [
        Bar(f"rank {row.rank} on {row.host}", (0, row.seconds), format_time(row.seconds))
        for row in summary.ranks
    ]
    return "".join(
        [
            f"<p>{escape(summary.headline)}</p>\n",
            table_html(summary.call_table()),
            plot_html("Time", ("transfer", "waiting for peers"), times, stacked=True),
            plot_html("Bandwidth in GB/s", ("measured", "model"), rates, stacked=False),
            table_html(summary.rank_table()),
            plot_html("Time lost to each late rank", (), delays, stacked=True),
        ]
    )


def as_html(title: str, summaries: list[Summary], warnings: list[str]) -> str:
    notes = "".join(f'<p class="warning">{escape(warning)}</p>\n' for warning in warnings)
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n<h1>{escape(title)}</h1>\n"
        f"{notes}{'<hr>'.join(map(summary_html, summaries))}</html>\n"
    )
