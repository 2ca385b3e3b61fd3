"""The lane graph, made fit to drive: its ends meet, and its lanes are as long as they can be."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from roadcast.formats.opendrive.reference import Points, Values
from roadcast.formats.opendrive.signals import Post
from roadcast.geometry.curves import to_xy
from roadcast.geometry.trajectory import distances_along
from roadcast.scene.roadmap import Lane, points_of

MAX_GAP = 2.0
"""A link between ends that are farther apart is dropped."""
_TOUCH = 0.3  # loose ends this near are linked
_SHORTEST = 1.0
_BEND = 15.0  # a gap is closed over this distance


@dataclass(eq=False)
class Run:
    """A stretch of one lane, in the direction of travel."""

    road: str
    lane: int
    points: Points
    widths: Values
    speed_limit: float | None
    held_at_end: set[Post]
    held_at_start: set[Post]
    successors: list["Run"] = field(default_factory=list)
    predecessors: list["Run"] = field(default_factory=list)

    @property
    def length(self) -> float:
        return float(distances_along(self.points)[-1])

    def join(self, after: "Run") -> None:
        if after not in self.successors:
            self.successors.append(after)
            after.predecessors.append(self)

    def part(self, after: "Run") -> None:
        self.successors.remove(after)
        after.predecessors.remove(self)


def drop_far_links(runs: list[Run]) -> int:
    far = [(run, after) for run in runs for after in run.successors if abs(after.points[0] - run.points[-1]) > MAX_GAP]
    for run, after in far:
        run.part(after)
    return len(far)


def tidy(runs: list[Run]) -> list[Run]:
    _link_loose_ends(runs)
    for run in runs:
        for before in run.predecessors:
            before.held_at_end |= run.held_at_start
    _close_gaps(runs)
    runs = _merge_chains(runs)
    for run in runs:
        if run.length < _SHORTEST:
            _bypass(run)
    runs = [run for run in runs if run.length >= _SHORTEST]
    _close_gaps(runs)
    return runs


def _link_loose_ends(runs: list[Run]) -> None:
    """Many files leave out links where lanes plainly continue."""
    runs = [run for run in runs if run.length > _TOUCH]
    starts, ends = (to_xy(np.array([run.points[end] for run in runs], complex)) for end in (0, -1))
    nearest = KDTree(starts).query(ends, k=8, distance_upper_bound=_TOUCH)[1]
    pairs = [(run, runs[index]) for run, near in zip(runs, nearest, strict=True) for index in near if index < len(runs)]
    for run, after in [(run, after) for run, after in pairs if not run.successors or not after.predecessors]:
        turn = (after.points[1] - after.points[0]) * np.conj(run.points[-1] - run.points[-2])
        if abs(np.angle(turn)) < 0.5:
            run.join(after)


def _close_gaps(runs: list[Run]) -> None:
    """Ends that are linked move to that of the longest lane among them."""
    joints = DisjointSet([(index, end) for index in range(len(runs)) for end in (0, -1)])
    place = {run: index for index, run in enumerate(runs)}
    for run in runs:
        for after in run.successors:
            joints.merge((place[run], -1), (place[after], 0))
    along = [distances_along(run.points) for run in runs]
    for joint in map(sorted, joints.subsets()):
        longest, end = max(joint, key=lambda member: along[member[0]][-1])
        target = runs[longest].points[end]
        for index, end in joint:
            points, distances = runs[index].points, np.abs(along[index] - along[index][end])
            share = np.clip(1 - distances / np.clip(along[index][-1], 1e-9, _BEND), 0, 1)
            share[-1 - end] = 0
            points += (target - points[end]) * share * share * (3 - 2 * share)
            points[end] = target


def _merge_chains(runs: list[Run]) -> list[Run]:
    gone = set()
    for run in runs:
        while run not in gone and len(run.successors) == 1 and not run.held_at_end:
            after = run.successors[0]
            alike = (run.road, run.speed_limit) == (after.road, after.speed_limit)
            if after is run or len(after.predecessors) > 1 or not (alike or min(run.length, after.length) < _SHORTEST):
                break
            if run.length < _SHORTEST:
                run.road, run.lane, run.speed_limit = after.road, after.lane, after.speed_limit
            run.points = np.concatenate([run.points, after.points[1:]])
            run.widths = np.concatenate([run.widths, after.widths[1:]])
            run.held_at_end = after.held_at_end
            _bypass(after)
            gone.add(after)
    return [run for run in runs if run not in gone]


def _bypass(run: Run) -> None:
    """Take a run out of the graph, and join what came before it to what came after."""
    befores, afters = list(run.predecessors), list(run.successors)
    for before in befores:
        before.part(run)
        before.held_at_end |= run.held_at_end
        for after in afters:
            before.join(after)
    for after in list(run.successors):
        run.part(after)


def as_lanes(runs: list[Run]) -> tuple[list[Lane], dict[Post, list[Lane]]]:
    """Also the lanes that each post holds. A sign gives way to a light on the same lane."""
    seen: Counter[str] = Counter()
    names = {}
    for run in runs:
        seen[name := f"{run.road}/{run.lane}"] += 1
        names[run] = name if seen[name] == 1 else f"{name}/{seen[name]}"
    lanes, held = [], defaultdict(list)
    for run in runs:
        lane = Lane(
            id=names[run],
            centre=points_of(shapely.LineString(to_xy(run.points)).simplify(0.01)),
            width=max(round(float(np.percentile(run.widths, 75)), 2), 0.01),
            successors=[names[after] for after in run.successors],
            speed_limit=run.speed_limit,
        )
        lanes.append(lane)
        for post in [post for post in run.held_at_end if post.kind == "light"] or run.held_at_end:
            held[post].append(lane)
    return lanes, held
