"""Tables and the numbers in them."""

import math
from collections.abc import Iterable, Sequence


def number(value: float) -> str:
    """Three significant digits, which is more than a timing holds."""
    decimals = 2 - math.floor(math.log10(abs(float(f"{value:.3g}")) or 1))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def times(ratio: float) -> str:
    return f"{ratio:,.1f}x" if ratio < 99.95 else f"{ratio:,.0f}x"


def row(cells: Sequence[object]) -> str:
    return "| " + " | ".join(number(cell) if isinstance(cell, float) else str(cell) for cell in cells) + " |"


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(map(row, [head, ["---"] * len(head), *rows]))
