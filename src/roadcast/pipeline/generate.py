"""The main job: plan, render, finish and write, one frame at a time."""

import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from roadcast.formats import run
from roadcast.formats.files import staged_folder, validating, write_json
from roadcast.formats.run_writer import RunWriter
from roadcast.formats.scene_file import save_scene
from roadcast.formats.script_file import save_script
from roadcast.geometry import pose
from roadcast.geometry.camera import fit
from roadcast.pipeline.plan import SAME_MOMENT, make_plan
from roadcast.pipeline.recordings import grids_of, load_shot
from roadcast.pipeline.report import report_of
from roadcast.pipeline.request import Request
from roadcast.pipeline.video_models import open_model
from roadcast.pipeline.video_models.base import Drafted, Plan, VideoModel
from roadcast.progress import track
from roadcast.render.photos.shot import Shot
from roadcast.render.renderer import Renderer
from roadcast.scene.classes import ROAD
from roadcast.scene.scene import Scene
from roadcast.traffic.script import Script

_KEY_DISTANCE, _KEY_TURN = 3.0, 0.25  # metres and radians between the photos that are reprojected
_VIDEO_INTERVAL = 0.3
_log = logging.getLogger(__name__)


class _Stopwatch:
    """Seconds for each stage. Time in an inner stage is not counted for the outer one."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextlib.contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter() - sum(self.seconds.values())
        yield
        own = time.perf_counter() - sum(self.seconds.values()) - start
        self.seconds[stage] += own


class Shelf:
    """Keeps a loaded model for the next run that can use it."""

    def __init__(self) -> None:
        self._model: VideoModel | None = None
        self._purpose: object = None
        self._frames, self._loaded = 0, False

    def take(self, opened: VideoModel, plan: Plan) -> VideoModel:
        """The model to use in place of one just opened, checked against the plan."""
        options = opened.options.model_dump(include={"device", "steps", "guidance", "fast", "memory"})
        purpose: list[object] = [opened.name, options]
        frames = 0
        if "memory" in opened.takes:  # a full-size model is fitted into memory for runs of one size, up to a length
            purpose, frames = [*purpose, len(plan.cameras), plan.cameras[0].size], len(plan.times)
        if self._model is None or purpose != self._purpose or frames > self._frames:
            self._model, self._purpose, self._frames, self._loaded = opened, purpose, frames, False
        self._model.options = opened.options
        self._model.check(plan)
        return self._model

    def load(self) -> None:
        if self._model and not self._loaded:
            self._model.load()
            self._loaded = True


def run_request(request: Request, out: Path, overwrite: bool, shelf: Shelf | None = None) -> run.Run:
    timed, shelf = _Stopwatch(), shelf or Shelf()
    with staged_folder(out, overwrite, run.CONTENTS) as folder:
        files = folder / "scene_files"
        with timed("load_model"):
            model = open_model(request.model, request)
        with timed("read"):
            plan = make_plan(request, model, files)
            model = shelf.take(model, plan)
            save_scene(plan.scene, folder / "scene.json")
            if plan.scene.story:
                with validating("the scene's script"):
                    save_script(Script.model_validate(plan.scene.story.script), folder / "script.json")
            renderer = Renderer(plan.scene, plan.cameras, _key_shots(plan.scene), grids_of(plan.scene), plan.times[-1])
        with timed("load_model"):
            shelf.load()
        seen: list[float] = []
        untracked: list[bool] = []
        with timed("write"), RunWriter(folder, renderer, plan.fps, request.lossless, request.controls) as writer:

            def drafts() -> Iterator[Drafted]:
                for index, moment in enumerate(track(plan.times.tolist(), "Generating")):
                    with timed("render"):
                        drafted = _draft(plan, renderer, moment)
                    views = drafted.frame.views
                    shares = [
                        view.seen.mean() if real is None else 1 for view, real in zip(views, drafted.given, strict=True)
                    ]
                    seen.append(float(np.mean(shares)))
                    untracked.append(any(((view.semantics < ROAD) & (view.instances == 0)).any() for view in views))
                    with timed("write"):
                        writer.add_labels(index, drafted.frame)
                    yield drafted

            with timed("model"):
                for index, pictures in enumerate(model.finish(drafts(), plan)):
                    with timed("write"):
                        writer.add_pictures(index, pictures)
        with timed("check"):
            report = report_of(request, plan, model, seen, any(untracked))
        write_json(
            folder / "report.json",
            report | {"seconds": {name: round(value, 3) for name, value in timed.seconds.items()}},
        )
    for note in report["notes"]:
        _log.warning(note)
    return run.Run(out)


def _key_shots(scene: Scene) -> list[Shot]:
    """The photos to reproject: of a video's many frames, only those for which the car has moved or turned."""
    ego, kept = scene.ego_trajectory(), []
    last: dict[str, np.ndarray] = {}
    previous: dict[str, float] = {}
    for photo in sorted(scene.photos, key=lambda photo: photo.time):
        here = ego.pose(photo.time)
        step = pose.invert(last[photo.camera]) @ here if photo.camera in last else None
        apart = photo.time - previous.get(photo.camera, -np.inf) > _VIDEO_INTERVAL
        previous[photo.camera] = photo.time
        if step is None or apart or np.linalg.norm(step[:3, 3]) > _KEY_DISTANCE or step[0, 0] < np.cos(_KEY_TURN):
            last[photo.camera] = here
            kept.append(load_shot(scene, photo))
    return kept


def _draft(plan: Plan, renderer: Renderer, moment: float) -> Drafted:
    """A view that a photo shows at this moment is that photo, with labels from where it was really taken."""
    names = {camera.name for camera in plan.cameras}
    close = [
        p for p in plan.scene.photos if p.camera in names and abs(p.time - moment) <= min(SAME_MOMENT, 0.5 / plan.fps)
    ]
    nearest = {photo.camera: photo for photo in sorted(close, key=lambda photo: -abs(photo.time - moment))}
    shots = {name: load_shot(plan.scene, photo) for name, photo in nearest.items()}
    frame = renderer.render(moment, {name: shot.world_from_camera for name, shot in shots.items()})
    return Drafted(
        frame, [fit(shots[view.name].image, view.size) if view.name in shots else None for view in plan.cameras]
    )
