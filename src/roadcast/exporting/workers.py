"""Spreading runs over the cores."""

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import joblib

from roadcast.jit import cores
from roadcast.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")
_RUNS_PER_PROCESS = 2  # fewer do not repay the seconds that a process takes to start


def processes_for(runs: int) -> int:
    return max(1, min(cores(), runs // _RUNS_PER_PROCESS))


def threads_for(runs: int) -> int:
    """Within each run, to fill the cores that the processes leave."""
    return -(-cores() // processes_for(runs))


@contextlib.contextmanager
def each(work: Callable[[Item], Result], runs: Sequence[Item], description: str) -> Iterator[Iterable[Result]]:
    """The results in order, as they come. Work stops when the block ends. No process imports the caller's script."""
    pool = joblib.Parallel(processes_for(len(runs)), return_as="generator", batch_size=1)
    results = pool(map(joblib.delayed(work), runs))
    try:
        yield track(results, description, len(runs))
    finally:
        with warnings.catch_warnings(action="ignore"):  # that unfinished work is cancelled
            results.close()
