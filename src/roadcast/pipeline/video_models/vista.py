"""Vista in `generate`: the first frame and the ego's path, or another action, in; one forward view out."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from roadcast.checkpoints.svd_folder import UNET, VAE
from roadcast.checkpoints.vista import VistaInfo
from roadcast.errors import InputError
from roadcast.formats.images import Picture
from roadcast.geometry import pose, rig
from roadcast.geometry.trajectory import Trajectory
from roadcast.models.svd import to_images, to_pictures
from roadcast.models.vista import FRAMES, GIVEN, Action
from roadcast.pipeline.video_models.base import Drafted, Options, Plan
from roadcast.pipeline.video_models.full_size import FullSize
from roadcast.sampling.svd import CHUNKS
from roadcast.sampling.vista import Rollout, between_joins, vista_parts

COMMANDS = {"right": 0, "left": 1, "stop": 2, "straight": 3}
WAYPOINTS = np.array([6, 12, 18, 24])
"""The frames of a round that its action describes. The nuScenes clips that taught it have 12 a second."""
RATES = (8, 15)
_TRAINED = ((128, 72), (72, 40))  # in latents
_AHEAD = np.radians(30)
_LAST_STRETCH = 0.25  # seconds over which a path's final velocity is taken


def trajectory_action(ego: Trajectory, start: float, fps: float) -> Action:
    """A round's stretch of the path, x right and y forward of where it starts. A path that ends is carried on."""
    times, before = start + WAYPOINTS / fps, max(ego.end - _LAST_STRETCH, ego.times[0])
    last, earlier = ego.pose([ego.end, before])[:, :3, 3]
    poses = ego.pose(times)
    poses[:, :3, 3] += np.maximum(times - ego.end, 0)[:, None] * (last - earlier) / max(ego.end - before, 1e-6)
    forward, left = (pose.invert(ego.pose(start)) @ poses)[:, :2, 3].T
    return {"trajectory": np.column_stack([-left, forward]).round(4).ravel().tolist()}


class Model(FullSize):
    record, denoiser = VistaInfo, UNET
    takes = (*FullSize.takes, "command", "goal")
    fps, frames = 12.0, FRAMES
    front_only = True
    lookahead = float(WAYPOINTS[-1] / RATES[0])
    labels = "none"

    def __init__(self, name: str, folder: Path, options: Options) -> None:
        super().__init__(name, folder, options)
        reduction = self.info.vae.reduction
        self.trained = [(columns * reduction, rows * reduction) for columns, rows in _TRAINED]
        self.size, self.multiple = self.trained[0], reduction * 2 ** (len(self.info.unet.block_out_channels) - 1)

    def check(self, plan: Plan) -> None:
        super().check(plan)
        camera, *others = plan.cameras
        if others or abs(camera.yaw) > _AHEAD:
            raise InputError("Vista draws one camera, which looks ahead; leave out --cameras, or name only that one")
        if not RATES[0] <= plan.fps <= RATES[1]:
            raise InputError(
                f"Vista makes {RATES[0]} to {RATES[1]} frames a second, not {plan.fps:g}; it knows 12 best"
            )
        rounds = len(self._actions(plan))
        self.make_room(vista_parts(self.info, camera.size), rounds)
        if camera.size not in self.trained:
            sizes = " and ".join(f"{width}x{height}" for width, height in self.trained)
            plan.notes.append(f"Vista was trained at {sizes}; at other sizes its pictures may fall apart.")
        if not plan.steered:
            plan.notes.append("With no trajectory, Vista chooses its own path; the run's poses only assume one.")
        if self.options.goal and rounds > 1:
            plan.notes.append(f"A goal is a place in the photo, so it steers only the first {FRAMES} frames.")
        if (chunk := self.placement.parts[VAE].chunk) < CHUNKS[0]:
            plan.notes.append(f"To fit in memory, {chunk} frames are decoded at once, not the authors' {CHUNKS[0]}.")

    def read_networks(self) -> dict[str, Any]:
        self.rollout = Rollout(self.folder, self.info, self.placement)
        return self.rollout.parts

    def finish(self, drafts: Iterable[Drafted], plan: Plan) -> Iterator[Sequence[Picture]]:
        actions, pending = self._actions(plan), iter(drafts)
        settings = between_joins(self.sampling) if len(actions) > 1 else self.sampling
        self.description |= {"sampling": settings.model_dump(), "actions": actions}
        first = next(pending)
        if first.given[0] is None:
            plan.notes.append(
                "There is no photo, so Vista starts from the draft's first frame, and sees no more of it."
            )
        yield first.pictures
        images = self.rollout.frames(to_images(np.stack(first.pictures)), actions, settings, plan.scene.seed)
        ignored = 0
        for drafted, image in zip(pending, itertools.islice(images, 1, None), strict=False):
            ignored += drafted.given[0] is not None
            yield list(to_pictures(image[None]))
        if ignored:
            plan.notes.append(f"Vista starts from one picture, so {ignored} later ones were not used.")

    def _actions(self, plan: Plan) -> list[Action]:
        """One for each round."""
        options, stride = self.options, FRAMES - GIVEN
        rounds = max(1, math.ceil((len(plan.times) - GIVEN) / stride))
        if plan.steered:
            ego = plan.scene.ego_trajectory()
            return [trajectory_action(ego, start, plan.fps) for start in plan.times[::stride][:rounds]]
        if options.goal:
            return [{"goal": _goal_in_view(options.goal, plan)}, *[{}] * (rounds - 1)]
        if options.command:
            return [{"command": [COMMANDS[options.command]]}] * rounds
        if options.speed is not None:  # in km/h, and always learned beside the steering wheel's angle
            return [{"speed": [3.6 * options.speed * self.fps / plan.fps] * 4, "angle": [0.0] * 4}] * rounds
        return [{}] * rounds


def _goal_in_view(pixel: tuple[float, float], plan: Plan) -> list[float]:
    """From the photo's pixels to shares of the output's width and height."""
    view = plan.cameras[0]
    (photo,) = rig.select(plan.scene.rig or (), [view.name])
    shares = (view.to_pixels(photo.to_rays(np.array(pixel))) + 0.5) / view.size
    if not ((shares >= 0) & (shares <= 1)).all():
        raise InputError(
            f"the goal {pixel[0]:g} {pixel[1]:g} is outside the {photo.width}x{photo.height} photo, or in a margin "
            f"that is cropped for {view.width}x{view.height}; give X from its left and Y from its top, in pixels"
        )
    return shares.tolist()
