"""What one browser tab works on: a scene, its earlier versions, and its latest pictures."""

import itertools
import math
import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from roadcast.api.authoring import make_scene
from roadcast.api.editing import edit
from roadcast.api.generating import generate
from roadcast.errors import InputError
from roadcast.formats.images import read_image
from roadcast.formats.scene_file import load_scene
from roadcast.geometry.camera import fit
from roadcast.geometry.trajectory import SPEED
from roadcast.language.describing import describe
from roadcast.pipeline.viewing import plan_of
from roadcast.render.birdseye import PlanView
from roadcast.scene import edits
from roadcast.scene.scene import Scene
from roadcast.scene.tracks import EGO
from roadcast.studio.take import Take
from roadcast.traffic.checks import faults_of
from roadcast.traffic.script import Script

FRONT = "CAM_FRONT"
NO_SCENE = "there is no scene yet; type a sentence or drop a photo"
PLAN_SIDE = 720
_PHOTO_SIDE = 1280  # pixels; the video has far fewer
_PHOTO_SECONDS = 2.4
_SLOWEST_TRAFFIC = 5.0  # m/s
_UNDO = 50


class Addition(NamedTuple):
    category: str
    speed: float | None
    """In m/s. None is the ego's mean."""
    in_lane: bool = True


ADDITIONS = {
    "Car": Addition("car", None),
    "Stopped car": Addition("car", 0),
    "Truck": Addition("truck", None),
    "Bus": Addition("bus", None),
    "Motorcycle": Addition("motorcycle", None),
    "Cyclist": Addition("bicycle", 5),
    "Crossing pedestrian": Addition("pedestrian", 1.4, in_lane=False),
    "Traffic cone": Addition("traffic_cone", 0, in_lane=False),
    "Barrier": Addition("barrier", 0, in_lane=False),
}


class Version(NamedTuple):
    scene: Scene
    points: tuple[tuple[float, float], ...] = ()
    """That the path was clicked through."""
    folder: Path | None = None


class Project:
    def __init__(self, root: Path, model: str) -> None:
        self.folder, self.model, self.camera = root / secrets.token_hex(16), model, FRONT
        self.versions: list[Version] = []
        self.reading = ""
        """How the sentence or the photo was understood."""
        self.take: Take | None = None
        self.plan: PlanView
        self._worker, self._numbers = ThreadPoolExecutor(1), itertools.count()

    @property
    def scene(self) -> Scene:
        if not self.versions:
            raise InputError(NO_SCENE)
        return self.versions[-1].scene

    def from_sentence(self, text: str, seed: int) -> None:
        if not text.strip():
            raise InputError("type a sentence first, or pick one of the examples")
        scene = make_scene(text, seed=seed)
        assert scene.story
        self._begin(Version(scene), describe(Script.model_validate(scene.story.script), scene))

    def from_photo(self, file: Path) -> None:
        try:
            image = read_image(file)
        except InputError as error:
            raise InputError(str(error).replace(str(file), file.name)) from error
        shrink = min(1, _PHOTO_SIDE / max(image.shape))
        image = fit(image, (math.ceil(image.shape[1] * shrink), math.ceil(image.shape[0] * shrink)))
        straight = np.outer([0, _PHOTO_SECONDS], [1, SPEED, 0])
        run = generate(image=image, trajectory=straight, out=self._new_folder(), model="draft", frames=1)
        self.camera = FRONT
        self._begin(Version(run.scene, folder=run.folder), "\n".join(run.report["notes"]))

    def extend_path(self, across: float, down: float, time: float) -> None:
        place = self.plan.place(across, down, time, since=0)
        self._edit(path=(*self.versions[-1].points, place))

    def add(self, name: str, across: float, down: float, time: float) -> None:
        category, speed, in_lane = ADDITIONS[name]
        at, ego = self.plan.place(across, down, time, since=time), self.scene.ego_trajectory()
        self._edit(
            insert=category,
            at=at,
            when=time,
            speed=max(_SLOWEST_TRAFFIC, ego.travelled(ego.end) / ego.end) if speed is None else speed,
            heading=-np.copysign(np.pi / 2, at[1]) if category == "pedestrian" else None,
            in_lane=in_lane and bool(self.scene.map.lanes),
        )

    def remove(self, across: float, down: float, time: float) -> None:
        try:
            agent = edits.choose(self.scene, self.plan.place(across, down, time, since=time), time)
        except InputError:
            raise InputError("there is nothing to remove there; click one of the coloured boxes") from None
        self._edit(remove=[agent.id])

    def relight(self, weather: str, time_of_day: str) -> None:
        if (weather, time_of_day) != (self.scene.weather, self.scene.time_of_day):
            self._edit(weather=weather, time_of_day=time_of_day)

    def look_through(self, camera: str) -> None:
        if self.versions and camera != self.camera:
            self.camera = camera
            self._film()

    def undo(self) -> None:
        if len(self.versions) < 2:
            raise InputError("there is no change to undo")
        self._show(self.versions[:-1])

    def warnings(self) -> list[str]:
        """What the sentence lost, and the faults that edits have brought."""
        first = self.versions[0].scene
        story, known = first.story, {(fault.tracks, fault.what) for fault in faults_of(first.replace(story=None))}
        faults = [fault for fault in faults_of(self.scene) if (fault.tracks, fault.what) not in known]
        found = [f"These words had no effect: {', '.join(story.unused)}."] if story and story.unused else []
        if faults:
            more = f" (and {len(faults) - 1} more like that)" * (len(faults) > 1)
            fault = faults[0]._replace(tracks=tuple("our car" if name == EGO else name for name in faults[0].tracks))
            found.append(f"With these changes, {fault}{more}. Other road users do not react to them.")
        return found

    def close(self, wait: bool = False) -> None:
        self._drop_take()
        self._worker.submit(shutil.rmtree, self.folder, ignore_errors=True)
        self._worker.shutdown(wait)

    def _new_folder(self) -> Path:
        return self.folder / str(next(self._numbers))

    def _begin(self, version: Version, reading: str) -> None:
        self.reading = reading
        self._show([version])

    def _edit(self, **changes: Any) -> None:
        file = edit(self.scene, out=self._new_folder(), **changes)
        version = Version(load_scene(file), changes.get("path", self.versions[-1].points), file.parent)
        self._show([self.versions[0], *self.versions[1:][1 - _UNDO :], version])

    def _show(self, versions: list[Version]) -> None:
        unused = {version.folder for version in self.versions} - {version.folder for version in versions}
        self.plan, self.versions = plan_of(versions[-1].scene, PLAN_SIDE, framed=versions[0].scene), versions
        self._film()
        for folder in filter(None, unused):
            self._worker.submit(shutil.rmtree, folder, ignore_errors=True)

    def _film(self) -> None:
        self._drop_take()
        self.take = Take(self.scene, self.camera, self.model, self._new_folder())
        self._worker.submit(self.take.film)

    def _drop_take(self) -> None:
        if self.take:
            self.take.cancelled = True
            self._worker.submit(self.take.discard)
