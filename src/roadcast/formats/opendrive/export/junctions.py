"""The lane graph as OpenDRIVE has it, where a road's end meets one other road or else one junction.

A short lane with one way in and one way out, among others that fork or merge, becomes a connecting road. Where roads
meet with no such lanes between them, the junction is a direct one.
"""

from collections import Counter, defaultdict
from typing import NamedTuple, TypeAlias

from scipy.cluster.hierarchy import DisjointSet

from roadcast.formats.opendrive.export.bundles import Bundle

_CONNECTOR = 100.0  # a longer road is not part of a junction


class LaneEnd(NamedTuple):
    road: Bundle
    at_end: bool
    """Of the road, or else at its start."""
    lane: int


Link: TypeAlias = tuple[LaneEnd, LaneEnd]
"""From where one lane is left to where the next is entered."""


class Topology(NamedTuple):
    roads: list[Bundle]
    connectors: set[Bundle]
    plain: list[Link]
    """Those from road to road."""
    junctions: list[list[Link]]


def connect(roads: list[Bundle]) -> Topology:
    chosen = _connectors(_joints(roads))
    singles = {road: [Bundle(lane, road.keep) for lane, *_ in road.lanes()] for road in chosen}
    roads = [part for road in roads for part in singles.get(road, [road])]
    connectors = {part for parts in singles.values() for part in parts}
    joints, plain = _joints(roads), []
    together = DisjointSet([*range(len(joints)), *connectors])
    for number, joint in enumerate(joints):
        for road in {end.road for link in joint for end in link} & connectors:
            together.merge(number, road)
    junctions: dict[object, list[Link]] = defaultdict(list)
    for number, joint in enumerate(joints):
        if together.subset_size(number) == 1 and _is_plain(joint):
            plain += joint
        else:
            junctions[together[number]] += joint
    return Topology(roads, connectors, plain, list(junctions.values()))


def _joints(roads: list[Bundle]) -> list[list[Link]]:
    """The links, grouped by the road ends that they hold together."""
    lanes = [(lane, road, number, direction) for road in roads for lane, number, direction in road.lanes()]
    entries = {lane.id: LaneEnd(road, direction < 0, number) for lane, road, number, direction in lanes}
    links = [
        (LaneEnd(road, direction > 0, number), entries[name])
        for lane, road, number, direction in lanes
        for name in dict.fromkeys(lane.successors)
        if name in entries
    ]
    together, joints = DisjointSet(end[:2] for link in links for end in link), defaultdict(list)
    for before, after in links:
        together.merge(before[:2], after[:2])
    for link in links:
        joints[together[link[0][:2]]].append(link)
    return list(joints.values())


def _is_plain(joint: list[Link]) -> bool:
    ends = [end for link in joint for end in link]
    return len({end[:2] for end in ends}) == 2 and len(set(ends)) == len(ends) and all(a[:2] != b[:2] for a, b in joint)


def _connectors(joints: list[list[Link]]) -> set[Bundle]:
    """In a joint, either every link has a connecting road on just one side, or none has any."""
    uses = Counter(end for joint in joints for link in joint for end in link)
    neighbours: dict[Bundle, set[Bundle]] = defaultdict(set)
    branches = []
    for link in (link for joint in joints for link in joint):
        for own, other in (link, link[::-1]):
            neighbours[own.road].add(other.road)
            branches += [own.road] * (uses[other] > 1)
    chosen: set[Bundle] = set()

    def choose(road: Bundle) -> None:
        ends = (LaneEnd(road, at_end, number) for _, number, _ in road.lanes() for at_end in (False, True))
        is_free = not any(other in chosen or other is road for other in neighbours[road])
        if is_free and road.axis.length < _CONNECTOR and all(uses[end] == 1 for end in ends):
            chosen.add(road)

    def is_mixed(joint: list[Link]) -> bool:
        return len({before.road in chosen or after.road in chosen for before, after in joint}) > 1

    for road in sorted(branches, key=lambda road: road.axis.length):
        choose(road)
    for joint in filter(is_mixed, joints):  # such as the inner lanes of a junction, which only go straight on
        for end in (end for link in joint for end in link):
            choose(end.road)
    while mixed := list(filter(is_mixed, joints)):
        chosen -= {end.road for joint in mixed for link in joint for end in link}
    return chosen
