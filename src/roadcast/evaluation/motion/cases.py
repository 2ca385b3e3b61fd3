"""A file of cases: sentences, and what their scenes must show."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from roadcast.errors import InputError
from roadcast.formats.files import read_json, read_text
from roadcast.geometry.camera import Record
from roadcast.scene.classes import Category
from roadcast.scene.roadmap import Side
from roadcast.scene.scene import TimeOfDay, Weather
from roadcast.scene.tracks import EGO

MAX_MEGABYTES = 4
_UNITS = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704}

ARGUMENTS = {
    "begin": "of place distance speed", "move": "", "stand": "seconds", "hold_speed": "speed",
    "accelerate": "speed", "brake": "speed", "brake_hard": "", "stop": "", "stop_at_line": "", "start": "",
    "reverse": "distance", "park": "side", "pull_out": "side", "turn": "side", "go_straight": "", "u_turn": "",
    "change_lane": "side", "swerve": "side", "merge": "", "exit": "", "wrong_way": "", "run_red_light": "",
    "run_stop_sign": "", "cut_in": "of side", "cut_out": "of side", "overtake": "of side", "follow": "of distance",
    "yield": "of", "oncoming": "of", "cross_traffic": "of side", "collide": "of", "walk_along": "of side",
    "cross": "of side", "dart_out": "of side behind",
}  # fmt: skip
"""Each action, and the arguments that it takes."""
Feature = Literal[
    "street", "country", "highway", "junction", "crossroads", "t_junction", "roundabout", "on_ramp", "off_ramp",
    "lights", "no_lights", "stop_sign", "crossing", "curve", "curve_left", "curve_right", "keep_left", "keep_right",
    "one_way",
]  # fmt: skip
Direction = Literal["ahead", "behind", "left", "right"]
Kind = Category | Literal["vehicle", "thing"]


def _metres_per_second(value: object) -> object:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(m/s|km/h|mph)", value) if isinstance(value, str) else None
    return float(match[1]) * _UNITS[match[2]] if match else value


Amount = Annotated[float, Field(ge=0)]


class Expectation(Record):
    who: str = EGO
    does: str
    of: str = EGO
    """The other party."""
    side: Side | None = None
    place: list[Direction | Literal["same_lane"]] = Field(default_factory=list)
    behind: str | None = None
    speed: Annotated[Amount, BeforeValidator(_metres_per_second)] | None = None
    distance: Amount | None = None
    seconds: Amount | None = None
    at: tuple[Amount, str] | None = None
    """It starts so many metres from that actor."""
    after: Annotated[int, Field(ge=0)] | None = None
    """An earlier expectation of the case, counted from 0."""
    never: bool = False
    otherwise: list["Expectation"] = Field(default_factory=list)
    """Any of these will do instead."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.does not in ARGUMENTS:
            raise ValueError(f"{self.does!r} is not one of {', '.join(ARGUMENTS)}")
        taken = ARGUMENTS[self.does].split()
        if extra := self.model_fields_set - {"who", "does", "at", "after", "never", "otherwise", *taken}:
            raise ValueError(f"{self.does} takes no {min(extra)}")
        if "of" in taken and self.of == self.who and (self.does != "begin" or self.place or self.distance):
            raise ValueError(f'{self.does} needs another actor as its "of"')
        if any(other.never or other.after is not None or other.otherwise for other in self.otherwise):
            raise ValueError('"never", "after" and "otherwise" belong on the first alternative, and cover all')
        return self

    @property
    def actors(self) -> set[str]:
        own = {self.who, self.of, self.behind or EGO, self.at[1] if self.at else EGO}
        return own.union(*(other.actors for other in self.otherwise))

    def __str__(self) -> str:
        details = self.model_dump(exclude_defaults=True, exclude={"who", "does", "never", "otherwise"})
        listed = ", ".join(f"{key} {round(v, 1) if isinstance(v, float) else v}" for key, v in details.items())
        own = f"{self.who} {self.does}" + (f" ({listed})" if listed else "")
        return " or ".join([own, *map(str, self.otherwise)])


class Case(Record):
    text: str | None = None
    file: Path | None = None
    """With `line`, counted from 1, in place of the text."""
    line: Annotated[int, Field(ge=1)] | None = None
    refused: bool = False
    actors: Annotated[dict[str, Kind | list[Kind]], Field(max_length=4)] = Field(default_factory=dict)
    expect: Annotated[list[Expectation], Field(max_length=32)] = Field(default_factory=list)
    weather: Weather | None = None
    time_of_day: TimeOfDay | None = None
    road: list[Feature] = Field(default_factory=list)
    lanes: Annotated[int, Field(ge=1)] | None = None
    density: Literal["empty", "light", "heavy"] | None = None
    pace: Literal["slow", "medium", "fast"] | None = None
    traffic_only: list[Direction] = Field(default_factory=list)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.text is None) == (self.file is None) or (self.file is None) != (self.line is None):
            raise ValueError('a case needs either "text", or "file" and "line"')
        if self.file and (self.file.is_absolute() or ".." in self.file.parts):
            raise ValueError('"file" must lie under the root')
        asked = self.model_dump(exclude_defaults=True, exclude={"text", "file", "line", "refused"})
        if self.refused == bool(asked):
            raise ValueError('a case either is "refused" or expects something')
        if EGO in self.actors:
            raise ValueError("the ego is always an actor; do not list it")
        for index, expectation in enumerate(self.expect):
            if unknown := expectation.actors - {EGO, *self.actors}:
                raise ValueError(f"{min(unknown)!r} is not among the actors")
            if expectation.after is not None and (expectation.after >= index or self.expect[expectation.after].never):
                raise ValueError('"after" must name an earlier expectation of something that happens')
        return self

    def sentence(self, root: Path) -> str:
        if self.file is None or self.line is None:
            return self.text or ""
        lines = read_text(root / self.file, MAX_MEGABYTES).splitlines()
        if self.line > len(lines):
            raise InputError(f"{root / self.file}: has no line {self.line}")
        return lines[self.line - 1]


class CaseFile(Record):
    format: Literal[1]
    labels: str = ""
    """Where the expectations came from."""
    cases: Annotated[list[Case], Field(min_length=1, max_length=5000)]


def load_cases(path: Path) -> list[Case]:
    return read_json(path, CaseFile, MAX_MEGABYTES).cases
