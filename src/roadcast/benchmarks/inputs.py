"""The inputs of the benchmark's jobs, each made at a given size when a job first names it."""

import re
import shutil
from pathlib import Path
from xml.etree.ElementTree import ElementTree

import numpy as np
import shapely

from roadcast.exporting.nuscenes import Options, export_nuscenes
from roadcast.formats.grid_folder import write_sequence
from roadcast.formats.opendrive.export.writer import opendrive_of
from roadcast.formats.poses_file import write_poses
from roadcast.formats.scene_file import save_scene
from roadcast.geometry import grid
from roadcast.occupancy.sequence import INTERVAL, GridSequence
from roadcast.pipeline.authoring import Brief, author
from roadcast.pipeline.generate import run_request
from roadcast.pipeline.request import Request
from roadcast.render.voxelise import voxelise_scene
from roadcast.scene.classes import FREE
from roadcast.scene.roadmap import Lane, RoadMap, areas_of
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import EGO, Track

_SENTENCE = "we follow a bus down a busy street"
_BLOCK, _LANES, _SPEED = 80.0, (-5.25, -1.75, 1.75, 5.25), 8.0
_POINTS = 30_000  # of a sweep, about as in nuScenes


def _town(blocks: int, agents: int, seconds: float = 5.0) -> Scene:
    """A one-way street past a row of blocks, and cars that drive along it. It looks alike all the way."""
    corners = (_BLOCK * np.arange(-1, blocks)).tolist()
    streets = [shapely.box(corners[0], -7, corners[-1], 7), *(shapely.box(x + 9, 0, x + 18, 70) for x in corners[:-1])]
    lanes = [
        Lane(
            id=f"{block}/{y}",
            centre=[(x, y), (x + _BLOCK, y)],
            successors=[f"{block + 1}/{y}"] * (block + 1 < blocks),
        )
        for block, x in enumerate(corners[:-1])
        for y in _LANES
    ]
    places = [(0.0, _LANES[1]), *((20.0 + 6.5 * (number // 4), _LANES[number % 4]) for number in range(agents))]
    tracks = [
        Track(
            id=f"car{number}" if number else EGO,
            category="car",
            size=(4.4, 1.8, 1.5),
            states=[[t, x + _SPEED * t, y, 0] for t in np.arange(0, seconds + 0.05, 0.1).round(1).tolist()],
        )
        for number, (x, y) in enumerate(places)
    ]
    return Scene(tracks=tracks, map=RoadMap(drivable=areas_of(shapely.union_all(streets)), lanes=lanes))


def _grids(count: int) -> GridSequence:
    return voxelise_scene(_town(10, 16, (count - 1) * INTERVAL))


class Inputs:
    """Each method whose name begins with `_make_` writes one kind of input to a path."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def fill(self, text: str, size: int | str) -> str:
        """Puts the size in place of {n}, and in place of {NAME} or {NAME:SIZE} an input's name within the folder."""
        text = text.replace("{n}", str(size))
        return re.sub(r"\{(\w+):?(\d*)\}", lambda match: self._path(match[1], int(match[2] or size)).name, text)

    def _path(self, kind: str, size: int) -> Path:
        suffix = {"scene": ".json", "agents": ".json", "blocks": ".json", "opendrive": ".xodr", "list": ".txt"}
        if not (path := self.folder / f"{kind}-{size}{suffix.get(kind, '')}").exists():
            getattr(self, f"_make_{kind}")(path, size)
        return path

    def _make_scene(self, path: Path, seconds: int) -> None:
        save_scene(author(Brief(text=_SENTENCE), seconds), path)

    def _make_agents(self, path: Path, agents: int) -> None:
        save_scene(_town(10, agents), path)

    def _make_blocks(self, path: Path, blocks: int) -> None:
        save_scene(_town(blocks, 4), path)

    def _make_opendrive(self, path: Path, blocks: int) -> None:
        ElementTree(opendrive_of(_town(blocks, 0).map, "town")).write(path)

    def _make_list(self, path: Path, lines: int) -> None:
        path.write_text("".join(f"we follow a bus at {30 + line} km/h\n" for line in range(lines)))

    def _make_run(self, path: Path, frames: int) -> None:
        request = Request(scene=_town(10, 16), model="draft", cameras=("CAM_FRONT",), frames=frames, lossless=True)
        run_request(request, path, False)

    def _make_runs(self, path: Path, copies: int) -> None:
        if copies == 1:
            run_request(Request(text=_SENTENCE, model="draft", frames=6), path / "0", False)
        else:
            for copy in range(copies):
                shutil.copytree(self._path("runs", 1) / "0", path / str(copy))

    def _make_nuscenes(self, path: Path, scenes: int) -> None:
        options = Options(validation=0, labels="exact", size=None, key_frames_only=True)
        export_nuscenes(self._path("runs", scenes), path, options, False)

    def _make_argoverse2(self, path: Path, agents: int) -> None:
        import pyarrow.parquet

        rows = [
            {"track_id": "AV" if track.id == EGO else track.id, "object_type": "vehicle", "timestep": step}
            | dict(zip(("position_x", "position_y", "heading"), state[1:], strict=True))
            for track in _town(10, agents).tracks
            for step, state in enumerate(track.states)
        ]
        path.mkdir()
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path / "scenario_0.parquet")

    def _make_grids(self, path: Path, count: int) -> None:
        write_sequence(_grids(count), path, overview=False)

    def _make_sweeps(self, path: Path, count: int) -> None:
        sequence, rng = _grids(count), np.random.default_rng(0)
        path.mkdir()
        write_poses(path / "poses.txt", sequence.world_from_ego)
        for number, labels in enumerate(sequence.grids):
            cells = rng.choice(np.argwhere(labels != FREE), _POINTS)
            points = (cells + rng.random(cells.shape)) * grid.VOXEL + grid.MINIMUM
            np.savez(path / str(number), points=points, labels=labels[tuple(cells.T)])
