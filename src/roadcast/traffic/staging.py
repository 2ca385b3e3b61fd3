"""Putting each of a cast on a map, at the first spot where all of them fit."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import shapely

from roadcast.traffic.casting import Cast
from roadcast.traffic.network import SIGN, Network, Way
from roadcast.traffic.roles import Role
from roadcast.traffic.script import JUNCTIONS
from roadcast.traffic.siting import control_of, expected_seconds
from roadcast.traffic.spots import FEATURES, candidate_spots
from roadcast.traffic.vehicles import Agents, new_agents

_TRIES = 400
_ARRIVALS = {"oncoming": np.pi, "cross_left": -np.pi / 2, "cross_right": np.pi / 2}  # headings, from the ego's


class Misfit(Exception):
    """The cast does not fit at this spot. The message completes "found no ..."."""


@dataclass
class Stage:
    agents: Agents
    """In the cast's order."""
    approach: int | None = None
    """The lane by which the ego enters the junction of the story."""
    to_line: float = 0
    """From the ego's centre to that lane's end, or to the crossing of the story."""
    ways: dict[int, Way] = field(default_factory=dict)


def stage(cast: Cast, network: Network, built: bool, rng: np.random.Generator) -> Stage:
    """On a built road the story is set at the origin; on any other map, wherever it fits."""
    sought = "crossing" if cast.script.road.crossing else cast.kind.replace("_", "-")
    misfit = Misfit("junction" if cast.kind in JUNCTIONS else sought)
    spots = list(itertools.islice(candidate_spots(cast, network, built, rng), _TRIES))
    for count, (strict, (point, approach)) in enumerate(itertools.product((True, False), spots)):
        try:
            return _Placer(cast, network, approach, strict, rng).place_all(point, built)
        except Misfit as error:
            misfit = error if count == len(spots) or not built else misfit
    raise misfit


class _Placer:
    def __init__(
        self, cast: Cast, network: Network, approach: int | None, strict: bool, rng: np.random.Generator
    ) -> None:
        """If `strict`, whoever is not told to turn must be able to go straight on."""
        self.strict = strict
        self.cast, self.network, self.rng = cast, network, rng
        self.result = Stage(new_agents(len(cast.order)), approach)
        self.anchors: dict[str, int] = {}

    def place_all(self, focus: int, built: bool) -> Stage:
        cast, network, result, ego = self.cast, self.network, self.result, self.cast.ego
        self.focus = self._need(focus, "lane for the ego to start in")
        self._check_signal()
        result.to_line = self._run_up()
        if cast.kind == "on_ramp":
            self.ramp = network.lanes_beside(focus, cast.keep)[-1]
            if focus == self.ramp:
                focus = self._need(network.shifted(focus, SIGN[network.centre_side]), "lane beside the ramp")
        self.start = self._need(network.ahead(focus, -result.to_line), "road long enough before that spot")
        if not built and result.approach is None:
            self._need(network.ahead(self.start, 0.7 * ego.pace * expected_seconds(cast)), "road long enough")
        for number, role in enumerate(cast.order):
            self._place(number, role)
        for side in cast.script.traffic.where:
            self._need(network.shifted(self.start, SIGN.get(side, 0)), f"lane on the {side}")
        return result

    @staticmethod
    def _need(point: int | None, what: str) -> int:
        if point is None or point < 0:
            raise Misfit(what)
        return point

    def _check_signal(self) -> None:
        approach, network = self.result.approach, self.network
        if approach is not None and (control := control_of(self.cast.script)):
            index = network.points["signal"][network.last[approach]]
            found = network.map.signals[index].kind if index >= 0 else None
            wanted = {"lights": "light", "stop": "stop"}.get(control)
            if found != wanted and self.cast.kind != "roundabout":
                raise Misfit(f"junction with {f'a {wanted} signal' if wanted else 'no signal'} for the ego")

    def _run_up(self) -> float:
        """How far before the story's junction, crossing, ramp or curve the ego starts."""
        cast, ego = self.cast, self.cast.ego
        if cast.kind == "on_ramp":
            return 25.0
        if self.result.approach is None:
            walkers = [role.ahead for role in cast.order if role.crossing]
            return (walkers or [3.5 * ego.speed + 8])[0] + 2 if cast.script.road.crossing else 12
        needs = []
        queued = ego.speed == 0 and not ego.place.startswith("kerb")
        for role in cast.order:
            if role.lane is None or (queued and role.speed != 0 and role.ahead <= 0):
                continue
            waits = role.speed == 0 and (queued or role.lead_up(FEATURES) == 0) and not role.place.startswith("kerb")
            braking = role.pace**2 / 5 * bool(role.first("stop_at_line") or cast.script.road.light)
            driving = max(2.4 * role.pace, braking + role.pace) + role.lead_up(FEATURES)
            driving += 20 * bool(role.first("pull_out"))
            needs.append(role.ahead + role.size[0] / 2 + (0 if waits else driving))
        return max(needs)

    def _place(self, number: int, role: Role) -> None:
        network, agent, cast = self.network, self.result.agents[number], self.cast
        agent["length"], agent["width"] = role.size[:2]
        agent["on_foot"], agent["scripted"] = role.on_foot, True
        if role.place in _ARRIVALS and self.result.approach is not None and cast.kind != "off_ramp":
            point, left = self._at_junction(role), 0.0
        else:
            point, left = self._along_road(role)
        self.anchors[role.agent.id] = point
        place, direction = network.pose(point, left)
        if role.place.startswith("pavement"):
            place, direction = self._on_pavement(role, place, direction)
        against = role.first("wrong_way") is not None and (role is not cast.ego or cast.script.road.one_way)
        agent["x"], agent["y"] = place.real, place.imag
        agent["heading"] = np.angle(-direction if against else direction)
        agent["point"] = -1 if role.on_foot or against else point
        agent["offset_from"] = agent["offset_to"] = left
        agent["speed"] = agent["wanted_speed"] = role.speed
        if not role.on_foot:
            self._check_lanes(role, network.ahead(self.start, 30) if role.place == "ramp" else point)
            self._route(number, role, point)

    def _along_road(self, role: Role) -> tuple[int, float]:
        network, place = self.network, role.place
        if place == "ramp":
            if self.cast.kind != "on_ramp":
                raise Misfit("on-ramp")
            return self._need(network.ahead(self.ramp, role.ahead - self.result.to_line), "ramp long enough"), 0
        sideways = network.shifted(self.start, role.lane or 0)
        point = network.ahead(sideways, role.ahead) if sideways >= 0 else -1
        if point < 0:
            point = network.ahead(self.start, role.ahead)
            point = network.shifted(point, role.lane or 0) if point >= 0 else -1
        point = self._need(point, f"lane for {role.agent.id} to start in")
        side = role.side
        if place == "oncoming" or place == f"kerb_{network.centre_side}":
            opposite = network.points["opposite"][network.lanes_beside(point, network.centre_side)[-1]]
            if place == "oncoming":
                return self._need(opposite, "oncoming lane"), 0
            if opposite >= 0:
                point, side = opposite, network.keep
        if place.startswith("kerb"):
            point = network.lanes_beside(point, side)[-1]
            return point, network.kerb_offset(point, side, role.size[1])
        edge = role.agent.kind == "bicycle" and not role.on_foot
        return point, SIGN[network.keep] * 0.9 * edge

    def _on_pavement(self, role: Role, place: complex, direction: complex) -> tuple[complex, complex]:
        side = SIGN[role.side]
        crosses = role.crossing
        behind = getattr(crosses, "behind", None)
        if crosses and not behind and role.agent.ahead is None and (crossing := self._crossing()):
            before = self.cast.order[: self.cast.order.index(role)]
            abreast = sum(other.place == role.place and other.agent.ahead is None for other in before)
            place, direction = crossing[0] + 1.3 * abreast * crossing[1], crossing[1]
        if behind:
            cover = self.result.agents[self.cast.order.index(self.cast.roles[behind])]
            along = np.exp(1j * cover["heading"])
            along *= np.sign((along / direction).real)
            hidden = along * (cover["length"] / 2 + 1.3 + 0.4j * side)
            return complex(cover["x"], cover["y"]) + hidden, -1j * side * along
        outwards = 1j * side * direction
        kerb = self.network.kerb_distance(place, outwards)
        place += outwards * (kerb + (0.9 if crosses is not None else 1.9))
        if crosses is not None and role.first("cross", "dart_out", "walk_along") is crosses:
            return place, -outwards
        return place, -direction if getattr(role.first("walk_along"), "towards_ego", False) else direction

    def _crossing(self) -> tuple[complex, complex] | None:
        """Where the ego's route meets the story's crossing: beyond its turn, or else the first."""
        network, way = self.network, self.result.ways.get(0)
        if self.result.approach is None and not self.cast.script.road.crossing:
            return None
        route = [network.ahead(self.focus, metres) for metres in range(-6, 10, 2)]
        turning = way is not None and abs(way.turned) > 0.6
        if way is not None and turning:
            route = [network.ahead(network.first[way.lanes[-1]], -metres) for metres in range(-4, 8, 2)]
        places, directions = zip(*map(network.pose, route), strict=True)
        path = shapely.linestrings([(place.real, place.imag) for place in places])
        met = [part for part in shapely.intersection(network.crossings, path) if part.length > 1]
        centre = complex(*met[0].centroid.coords[0]) if met else places[2 if turning else 3]
        return centre, directions[0]

    def _arm(self, role: Role, turn: str | None) -> int:
        """The last point of the lane by which it comes into the junction."""
        network, (line, heading) = self.network, self.network.pose(self.focus)
        wanted, sign = heading * np.exp(1j * _ARRIVALS[role.place]), SIGN.get(role.side, 0)
        across = len(network.lanes_beside(self.focus, "left") + network.lanes_beside(self.focus, "right"))
        arms, reach = [], 72 if self.cast.kind == "roundabout" else 48 + 3 * across
        for lane in network.approaches:
            end, direction = network.pose(network.last[lane])
            seen = (end - line) / heading
            if abs(seen) < reach and seen.real > 0 and sign * seen.imag >= 0 and (direction / wanted).real > 0.75:
                offered = network.way(lane, turn or "straight") is not None
                if offered or not (turn or self.strict):
                    arms.append((not offered, abs(seen), lane))
        return self._need(network.last[min(arms)[2]] if arms else None, f"junction with a way in for {role.agent.id}")

    def _at_junction(self, role: Role) -> int:
        """On another arm, so far back that it arrives just before the ego."""
        network, result, ego = self.network, self.result, self.cast.ego
        turn = getattr(role.first("turn"), "direction", None)
        last = self._arm(role, turn)
        line, ego_line = network.pose(last)[0], network.pose(self.focus)[0]
        if role.speed == 0:
            return self._need(network.ahead(last, -role.size[0] / 2 + 1), "road long enough")
        seconds = result.to_line / max(ego.pace, 1) + 2.5 * (ego.speed == 0) - self.rng.uniform(0, 0.9)
        seconds += (-1.6 if self.cast.kind == "roundabout" else -0.5 * (turn in SIGN)) + 0.4 * (0 in result.ways)
        metres = max(role.pace * seconds, role.size[0])
        if role.agent.ahead is not None:
            between = result.to_line + abs(line - ego_line) if role.place == "oncoming" else 0
            metres = max(abs(role.ahead) - between, role.size[0] / 2)
        for other, anchor in self.anchors.items():  # behind whoever is on that arm already
            if self.cast.roles[other].place == role.place:
                metres = max(metres, abs(network.pose(anchor)[0] - line) + role.size[0] + 6 + role.pace)
        return self._need(network.ahead(last, -metres), f"road long enough for {role.agent.id}")

    def _check_lanes(self, role: Role, point: int) -> None:
        network = self.network
        if role.lane is None:
            return
        borrows = (
            network.points[network.keep][point] < 0
            and network.across_centre(point) is not None
            and role.may_borrow(network.keep)
        )
        for lane in role.lanes_visited(("overtake",) if borrows else ()):
            self._need(network.shifted(point, lane - role.lane), f"lane for {role.agent.id} to move into")

    def _route(self, number: int, role: Role, point: int) -> None:
        step, network = role.first("turn", "exit"), self.network
        circles = self.cast.kind == "roundabout"
        if not circles and (step is None or role.first("turn", "exit", "u_turn") is not step):
            return
        direction = getattr(step, "direction", "exit") if step else "back" if role.first("u_turn") else "straight"
        moved = role.lanes_visited(FEATURES)[-1] - (role.lane or 0)
        approach = network.approach_from(self._need(network.shifted(point, moved), "lane to turn from"))
        way = None if approach is None else network.way(approach, direction)
        if way is None and moved and not self.strict:
            return  # it will move over by itself
        if way is None:
            raise Misfit(f"{'exit' if direction == 'exit' else f'way {direction}'} from the lane of {role.agent.id}")
        self.result.ways[number] = way
        self.result.agents[number]["route"][: len(way.lanes)] = network.first[list(way.lanes)]
