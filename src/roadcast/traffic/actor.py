"""The controls of one scripted agent, through which manoeuvres drive it."""

import cmath
import math
from collections.abc import Callable, Iterator
from typing import Any

from roadcast.traffic import lane_choice
from roadcast.traffic.contact import Box
from roadcast.traffic.lineup import Lineup
from roadcast.traffic.network import Network, Way
from roadcast.traffic.roles import Role
from roadcast.traffic.vehicles import NOWHERE, STEP, Agents

Act = Iterator[bool]
"""A manoeuvre yields once a step: False while it is still waiting for its moment, True once it can be seen."""


class Actor:
    def __init__(
        self, number: int, role: Role, agents: Agents, lineup: Lineup, network: Network, company: dict[str, "Actor"]
    ) -> None:
        self.number, self.role, self.company = number, role, company
        self.agents, self.lineup, self.network = agents, lineup, network
        self.state: Any = agents[number]
        self.length, self.width = role.size[:2]
        self.pace = role.pace
        self.way: Way | None = None
        """Its way through the first junction."""
        self.crashed = False
        self.routine: Act | None = None
        """Steering that goes on after the step that began it."""

    @property
    def speed(self) -> float:
        return float(self.state["speed"])

    @property
    def place(self) -> complex:
        return complex(self.state["x"], self.state["y"])

    @property
    def direction(self) -> complex:
        return cmath.rect(1, self.state["heading"])

    @property
    def box(self) -> Box:
        return self.state["x"], self.state["y"], self.state["heading"], self.length, self.width

    @property
    def point(self) -> int:
        return int(self.state["point"])

    @property
    def shifting(self) -> bool:
        return bool(self.state["odometer"] < self.state["shift_end"])

    def sees(self, other: "Actor") -> complex:
        """Where another's centre is: ahead in the real part, to the left in the imaginary.

        On a bend, both are measured along the lane.
        """
        plain, network = (other.place - self.place) / self.direction, self.network
        metres = math.copysign(abs(plain), plain.real)
        if self.point < 0 or abs(plain.real) < abs(plain.imag) or (there := network.ahead(self.point, metres)) < 0:
            return plain
        (start, leaving), (end, arriving) = network.pose(self.point), network.pose(there)
        along = abs(end - start) * math.copysign(1, plain.real)
        return along + (other.place - end) / arriving - (self.place - start) / leaving

    def gap_to(self, other: "Actor") -> float:
        """From its front to the other's rear."""
        return self.sees(other).real - (self.length + other.length) / 2

    def lead_over(self, other: "Actor") -> float:
        """From the other's front to its rear."""
        return -self.sees(other).real - (self.length + other.length) / 2

    def nearing(self, other: "Actor", seconds: float, metres: float = 6) -> bool:
        """Whether another is within some metres, or would be after some seconds at the speed that they close."""
        apart = other.place - self.place
        relative = self.speed * self.direction - other.speed * other.direction
        closing = (relative * apart.conjugate()).real / max(abs(apart), 0.1)
        return abs(apart) - (self.length + other.length) / 2 < metres + seconds * max(closing, 0)

    def meets(self, other: "Actor") -> bool:
        return bool(self.state["meets"] >> other.number & 1)

    def aim(self, speed: float, rate: float = 2.0) -> None:
        self.state["wanted_speed"], self.state["rate"], self.state["halt"] = speed, rate, NOWHERE

    def resume(self) -> None:
        if self.state["wanted_speed"] <= 0 or self.state["halt"] < NOWHERE:
            self.aim(self.pace)

    def halt_in(self, metres: float) -> None:
        self.state["halt"] = self.state["odometer"] + metres

    def beside(self, side: str) -> int:
        """The point of the next lane on a side, or -1."""
        return int(self.network.points[side][self.point]) if self.point >= 0 else -1

    def is_clear(self, point: int) -> bool:
        return lane_choice.is_clear(self.network.points, self.agents, self.lineup, self.number, point)

    def shift(self, point: int, offset: float, seconds: float) -> Act:
        """Move over to an offset from a point's lane, in about so many seconds."""
        self.resume()
        speed = (self.speed + max(self.speed, min(self.state["wanted_speed"], self.speed + 3))) / 2
        metres = max(speed * seconds, 2 * self.length + 1)
        lane_choice.steer_to(self.network.points, self.agents, self.number, int(point), float(offset), float(metres))
        yield from until(lambda: not self.shifting)


def until(condition: Callable[[], object], seconds: float = math.inf, seen: bool = True) -> Act:
    """Wait for a condition, or for some seconds at most."""
    while seconds > 1e-6 and not condition():
        seconds -= STEP
        yield seen


def hold(seconds: float, seen: bool = True) -> Act:
    return until(lambda: False, seconds, seen)
