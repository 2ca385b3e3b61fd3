"""What a judge hands back."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from roadcast.formats.images import Picture

MAX_FIGURES = 6


class NotMeasuredError(Exception):
    """A judge lacks its model or its kind of input. The message is the cause; the other judges still run."""


@dataclass
class Verdict:
    protocol: dict[str, Any]
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)
    """A row of scores and counts for each view, pair of views or category."""
    figures: dict[str, Picture] = field(default_factory=dict)
    """By caption."""

    def show(self, caption: str, *pictures: Picture) -> None:
        """The first few are kept, so that a report of thousands of videos stays small."""
        if len(self.figures) < MAX_FIGURES:
            self.figures[caption] = np.hstack(pictures)

    def or_else(self, cause: str) -> "Verdict":
        if not self.scores:
            raise NotMeasuredError(cause)
        return self


class Means:
    """Gathers measurements into rows of means."""

    def __init__(self, counted: str) -> None:
        self.counted = counted
        self.rows: dict[str, list[Mapping[str, float]]] = defaultdict(list)

    def add(self, row: str, **values: float) -> None:
        self.rows[row].append(values)

    def scores(self) -> dict[str, dict[str, Any]]:
        return {
            name: {key: float(np.mean([item[key] for item in items])) for key in items[0]} | {self.counted: len(items)}
            for name, items in self.rows.items()
        }
