"""How soon a command answers: `--help`, and the first runs of an install that cannot be written to."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from roadcast.benchmarks.timing import Comparison, median_times

_PACKAGE = Path(__file__).parents[1]
_FIRST_RUNS = {
    "scene": ("a bus stops", "--out", "scene.json"),
    "generate": ("--scene", "scene.json", "--model", "draft", "--rig", "front", "--frames", "2", "--out", "run"),
}


def _python(*arguments: str, **options: Any) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, **options)
    return 1000 * (time.perf_counter() - start)


def compare_help(rounds: int) -> list[Comparison]:
    commands = ("roadcast --help", "roadcast generate --help")
    helps = (functools.partial(_python, "-m", *command.split()) for command in commands)
    numpy, *times = median_times(rounds, lambda: _python("-c", "import numpy"), *helps)
    return [Comparison(f"`{name}`", ms, "importing numpy", numpy) for name, ms in zip(commands, times, strict=True)]


def compare_first_runs() -> list[Comparison]:
    """Each command twice, from a read-only copy of the package and with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        install = shutil.copytree(_PACKAGE, Path(folder, "site", "roadcast"))
        _python("-m", "compileall", "-q", str(install))  # as pip does
        for path in (files := {install, *install.rglob("*")}):
            path.chmod(0o555)
        settings = os.environ | {"PYTHONPATH": str(install.parent), "NUMBA_CACHE_DIR": str(Path(folder, "cache"))}
        comparisons = []
        for name, arguments in _FIRST_RUNS.items():
            command = ("-m", "roadcast", name, *arguments, "--overwrite")
            first, second = (_python(*command, cwd=folder, env=settings) for _ in range(2))
            note = f"It wrote {len(set(install.rglob('*')) - files)} files into the install."
            job = f"`roadcast {name}` again, from a read-only install"
            comparisons.append(Comparison(job, second, "its first run, which compiles", first, note))
        return comparisons
