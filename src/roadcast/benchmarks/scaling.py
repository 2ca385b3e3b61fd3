"""Whole commands at a usual size and at ten times it. The baseline is growth in step with the job: 10x."""

import json
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from roadcast.formats.images import write_png
from roadcast.formats.scene_file import save_scene
from roadcast.geometry import rig
from roadcast.progress import track
from roadcast.render.renderer import Renderer
from roadcast.scene.roadmap import Area, RoadMap
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import Track

_SENTENCE = '"we follow a bus down a busy street"'
_GENERATE = "generate --cameras CAM_FRONT --out run"
_JOBS = (  # what grows, the command, and its argument at the two sizes
    ("A scene, 6 to 60 s", f"scene {_SENTENCE} --out scene.json --duration {{}}", 6, 60),
    ("From a sentence, 20 to 200 frames", f"{_GENERATE} {_SENTENCE} --frames {{}}", 20, 200),
    ("From a sentence, 10x the pixels", f"{_GENERATE} {_SENTENCE} --frames 10 --size {{}}", "448x256", "1416x810"),
    ("From a scene, 40 to 400 agents", f"{_GENERATE} --frames 20 --scene {{}}.json", "usual", "crowded"),
    ("From a scene, 10 to 100 blocks of map", f"{_GENERATE} --frames 20 --scene {{}}.json", "usual", "wide"),
    ("From a photo, 8 to 80 frames", f"{_GENERATE} --image photo.png --fps 30 --frames {{}}", 8, 80),
    ("A batch, 2 to 20 runs", "batch list.txt --cameras CAM_FRONT --frames 10 --seed 1..{0} --out set{0}", 2, 20),
    ("To nuScenes, 2 to 20 runs", "export nuscenes set{} --out root", 2, 20),
    ("To COCO, 2 to 20 runs", "export coco set{} --out coco", 2, 20),
    ("To OpenSCENARIO, 40 to 400 agents", "export openscenario {}.json --out replay", "usual", "crowded"),
    ("The rule-based driver, 1 to 10 episodes", "drive --only cut-in --episodes {} --out drive", 1, 10),
)
# Each job has a process of its own, to start cold. A relay keeps it from inheriting our peak memory.
_RELAY = (sys.executable, "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))")
_PROGRAM = """
import json, resource, sys, time
start, rows = time.perf_counter(), []
from roadcast.cli import main
for arguments in json.loads(sys.argv[1]):
    main([*arguments, "--overwrite"])
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    rows.append((time.perf_counter() - start, peak / 2 ** (20 if sys.platform == "darwin" else 10)))
    start = time.perf_counter()
print(json.dumps(rows))
"""


@dataclass(frozen=True)
class Growth:
    job: str
    cold: float
    warm: float
    tenfold: float
    """Seconds."""
    megabytes: tuple[float, float]

    def __str__(self) -> str:
        return (
            f"{self.job}: {self.cold:.2f} s cold, {self.warm:.2f} s warm, then {self.tenfold:.2f} s, which is "
            f"{self.tenfold / self.warm:.1f}x. Peak memory {self.megabytes[0]:.0f}, then {self.megabytes[1]:.0f} MB."
        )


def _town(blocks: int, agents: int) -> Scene:
    """A row of blocks, and cars that drive along the street beside it."""
    streets = [shapely.box(-60, -9, 80 * blocks, 9), *(shapely.box(80 * n, 0, 80 * n + 9, 70) for n in range(blocks))]
    outline = np.array(shapely.union_all(streets).exterior.coords)
    places = [(0.0, -1.5), *((8.0 + 7 * (n // 4), (-5.0, -1.5, 2.0, 5.5)[n % 4]) for n in range(agents))]
    tracks = [
        Track(
            id=f"car{number}" if number else "ego",
            category="car",
            size=(4.4, 1.8, 1.5),
            states=[[t, x + 8 * t, y, 0] for t in np.arange(0, 3, 0.1).tolist()],
        )
        for number, (x, y) in enumerate(places)
    ]
    return Scene(tracks=tracks, map=RoadMap(drivable=[Area(outline=outline.tolist())]))


def measure() -> list[Growth]:
    with tempfile.TemporaryDirectory() as name:
        folder, usual = Path(name), _town(10, 40)
        for stem, scene in {"usual": usual, "crowded": _town(10, 400), "wide": _town(100, 40)}.items():
            save_scene(scene, folder / f"{stem}.json")
        write_png(folder / "photo.png", Renderer(usual, [rig.NUSCENES[1]]).render(0).views[0].draft)
        (folder / "list.txt").write_text("a van pulls out in front of us\n", encoding="utf-8")
        rows = []
        for job, command, small, large in track(_JOBS, "Timing commands"):
            lines = command.format(small).replace("--out ", "--out cold-"), *map(command.format, (small, large))
            program = [*_RELAY, sys.executable, "-c", _PROGRAM, json.dumps(list(map(shlex.split, lines)))]
            done = subprocess.run(program, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                raise ChildProcessError(f"{job}: {done.stderr.strip().splitlines()[-1]}")
            cold, warm, tenfold = json.loads(done.stdout.splitlines()[-1])
            rows.append(Growth(job, cold[0], warm[0], tenfold[0], (warm[1], tenfold[1])))
        return rows
