"""The reports as one HTML page, which needs no script and no other file."""

from __future__ import annotations

from html import escape

from document import Plot, Section
from formats import printable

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
.third { fill: #999; color: #999; }
.paired { --second: #999; }
p { margin: 0.4rem 0; overflow-wrap: anywhere; } hr { margin: 3rem 0; }
@media (max-width: 40rem) {
  .plot { grid-template-columns: minmax(0, 1fr) max-content; }
  .plot > :nth-child(3n + 1) { grid-column: 1 / -1; text-align: left; }
}
.key { margin-left: 1rem; font-weight: 400; white-space: nowrap; }
.warning { border-left: 4px solid var(--second); padding-left: 0.7rem; overflow-wrap: anywhere; }
"""
COLOURS = ("first", "second", "third")


def as_markup(text: str) -> str:
    return escape(printable(text))


def table_html(section: Section) -> str:
    def row_html(tag: str, cells: tuple[str, ...] | list[str]) -> str:
        classes = [' class="number"' if i in section.numbers else "" for i in range(len(cells))]
        texts = [as_markup(cell).replace("hierarchical/", "hierarchical/<wbr>") for cell in cells]
        html = (f"<{tag}{classes[i]}>{text}</{tag}>" for i, text in enumerate(texts))
        return f"<tr>{''.join(html)}</tr>\n"

    rows = row_html("th", section.headings) + "".join(row_html("td", row) for row in section.rows)
    return f'<div class="wide"><table>\n{rows}</table></div>\n'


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


def plot_html(plot: Plot) -> str:
    longest = max(sum(bar.values) if plot.is_stacked else max(bar.values) for bar in plot.bars)
    legend = "".join(
        f'<span class="key"><span class="{COLOURS[i]}">&#9632;</span> {key}</span>'
        for i, key in enumerate(plot.keys)
        if any(bar.values[i] > longest / 1000 for bar in plot.bars)
    )
    rows = "".join(
        f'<span>{as_markup(bar.label)}</span><svg aria-hidden="true">'
        f"{rectangles(bar.values, longest, plot.is_stacked)}</svg>"
        f'<span class="number">{as_markup(bar.figure)}</span>\n'
        for bar in plot.bars
    )
    return (
        f"<figure{'' if plot.is_stacked else ' class=paired'}>"
        f"<figcaption>{plot.caption}{legend}</figcaption>\n"
        f'<div class="plot">\n{rows}</div></figure>\n'
    )


def section_html(section: Section) -> str:
    parts = [f"<h2>{section.title}</h2>\n"] if section.title else []
    parts += [f"<p>{as_markup(sentence)}</p>\n" for sentence in section.sentences]
    if section.rows:
        parts.append(table_html(section))
    parts += [plot_html(plot) for plot in section.plots if plot.bars]
    return "".join(parts)


def as_html(title: str, reports: list[list[Section]], warnings: list[str]) -> str:
    notes = "".join(f'<p class="warning">{as_markup(warning)}</p>\n' for warning in warnings)
    body = "<hr>".join("".join(map(section_html, sections)) for sections in reports)
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{as_markup(title)}</title>\n<style>{STYLE}</style>\n"
        f"<h1>{as_markup(title)}</h1>\n{notes}{body}</html>\n"
    )
