"""Spreading runs over the cores: by threads within each run, and by processes once enough work is left."""

import contextlib
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import TypeVar

from roadcast.jit import cores
from roadcast.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")
_WORTH_PROCESSES = 20.0  # seconds of work; a process takes two or three to start


@contextlib.contextmanager
def each(work: Callable[[Item, int], Result], runs: Sequence[Item], description: str) -> Iterator[Iterable[Result]]:
    """`work(run, threads)` for each run, in order, as the results come. Work stops when the block ends."""
    results = _results(work, runs)
    try:
        yield track(results, description, len(runs))
    finally:
        with warnings.catch_warnings(action="ignore"):  # that unfinished work is cancelled
            results.close()


def _results(work: Callable[[Item, int], Result], runs: Sequence[Item]) -> Generator[Result]:
    spent = 0.0
    for done, run in enumerate(runs):
        left = len(runs) - done
        if done > 1 and min(cores(), left) > 1 and spent / (done - 1) * left > _WORTH_PROCESSES:
            yield from _in_processes(work, runs[done:])
            return
        start = time.perf_counter()
        result = work(run, cores())
        spent += time.perf_counter() - start if done else 0  # the first also loads the kernels
        yield result


def _in_processes(work: Callable[[Item, int], Result], runs: Sequence[Item]) -> Iterator[Result]:
    """None of them imports the caller's script."""
    import joblib

    processes = min(cores(), len(runs))
    pool = joblib.Parallel(processes, return_as="generator", batch_size=1)
    return pool(joblib.delayed(work)(run, -(-cores() // processes)) for run in runs)
