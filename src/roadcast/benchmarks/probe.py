"""The process that times one row of `jobs.toml`. It imports next to nothing, so that its first job starts cold."""

import contextlib
import importlib
import json
import runpy
import shlex
import shutil
import statistics
import sys
import time
from typing import Any

from roadcast.benchmarks.peak import peak_bytes

_PATIENCE = 2.0  # seconds after which a job is not repeated
_MODULES = (
    "json",
    "math",
    "pathlib",
    "time",
    "roadcast",
    "roadcast.benchmarks.baselines",
    "roadcast.benchmarks.driving",
)


class _Names(dict):
    """Imports each of the modules when a job first names it."""

    def __missing__(self, name: str) -> Any:
        return importlib.import_module({module.rpartition(".")[2]: module for module in _MODULES}[name])


def _seconds(job: str, names: _Names) -> float:
    shutil.rmtree("out", ignore_errors=True)
    start = time.perf_counter()
    if job.startswith("roadcast "):
        sys.argv = shlex.split(job)
        runpy.run_module("roadcast", run_name="__main__")
    else:
        exec(job, {}, names)
    return time.perf_counter() - start


def _measure(rounds: int, baseline: str, usual: str, large: str, *works: str) -> dict[str, Any]:
    """The jobs take turns. All of this process's life but the seconds `after` is the cost of the first."""
    names = _Names()
    _seconds(usual, names)
    warm, peaks, work = time.perf_counter(), [peak_bytes()], [eval(works[0], {}, names)]
    times: dict[str, list[float]] = {usual: [], large: [_seconds(large, names)], baseline: []}
    peaks.append(peak_bytes())
    work.append(eval(works[1], {}, names))
    _seconds(baseline, names)
    for _ in range(rounds):
        for job, seconds in times.items():
            if sum(seconds) < _PATIENCE:
                seconds.append(_seconds(job, names))
    medians = [statistics.median(seconds) for seconds in times.values()]
    return {"seconds": medians, "peaks": peaks, "work": work[1] / work[0], "after": time.perf_counter() - warm}


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        figures = _measure(int(sys.argv[1]), *sys.argv[2:])
    print(json.dumps(figures))
