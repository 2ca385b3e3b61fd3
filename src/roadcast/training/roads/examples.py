"""Training examples for both road models: windows of a map under recorded, scripted or made-up traffic."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from roadcast.errors import InputError
from roadcast.formats.files import staged_file
from roadcast.geometry.curves import runs, to_xy
from roadcast.progress import track
from roadcast.scene.scene import Scene
from roadcast.traffic.bev.canvas import Canvas
from roadcast.traffic.bev.conditions import conditions_of, trajectory_picture
from roadcast.traffic.bev.fields import Survey
from roadcast.traffic.bev.guides import guides_of
from roadcast.traffic.bev.paths import PosePath, paths_of, vehicles_of
from roadcast.traffic.bev.pictures import PIXELS_A_METRE, map_picture
from roadcast.traffic.samples import sample_scene
from roadcast.training.roads.targets import guided_fields
from roadcast.training.roads.walks import Walker

SIDE = 80
"""Of the small model's windows, in metres."""
FIRST_SEED = 2**31
"""Built scenes with smaller seeds are left for tests."""
_GROUP = 6  # examples that share a map
_REAL = 0.35
Example = dict[str, np.ndarray]


class Place:
    """A scene with a map, made ready to give examples."""

    def __init__(self, scene: Scene, real: bool) -> None:
        self.real, self.survey, self.paths = real, Survey(scene.map), paths_of(scene.tracks)

    @functools.cached_property
    def walker(self) -> Walker:
        return Walker(self.survey)

    def traffic(self, rng: np.random.Generator) -> list[PosePath]:
        """Made up, or some of the scene's own, with any moving vehicle as the ego."""
        if rng.random() < (0.75 if self.real else 0.4):
            return self.walker.traffic(rng)
        drivers = [self.paths[0], *(path for path in vehicles_of(self.paths) if len(path.points) > 40)]
        ego = drivers[rng.integers(len(drivers)) * (rng.random() < 0.5)]
        share = rng.choice([0.1, 0.5, 1], p=[0.2, 0.2, 0.6])
        others = [replace(path, ego=False) for path in self.paths if path is not ego and rng.random() < share]
        return [replace(ego, ego=True), *others]


@dataclass(frozen=True)
class Window:
    place: Place
    paths: list[PosePath]
    centre: complex
    direction: complex
    deserted: bool
    """Whether other traffic only leaves its guides, as on the side roads that a seed adds."""

    def canvas(self, side: int, pixel: float = 1.0) -> Canvas:
        frame = Canvas(self.centre, self.direction, self.place.survey.map.keep == "left", (side, side), pixel)
        return replace(frame, origin=complex(frame.lift(np.array(-side * pixel / 2 * (1 + 1j)))))


def picture_example(window: Window, side: int) -> Example:
    """The paper's pair of pictures."""
    canvas = window.canvas(side, 1 / PIXELS_A_METRE)
    return {"trajectories": trajectory_picture(canvas, window.paths), "map": map_picture(canvas, window.place.survey)}


def field_example(window: Window) -> Example:
    """The small model's conditions and fields, in 127ths."""
    canvas, survey = window.canvas(SIDE), window.place.survey
    paths = [path for path in window.paths if path.ego or np.abs(path.points - window.centre).min() < SIDE]
    guides = [_while_true(guide, paths, window.place) for guide in guides_of(paths, SIDE)]
    if window.deserted:
        paths = [path for path in paths if path.ego or not path.moving]
    conditions = conditions_of(canvas, paths, guides)
    target = guided_fields(survey, canvas, conditions, paths, guides).packed(conditions.guide)
    return {
        "given": (127 * conditions.channels).round().astype(np.int8),
        "target": (127 * target).round().astype(np.int8),
        "strips": conditions.strips.astype(np.int16),
    }


def _while_true(guide: PosePath, paths: Sequence[PosePath], place: Place) -> PosePath:
    """A guide, up to where the map stops agreeing with its guess. So the model learns to trust guides."""
    driven = np.concatenate([path.points[::3] for path in vehicles_of(paths)])
    witnessed = np.abs(guide.points[:, None] - driven).min(axis=1) < 4.5
    true = ndimage.binary_closing(np.pad(witnessed | place.walker.in_lane(guide, 0.7, True), 4, "edge"), iterations=2)[
        4:-4
    ]
    return guide.part(max(runs(true), key=lambda run: witnessed[run].sum(), default=slice(None)))


class Examples:
    """Made once and kept on disk. Each depends only on the seed and its number."""

    def __init__(self, folder: Path, count: int, seed: int) -> None:
        self.folder, self.count, self.seed = folder, count, seed

    def _file(self, number: int) -> Path:
        return self.folder / f"{number:06d}.npz"

    def fill(self, scenes: Sequence[Scene], make: Callable[[Window], Example], compress: bool) -> None:
        real = [Place(scene, real=True) for scene in scenes]
        for first in track(range(0, self.count, _GROUP), "Making examples"):
            numbers = range(first, min(first + _GROUP, self.count))
            if self._file(numbers[-1]).exists():
                continue
            for number, window in zip(numbers, _windows(real, np.random.default_rng([self.seed, first])), strict=False):
                with staged_file(self._file(number)) as staging, staging.open("wb") as stream:
                    (np.savez_compressed if compress else np.savez)(stream, allow_pickle=False, **make(window))

    def draw(self, count: int, rng: np.random.Generator) -> Iterator[Example]:
        for number in rng.integers(self.count, size=count):
            with np.load(self._file(number)) as stored:
                yield dict(stored)


def _built(rng: np.random.Generator) -> Place:
    while True:
        with contextlib.suppress(InputError):  # a rare random script cannot be played
            return Place(sample_scene(2 * FIRST_SEED + int(rng.integers(2**40))), real=False)


def _windows(real: Sequence[Place], rng: np.random.Generator) -> Iterator[Window]:
    if real and rng.random() < _REAL:
        lengths = np.array([place.survey.plain.sum() + 1 for place in real])
        place = real[rng.choice(len(real), p=lengths / lengths.sum())]
    else:
        place = _built(rng)
        if place.survey.plain.mean() > 0.99 and rng.random() < 0.6:  # a second chance of a junction
            place = _built(rng)
    while True:
        paths = place.traffic(rng)
        turns = np.abs(np.angle(paths[0].directions / np.roll(paths[0].directions, 1)))
        odds = (
            0.02 + np.r_[0, turns[1:]] + 0.03 * ~place.survey.plain[place.survey.tree.query(to_xy(paths[0].points))[1]]
        )
        at = rng.choice(len(odds), p=odds / odds.sum())  # junctions are the rare and hard part
        # A canvas is laid along the ego's first heading, so roads often run exactly along it.
        direction = paths[0].directions[at] if rng.random() < 0.5 else np.exp(2j * np.pi * rng.random())
        yield Window(place, paths, paths[0].points[at] + complex(*rng.normal(0, 10, 2)), direction, rng.random() < 0.2)
