"""The closed loop's Gymnasium face, `roadcast:Drive-v0`."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import cv2
import gymnasium
import numpy as np
from pydantic import BeforeValidator

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, validating
from roadcast.formats.images import Picture
from roadcast.formats.scene_file import load_rig
from roadcast.geometry import rig as rigs
from roadcast.geometry.camera import Camera, Record
from roadcast.pipeline.request import Names, ViewSize, split_names
from roadcast.pipeline.video_models import DRAFT, open_model
from roadcast.pipeline.video_models.base import Drafted, Options, Plan, VideoModel
from roadcast.render.birdseye import BirdsEye, caption
from roadcast.render.renderer import Renderer
from roadcast.scene.roadmap import RoadMap
from roadcast.scene.scene import Scene
from roadcast.simulation.controls import Control, action_space, command
from roadcast.simulation.episode import Episode
from roadcast.simulation.scenarios import Scenario, Source, load_suite, open_scenario
from roadcast.simulation.senses import Observation, Sense, Senses, observation_space
from roadcast.traffic.script import Script
from roadcast.traffic.vehicles import STEP

_FAILURES = ("collision", "off_road", "off_route")
_ROWS, _VIEWS_ACROSS = 256, 3  # of a rendered picture


class _Settings(Record):
    observe: Annotated[tuple[Sense, ...], BeforeValidator(split_names)]
    control: Control
    cameras: Names
    size: ViewSize
    render_mode: Literal["rgb_array"] | None


class DriveEnv(gymnasium.Env):
    """Drive a car at 10 Hz among traffic that reacts to it. docs/driving.md describes observations and actions.

    Args:
        text: A sentence. With no sentence, script or scene, each seed picks a scenario of the suite.
        script: A script, or its file.
        scene: A scene or its file, such as an imported log.
        suite: A file of scenarios. By default the built-in one.
        road: For a sentence or script: "built", or a map.
        duration: For a sentence or script: the least length of its own drive in seconds, which sets the goal.
        start: For a scene: the time at which to take over.
        time_limit: Seconds after which an episode is truncated. By default it is generous for the scenario.
        observe: Besides "ego" and "route": cameras, depth, semantics, occupancy, objects, map, signal.
        control: "steering" for steering and acceleration, or "waypoints".
        model: "small", a model folder, or "draft" for geometry only.
        rig: "nuscenes", "front", a rig file or cameras. By default the scene's own, or else the nuScenes six.
        cameras: Which of the rig's cameras to draw, in this order. By default the most forward one.
        size: Of each view.
        device: For the model: auto, cpu or cuda.
        render_mode: "rgb_array" for the cameras beside a bird's-eye view.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": round(1 / STEP)}  # noqa: RUF012

    def __init__(
        self,
        text: str | None = None,
        script: Script | dict | PathLike | None = None,
        scene: Scene | PathLike | None = None,
        suite: PathLike | None = None,
        road: RoadMap | PathLike | None = None,
        duration: float | None = None,
        start: float | None = None,
        time_limit: float | None = None,
        observe: Sequence[str] = ("cameras",),
        control: Control = "steering",
        model: PathLike = "small",
        rig: Sequence[Camera] | PathLike | None = None,
        cameras: Sequence[str] = (),
        size: tuple[int, int] | str = (224, 128),
        device: str = "auto",
        render_mode: str | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if value is not None}
        asked = {name: given[name] for name in Scenario.model_fields if name in given}
        with validating(""):
            self.settings = settings = _Settings.model_validate({key: given.get(key) for key in _Settings.model_fields})
            if asked.keys() <= {"time_limit"}:
                scenarios = [Scenario(**dict(scenario) | asked) for scenario in load_suite(suite)]
            elif suite is None:
                scenarios = [Scenario(**asked)]
            else:
                raise InputError(f"a suite has its own scenarios; give no {min(asked.keys() - {'time_limit'})} with it")
            self.model = open_model(model if "cameras" in settings.observe else DRAFT, Options(device=device))
        self.scenarios: dict[str, Source] = {scenario.name: open_scenario(scenario) for scenario in scenarios}
        own = load_rig(rig) if isinstance(rig, str | os.PathLike) else tuple(rig or ())
        self._cameras = {
            name: self._chosen(own or source.rig or rigs.NUSCENES) for name, source in self.scenarios.items()
        }
        views = len(next(iter(self._cameras.values())))
        self.observation_space = observation_space(settings.observe, views, settings.size)
        self.action_space, self.render_mode = action_space(settings.control), render_mode
        self.episode: Episode | None = None
        self._loaded = False

    def _chosen(self, rig: Sequence[Camera]) -> tuple[Camera, ...]:
        chosen = rigs.select(rig, self.settings.cameras) or (rigs.most_forward(rig),)
        return tuple(camera.resized(self.settings.size) for camera in chosen)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        """`options` may name the "scenario". The info's seed and scenario give the same episode again."""
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**31)) if seed is None else seed % 2**63
        names = list(self.scenarios)
        asked = {"scenario": names[seed % len(names)], **(options or {})}
        if len(asked) > 1 or (name := asked["scenario"]) not in names:
            raise InputError(f'the only option is "scenario", which is one of {", ".join(names)}; not {options}')
        traffic, route, seconds = self.scenarios[name].draw(seed)
        self.cameras = self._cameras[name]
        renderer = Renderer(traffic.scene, rigs.clockwise(self.cameras))
        self.episode = episode = Episode(traffic, renderer.world, route, seconds)
        finish = self._live_model(episode, renderer.cameras)
        self._senses = Senses(episode, renderer, self.cameras, self.settings.observe, finish)
        self._birds_eye: BirdsEye | None = None
        self._identity = {"scenario": name, "seed": seed}
        return self._observe(), episode.info() | self._identity

    def _live_model(self, episode: Episode, strip: tuple[Camera, ...]) -> Callable[[Drafted], Sequence[Picture]]:
        plan = Plan(episode.world.scene, strip, np.arange(round(episode.seconds / STEP) + 1) * STEP, 1 / STEP, [])
        self.model.check(plan)
        if not self._loaded and type(self.model).live is not VideoModel.live:  # which refuses
            if "torch" in sys.modules and multiprocessing.current_process().daemon:
                sys.modules["torch"].set_num_threads(1)  # a vector environment's worker; forked thread pools hang
            self.model.load()
            self._loaded = True
        return self.model.live(plan)

    def _observe(self) -> Observation:
        observation = self._senses.observe()
        self._pictures = observation["cameras"].copy() if self.render_mode and "cameras" in observation else None
        return observation

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict]:
        """The reward is the share of the route gained, less 1 for a collision or for leaving the road or route."""
        episode = self.episode
        if episode is None or episode.outcome != "driving":
            raise gymnasium.error.ResetNeeded("there is no episode under way; call reset")
        before = episode.progress
        episode.step(*command(action, self.settings.control, float(episode.ego["speed"])))
        failed = episode.outcome in _FAILURES
        ended, truncated = failed or episode.outcome == "arrived", episode.outcome == "timeout"
        return self._observe(), episode.progress - before - failed, ended, truncated, episode.info() | self._identity

    def render(self) -> Any:
        """What the policy's cameras show, or their drafts if it observes none, beside a bird's-eye view."""
        if not self.render_mode or (episode := self.episode) is None:
            return None
        views = _tiled(self._senses.drafts() if self._pictures is None else self._pictures)
        self._birds_eye = self._birds_eye or BirdsEye(episode.world, (_ROWS, len(views)))
        ahead = episode.route.at(np.linspace(episode.distance, max(episode.route.goal, episode.distance), 200))
        if episode.outcome != "driving":
            caption(views, f"{episode.outcome.replace('_', ' ')} {episode.info()['hit']}")
        return np.hstack([views, self._birds_eye.show(episode.snapshot(), np.column_stack([ahead.real, ahead.imag]))])


def _tiled(pictures: np.ndarray) -> Picture:
    width = 2 * round(pictures.shape[2] * _ROWS / pictures.shape[1] / 2)
    tiles = [cv2.resize(picture, (width, _ROWS)) for picture in pictures]
    across = min(len(tiles), _VIEWS_ACROSS)
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % across)
    return np.vstack([np.hstack(tiles[first : first + across]) for first in range(0, len(tiles), across)])
