"""Writing a run frame by frame, so that memory does not grow with its length."""

import contextlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TextIO

import cv2
import numpy as np

from roadcast.formats.files import write_json
from roadcast.formats.images import Picture, encode_depth, write_png
from roadcast.formats.overview import Overview
from roadcast.formats.run import frame_file
from roadcast.formats.video import video_writer
from roadcast.geometry import pose
from roadcast.jit import in_parallel
from roadcast.render.renderer import Controls, Frame, Renderer
from roadcast.scene.classes import OTHERS


class RunWriter(contextlib.ExitStack):
    """The files are complete when the `with` block ends."""

    def __init__(self, folder: Path, renderer: Renderer, fps: float, lossless: bool, controls: bool) -> None:
        super().__init__()
        self.folder, self.renderer, self.fps, self.lossless, self.controls = folder, renderer, fps, lossless, controls
        self.agents = renderer.world.agents.tracks
        self._videos: dict[str, Callable[[Picture], None]] = {}
        self._lists: dict[str, TextIO] = {}
        self._overview = Overview(renderer)
        self._times: dict[int, float] = {}

    def __enter__(self) -> "RunWriter":
        labels = self.folder / "labels"
        write_json(
            labels / "calibration.json", {"format": 1, "cameras": [view.model_dump() for view in self.renderer.cameras]}
        )
        write_json(labels / "instances.json", {number: track.id for number, track in enumerate(self.agents, 1)})
        for name in ("poses", "boxes2d", "boxes3d"):
            self._lists[name] = self.enter_context((labels / f"{name}.json").open("w", encoding="utf-8"))
            self._lists[name].write("[")
            self.callback(self._lists[name].write, "\n]\n")
        self._started: set[str] = set()
        return self

    def _record(self, name: str, **fields: Any) -> None:
        self._lists[name].write(("," if name in self._started else "") + "\n" + json.dumps(fields))
        self._started.add(name)

    def _append(self, name: str, picture: Picture, quality: int = 17) -> None:
        if name not in self._videos:
            size = (picture.shape[1], picture.shape[0])
            self._videos[name] = self.enter_context(video_writer(self.folder / f"{name}.mp4", size, self.fps, quality))
        self._videos[name](picture)

    def add_labels(self, index: int, frame: Frame) -> None:
        moment = frame.moment
        self._times[index] = moment.time
        cameras = {view.camera.name: view.world_from_camera.round(9).tolist() for view in frame.views}
        ego = moment.world_from_ego.round(9).tolist()
        self._record("poses", frame=index, time=moment.time, world_from_ego=ego, world_from_camera=cameras)
        world_from_box = pose.invert(moment.flat_from_world) @ moment.flat_from_box
        centres, rotations = (
            world_from_box[:, :3, 3].round(4).tolist(),
            pose.to_quaternion(world_from_box).round(6).tolist(),
        )
        sizes = moment.stage.tree.bodies["size"][: len(centres)].astype(float).round(4).tolist()  # as drawn
        for agent, centre, size, rotation in zip(moment.agents, centres, sizes, rotations, strict=True):
            track = self.agents[agent]
            self._record(
                "boxes3d",
                frame=index,
                track=track.id,
                category=track.category,
                centre=centre,
                size=size,
                rotation=rotation,
            )
        for view in frame.views:
            for agent, box, visible in view.boxes:
                track, camera = self.agents[agent], view.camera.name
                self._record(
                    "boxes2d",
                    camera=camera,
                    frame=index,
                    track=track.id,
                    category=track.category,
                    box=box,
                    visible=round(visible, 4),
                )
            if self.controls:
                self._add_controls(frame, view)
        in_parallel(lambda view: self._add_pictures(index, view), frame.views)

    def _add_pictures(self, index: int, view: Controls) -> None:
        depth = encode_depth(np.where(view.guessed & (view.semantics == OTHERS), 0, view.depth))
        for kind, picture in (("depth", depth), ("semantics", view.semantics), ("instances", view.instances)):
            write_png(frame_file(self.folder / "labels" / kind / view.camera.name, index), picture)

    def _add_controls(self, frame: Frame, view: Controls) -> None:
        pictures = {
            "draft": view.draft,
            "seen": cv2.cvtColor((255 * view.seen + 0.5).astype(np.uint8), cv2.COLOR_GRAY2RGB),
            "hdmap": self.renderer.hdmap(frame, view),
            "boxes": self.renderer.boxes(frame, view),
            "overlay": self.renderer.boxes(frame, view, over=view.draft),
        }
        for kind, picture in pictures.items():
            self._append(f"controls/{kind}/{view.camera.name}", picture)

    def add_pictures(self, index: int, pictures: Sequence[Picture]) -> None:
        """A frame's pictures follow its labels."""
        for name, picture in zip(self._overview.names, pictures, strict=True):
            self._append(f"cameras/{name}", picture)
            if self.lossless:
                write_png(frame_file(self.folder / "frames" / name, index), picture)
        self._append("video", self._overview.draw(self._times.pop(index), pictures), quality=20)
