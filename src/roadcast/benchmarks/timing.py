"""Timing rivals in one run."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    job: str
    ours_ms: float
    peer: str
    peer_ms: float
    note: str = ""

    def __str__(self) -> str:
        ratio = self.peer_ms / self.ours_ms
        verdict = f"{ratio:.1f}x faster than" if ratio >= 1.05 else f"{1 / ratio:.2f}x the cost of"
        return f"{self.job}: {self.ours_ms:.1f} ms, {verdict} {self.peer} ({self.peer_ms:.1f} ms). {self.note}".strip()


@dataclass(frozen=True)
class Timing:
    """Of a job that has no peer."""

    job: str
    ms: float

    def __str__(self) -> str:
        return f"{self.job}: {self.ms:.1f} ms, or {1000 / self.ms:.1f} a second."


def median_times(rounds: int, *rivals: Callable[[], object]) -> list[float]:
    """Milliseconds for each rival. They take turns, so that load affects all alike; a first round warms up."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds + 1):
        for rival, record in zip(rivals, times, strict=True):
            start = time.perf_counter()
            rival()
            record.append(1000 * (time.perf_counter() - start))
    return [statistics.median(record[1:]) for record in times]
