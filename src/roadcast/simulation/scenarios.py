"""What is driven: a sentence, a script or a recorded scene, alone or in a suite."""

import contextlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, about, read_json, read_text, validating
from roadcast.formats.scene_file import load_scene
from roadcast.geometry.camera import Camera, Record
from roadcast.pipeline.authoring import BUILT, DIFFUSION, Brief, network_of, script_of, warn_of
from roadcast.render.voxelise import levelled
from roadcast.scene.scene import Scene
from roadcast.simulation.route import Route
from roadcast.traffic.calls import MAX_SECONDS
from roadcast.traffic.director import produce
from roadcast.traffic.live import LiveScript, LiveTraffic
from roadcast.traffic.network import Network
from roadcast.traffic.replay import logged_states

BUILT_IN = Path(__file__).with_name("suite.json")
MAX_SCENARIOS, MAX_TIME_LIMIT, _MAX_MEGABYTES = 1000, 600, 4


class Scenario(Record):
    """`DriveEnv` describes the fields."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")] = "scenario"
    text: str | None = None
    script: Any = None
    scene: Any = None
    road: Any = BUILT
    duration: Annotated[float, Field(ge=0.5, le=MAX_SECONDS)] | None = None
    start: float | None = None
    time_limit: Annotated[float, Field(ge=0.5, le=MAX_TIME_LIMIT)] | None = None

    @field_validator("scene", "road")
    @classmethod
    def _is_no_json(cls, given: Any) -> Any:
        if isinstance(given, dict | list | int | float):
            raise ValueError("must be the name of a file")
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(source is not None for source in (self.text, self.script, self.scene)) != 1:
            raise ValueError('give one of a "text", a "script" and a "scene"')
        if self.scene is not None and (self.road != BUILT or self.duration):
            raise ValueError("a road and a duration apply only to a sentence or a script")
        if self.scene is None and self.start is not None:
            raise ValueError("a start time applies only to a scene")
        if self.road in (DIFFUSION, None):
            raise ValueError("give built or a map as the road; to use a drawn one, save it with `roadcast scene`")
        return self


class _Suite(Record):
    format: Literal[1] = 1
    scenarios: Annotated[list[Scenario], Field(min_length=1, max_length=MAX_SCENARIOS)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        name, count = Counter(scenario.name.lower() for scenario in self.scenarios).most_common(1)[0]
        if count > 1:
            raise ValueError(f'each scenario needs a "name" of its own, but {count} are called {name!r}')
        return self


def load_suite(path: PathLike | None) -> list[Scenario]:
    """A JSON file, whose scenarios name files relative to it; or a text file with a sentence a line."""
    file = BUILT_IN if path is None else Path(path)
    if file.suffix.lower() == ".txt":
        lines = enumerate((line.strip() for line in read_text(file, _MAX_MEGABYTES).splitlines()), 1)
        sentences = [Scenario(name=f"line-{n}", text=line) for n, line in lines if line and line[0] != "#"]
        with validating(file):
            return _Suite(scenarios=sentences).scenarios
    return [
        scenario.model_copy(
            update={
                name: file.absolute().parent / given
                for name in ("script", "scene", "road")
                if isinstance(given := getattr(scenario, name), str) and (name, given) != ("road", BUILT)
            }
        )
        for scenario in read_json(file, _Suite, _MAX_MEGABYTES).scenarios
    ]


class Draw(NamedTuple):
    """A scenario with everything decided."""

    traffic: LiveTraffic
    route: Route
    time_limit: float


class Source(NamedTuple):
    """A scenario whose sentence or files have been read."""

    draw: Callable[[int], Draw]
    """From a seed."""
    rig: tuple[Camera, ...] | None


def _naming(scenario: Scenario) -> contextlib.AbstractContextManager[None]:
    """Say which scenario of a suite a mistake is in."""
    return about(f"scenario {scenario.name}") if "name" in scenario.model_fields_set else contextlib.nullcontext()


def open_scenario(scenario: Scenario) -> Source:
    with _naming(scenario):
        return _scripted(scenario) if scenario.scene is None else _recorded(scenario)


def _scripted(scenario: Scenario) -> Source:
    script, unused = script_of(Brief(text=scenario.text, script=scenario.script))
    if unused:
        warn_of(unused)
    script = script.model_copy(update={"duration": scenario.duration or script.duration})
    road = network_of(scenario.road)

    def draw(seed: int) -> Draw:
        with _naming(scenario):
            production = produce(script, seed, *road)
        seconds = scenario.time_limit or 3 * production.scene.ego.states[-1][0] + 15
        traffic = LiveScript(production, seconds)
        return Draw(traffic, Route(traffic.scene, production.network, production.cast.ego.pace), seconds)

    return Source(draw, None)


def _recorded(scenario: Scenario) -> Source:
    scene = scenario.scene if isinstance(scenario.scene, Scene) else load_scene(scenario.scene)
    scene = levelled(scene.model_copy(update={"photos": [], "occupancy": []})).scene
    scene = scene.starting_at(start) if (start := scene.checked_time(scenario.start)) else scene
    if not 0.5 <= (length := scene.ego.states[-1][0]) <= MAX_TIME_LIMIT:
        raise InputError(f"the ego's track must go on for 0.5 to {MAX_TIME_LIMIT} s after the start, not {length:g}")
    seconds = scenario.time_limit or min(1.5 * length + 5, MAX_TIME_LIMIT)
    states, route = logged_states(scene, scene.agents, seconds), Route(scene, Network(scene.map))
    return Source(
        lambda seed: Draw(LiveTraffic(scene.model_copy(update={"seed": seed}), states), route, seconds), scene.rig
    )
