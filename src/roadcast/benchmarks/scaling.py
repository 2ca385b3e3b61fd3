"""Each job of `jobs.toml` in a process of its own: cold, warm, beside a baseline, and at ten times the size."""

import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from roadcast import jit
from roadcast.benchmarks.inputs import Inputs
from roadcast.errors import InputError
from roadcast.formats.files import MEGABYTE
from roadcast.geometry.camera import Record
from roadcast.progress import track

HEADER = (
    "| Row | Job | Through | Cold, s | Warm, s | Baseline, s | Large, s | The job grew | Its time grew | Peak, MB |\n"
    + "|---" * 10
    + "|"
)
_RELAY = ("sh", "-c", '"$@"; exit $?', "sh")  # a process that we started ourselves would inherit our peak memory


class Job(Record):
    job: str
    sizes: tuple[int | str, int | str]
    run: str
    baseline: tuple[str, str]
    """Its name and its code."""
    work: str = "{n}"
    via: str | None = None

    @property
    def interface(self) -> str:
        return self.via or ("CLI" if self.run.startswith("roadcast ") else "Python")

    def filled(self, inputs: Inputs) -> list[str]:
        """The code of the baseline, and then of the job and of its work at each size."""
        baseline = f"{self.run} {self.baseline[1]}" if self.baseline[1].startswith("--") else self.baseline[1]
        sized = [inputs.fill(text, size) for text in (self.run, self.work) for size in self.sizes]
        return [inputs.fill(baseline, self.sizes[0]), *sized]


JOBS = {name: Job(**job) for name, job in tomllib.loads(Path(__file__).with_name("jobs.toml").read_text()).items()}


@dataclass(frozen=True)
class Growth:
    """Times are in seconds. It prints as a row under `HEADER`."""

    name: str
    cold: float
    """The whole life of a process that does the usual job once."""
    warm: float
    large: float
    baseline: float
    work: float
    """The large job over the usual one."""
    peak_bytes: tuple[int, int]

    def __str__(self) -> str:
        job, peaks = JOBS[self.name], ", ".join(f"{peak / MEGABYTE:.0f}" for peak in self.peak_bytes)
        cells = [f"`{self.name}`", job.job, job.interface, f"{self.cold:.1f}", f"{self.warm:.3g}"]
        cells += [f"{job.baseline[0]}: {self.baseline:.2g}", f"{self.large:.3g}"]
        return f"| {' | '.join(cells)} | {self.work:.1f}x | {self.large / self.warm:.1f}x | {peaks} |"


def chosen(names: Collection[str]) -> Collection[str]:
    """All of them if none is named."""
    if unknown := set(names) - set(JOBS):
        raise InputError(f"unknown row {min(unknown)!r}: give {', '.join(JOBS)}")
    return names or JOBS


def measure(names: Collection[str], rounds: int) -> list[Growth]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder))
        for name in track(names, "Timing jobs"):
            arguments, compiled = [str(rounds), *JOBS[name].filled(inputs)], _compiled()
            row = _probe(name, arguments, inputs.folder)
            rows.append(row if compiled == _compiled() else _probe(name, arguments, inputs.folder))
    return rows


def _compiled() -> set[Path]:
    """A row that had to compile kernels is timed again."""
    return set(jit.CACHE.rglob("*.nbc"))


def _probe(name: str, arguments: list[str], folder: Path) -> Growth:
    command = [*_RELAY, sys.executable, "-m", f"{__package__}.probe", *arguments]
    with tempfile.TemporaryDirectory() as indexes:
        settings = os.environ | {"NUMBA_CACHE_DIR": str(jit.CACHE), "XDG_CACHE_HOME": indexes}
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
        life = time.perf_counter() - start
    if done.returncode:
        raise ChildProcessError(f"the row {name} failed: {(done.stderr.strip() or 'it was killed').splitlines()[-1]}")
    figures = json.loads(done.stdout.splitlines()[-1])
    warm, large, baseline = figures["seconds"]
    return Growth(name, life - figures["after"], warm, large, baseline, figures["work"], tuple(figures["peaks"]))
