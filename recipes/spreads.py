"""Tables of scores over seeds."""

from collections.abc import Mapping, Sequence

import numpy as np

Seeds = Sequence[Mapping[str, float]]
"""The scores of each seed, by column."""


def _cell(values: np.ndarray, sign: str, digits: int) -> str:
    spread = f" ± {values.std(ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{values.mean():{sign}.{digits}f}{spread}"


def table(title: str, rows: Mapping[str, Seeds], baseline: str, digits: int = 2) -> str:
    """Means and standard deviations, as Markdown. Rows after the baseline add their paired difference from it."""
    columns, compared = list(rows[baseline][0]), list(rows)[list(rows).index(baseline) + 1 :]

    def cell(row: str, column: str) -> str:
        if column not in rows[row][0]:
            return ""
        values, base = (np.array([seed[column] for seed in rows[name]]) for name in (row, baseline))
        return _cell(values, "", digits) + (f" ({_cell(values - base, '+', digits)})" if row in compared else "")

    lines = [[title, *columns], ["---"] * (1 + len(columns))]
    lines += [[row, *(cell(row, column) for column in columns)] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
