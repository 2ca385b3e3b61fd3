"""How fast checked scenes are made. DriveDreamer-2 did not release this part, so there is no peer."""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

from roadcast.benchmarks.timing import Timing, median_times
from roadcast.pipeline.authoring import Brief, author
from roadcast.traffic.samples import sample_scene

SENTENCE = "a truck cuts in from the left on a rainy night and we brake"
_BATCH = 64  # twice through the samples' situations


def measure(rounds: int) -> list[Timing]:
    seeds = itertools.count()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "roadcast", "scene", SENTENCE, "--out", str(Path(folder, "scene.json"))]
        sentence, library, whole = median_times(
            rounds,
            lambda: all(author(Brief(text=SENTENCE, seed=next(seeds))) for _ in range(_BATCH)),
            lambda: all(sample_scene(next(seeds)) for _ in range(_BATCH)),
            lambda: subprocess.run([*command, "--overwrite"], check=True, capture_output=True),
        )
    return [
        Timing("A checked scene from a sentence", sentence / _BATCH),
        Timing("A checked scene from across the manoeuvre library", library / _BATCH),
        Timing("The whole `roadcast scene` command", whole),
    ]
