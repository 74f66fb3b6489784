"""Names and figures, as the text and the page both write them."""

from __future__ import annotations


def printable(text: str) -> str:
    """A name must not steer the terminal, nor turn the line around."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def format_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} TiB"


def format_time(seconds: float) -> str:
    for unit, length in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= length * 0.9995:
            return f"{seconds / length:.{0 if seconds >= 99.95 * length else 1}f} {unit}"
    return f"{seconds * 1e6:.{1 if 0 < seconds < 9.95e-6 else 0}f} us"


def format_share(share: float | None) -> str:
    if share is None:
        return "unknown"
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def format_rate(rate: float) -> str:
    if rate < 1e6:
        return "<0.001" if rate > 0 else "-"
    return f"{rate * 1e-9:.{3 if rate < 1e9 else 1}f}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
