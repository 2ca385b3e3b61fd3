"""From traced pieces of lane to a lane graph: gaps mended, lanes run on out of sight, and junctions connected."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import shapely

from roadcast.geometry.curves import Points, bridge, faired, resampled, runs, tangents, to_xy, within
from roadcast.traffic.bev.kerbs import Exit
from roadcast.traffic.bev.ridges import Neighbours, Ribbon

_LONGEST = 60.0  # of a connection
_TURN = 0.5  # radians; less is straight on


class Link(NamedTuple):
    """A way from a point of one lane to a point of another."""

    source: int
    leaves: int
    target: int
    joins: int
    points: Points


def _costs(start: Points, leaving: Points, end: Points, arriving: Points) -> np.ndarray:
    """Of bridging poses: its length and its swerving. Infinite where no vehicle would drive so."""
    chord = end - start + 1e-9
    first, second = np.angle(chord / leaving), np.angle(arriving / chord)
    length = np.abs(chord)
    possible = (np.maximum(np.abs(first), np.abs(second)) < 1.2) & (np.abs(first + second) < 2.2) & (length < _LONGEST)
    bend = 2 * np.maximum(np.abs(2 * first - second), np.abs(2 * second - first)) / length
    return np.where(possible & (bend < 0.3), length + 150 * bend, np.inf)


def _link(lanes: Sequence[Ribbon], source: int, leaves: int, target: int, joins: int) -> Link:
    one, other = lanes[source], lanes[target]
    points = bridge(one.points[leaves], one.directions[leaves], other.points[joins], other.directions[joins])
    return Link(source, leaves % len(one.points), target, joins % len(other.points), points)


def _straight_on(lanes: Sequence[Ribbon], road: shapely.Geometry) -> Iterator[Link]:
    """Each lane's end to at most one start that is in line with it, the best pairs first."""
    ends, leaving, starts, arriving = _tips(lanes)
    chord = starts - ends
    drift = np.abs((chord / np.sqrt(arriving / leaving) / leaving).imag)
    in_line = (np.abs(np.angle(arriving / leaving)) < _TURN) & (drift < 1.2 + 0.04 * np.abs(chord))
    costs = np.where(
        in_line & ((chord / leaving).real > 0) & (np.abs(chord) < _LONGEST), np.abs(chord) + 8 * drift, np.inf
    )
    while np.isfinite(costs.min()):
        source, target = map(int, np.unravel_index(costs.argmin(), costs.shape))
        costs[source, target] = np.inf
        link = _link(lanes, source, -1, target, 0)
        if within(road, link.points).all():
            costs[source], costs[:, target] = np.inf, np.inf
            yield link


def _tips(lanes: Sequence[Ribbon]) -> tuple[Points, Points, Points, Points]:
    """The ends' poses as columns, and the starts' as rows."""
    poses = np.array([(lane.points[[-1, 0]], lane.directions[[-1, 0]]) for lane in lanes])
    points, directions = poses.transpose(1, 2, 0)
    return points[0, :, None], directions[0, :, None], points[1], directions[1]


def mended(lanes: list[Ribbon], road: shapely.Geometry) -> list[Ribbon]:
    """Pieces in line are joined into one lane, unless another road meets them in the gap."""
    if not lanes:
        return lanes
    ends, leaving, starts, arriving = _tips(lanes)
    tips, headings = np.r_[ends[:, 0], starts], np.r_[leaving[:, 0], arriving]
    gaps = {}
    for link in _straight_on(lanes, road):
        middle = len(link.points) // 2
        crosswise = np.abs((headings / tangents(link.points)[middle]).real) < 0.75
        if len(link.points) < 7 or not (crosswise & (np.abs(tips - link.points[middle]) < 24)).any():
            gaps[link.source] = link
    continued, whole, seen = {link.target for link in gaps.values()}, [], set()
    for first in sorted(range(len(lanes)), key=continued.__contains__):  # rings, which have no first piece, come last
        number, pieces, widths = first, [], []
        while number not in seen:
            seen.add(number)
            pieces.append(lanes[number].points)
            widths += [lanes[number].width] * len(lanes[number].points)
            if number in gaps and gaps[number].target != first:
                pieces.append(gaps[number].points)
                number = gaps[number].target
        if pieces:
            whole.append(
                Ribbon(faired(resampled(np.concatenate(pieces), 1.0), 70, corner=0.3), float(np.median(widths)))
            )
    return whole


def run_on(lane: Ribbon, exits: Sequence[Exit]) -> Ribbon:
    """A lane that reaches an exit continues through it."""
    points = lane.points
    for _ in range(2):
        heading = tangents(points)[-1]
        for way in exits:
            first, second = (np.array([way.first, way.second]) - points[-1]) / way.direction
            if first.imag * second.imag < 0 and (heading / way.direction).real > 0.9:
                ahead = first.real + (second - first).real * first.imag / (first - second).imag
                if -8 < ahead < 25:
                    points = np.r_[points, points[-1] + way.direction * np.arange(1, ahead + way.length - 1)]
                    break
        points = points[::-1]
    return Ribbon(points, lane.width)


def connect(lanes: Sequence[Ribbon], road: shapely.Geometry, drives: Sequence[Points]) -> list[Link]:
    """Straight on, then turns, then the ways that vehicles took through junctions, then whatever still dangles."""
    if not lanes:
        return []
    links = [*_straight_on(lanes, road), *_turns(lanes, road)]
    poses = Neighbours([lane.points for lane in lanes])
    for drive in drives:
        links += _driven(drive, poses, links, road)
    for number, ending in product(range(len(lanes)), (True, False)):
        tip = len(lanes[number].points) - 1 if ending else 0
        if all((link[:2] if ending else link[2:4]) != (number, tip) for link in links):
            links += _nearest_way(lanes, poses, number, ending, road)
    return links


def _turns(lanes: Sequence[Ribbon], road: shapely.Geometry) -> Iterator[Link]:
    """Between the nearest lanes of two roads. A tight turn starts a little before one's end, or joins a little late."""
    ends, leaving, starts, arriving = _tips(lanes)
    setbacks = np.array([0, 3, 6])
    early, late = setbacks[:, None, None, None], setbacks[:, None, None]
    options = _costs(ends - early * leaving, leaving, starts + late * arriving, arriving) + 2 * (early + late)
    turning = (np.abs(np.angle(arriving / leaving)) >= _TURN) & np.isfinite(options).any(axis=(0, 1))
    gaps = np.where(turning, np.abs(starts - ends), np.inf)
    for source, target in np.argwhere(turning).tolist():
        alike = ((leaving / leaving[source]).real > 0.9) & ((arriving / arriving[target]).real > 0.9)
        rivals = alike & (np.abs(ends - ends[source]) < 15) & (np.abs(starts - starts[target]) < 15)
        if gaps[source, target] > gaps[rivals].min():
            continue
        costs = options[..., source, target]
        for choice in np.argsort(costs, axis=None)[: np.isfinite(costs).sum()]:
            back, on = setbacks[list(divmod(choice, len(setbacks)))].tolist()
            if back < len(lanes[source].points) and on < len(lanes[target].points):
                link = _link(lanes, source, -1 - back, target, on)
                if within(road, link.points).all():
                    yield link
                    break


def _place(poses: Neighbours, pose: int) -> tuple[int, int]:
    lane = int(poses.owners[pose])
    return lane, int(pose - np.searchsorted(poses.owners, lane))


def _driven(drive: Points, poses: Neighbours, links: Sequence[Link], road: shapely.Geometry) -> list[Link]:
    """Where a vehicle leaves all known lanes and later joins another, as in a roundabout."""
    distance, near = poses.tree.query(to_xy(drive))
    headings = tangents(drive)
    in_lane = (distance < 1.2) & ((poses.directions[near] / headings).real > 0.9)
    found = []
    for gap in runs(~in_lane):
        if gap.start == 0 or gap.stop == len(drive) or not 8 < gap.stop - gap.start < 150:
            continue
        source, target = _place(poses, near[gap.start - 1]), _place(poses, near[gap.stop])
        known = any((link.source, link.target) == (source[0], target[0]) for link in links)
        if not known and source[0] != target[0] and (distance[gap] > 2.6).sum() > 3 and within(road, drive[gap]).all():
            points = drive[gap.start - 1 : gap.stop + 1]
            first, last = poses.points[near[[gap.start - 1, gap.stop]]] - points[[0, -1]]
            found.append(Link(*source, *target, points + np.linspace(first, last, len(points))))
    return found


def _nearest_way(
    lanes: Sequence[Ribbon], poses: Neighbours, number: int, ending: bool, road: shapely.Geometry
) -> list[Link]:
    """From a lane's end into the side of another lane, or to its start out of one."""
    tip = -1 if ending else 0
    own, others = (lanes[number].points[tip], lanes[number].directions[tip]), (poses.points, poses.directions)
    costs = np.where(poses.owners == number, np.inf, _costs(*own, *others) if ending else _costs(*others, *own))
    for pose in np.argsort(costs)[:30:3]:
        if np.isfinite(costs[pose]):
            places = (number, tip), _place(poses, pose)
            link = _link(lanes, *places[not ending], *places[ending])
            if within(road, link.points).all():
                return [link]
    return []


def split_at(lanes: Sequence[Ribbon], links: Sequence[Link]) -> tuple[list[Ribbon], dict[int, list[int]]]:
    """Lanes are cut where links meet them. Returns the pieces, then the links as lanes, and the successors of each."""
    cuts = [{0, len(lane.points) - 1} for lane in lanes]
    for link in links:
        cuts[link.source].add(link.leaves)
        cuts[link.target].add(link.joins)
    edges = [
        ((number, start), (number, end), Ribbon(lane.points[start : end + 1], lane.width))
        for number, lane in enumerate(lanes)
        for start, end in pairwise(sorted(cuts[number]))
    ]
    edges += [
        (link[:2], link[2:4], Ribbon(link.points, (lanes[link.source].width + lanes[link.target].width) / 2))
        for link in links
    ]
    leaving = defaultdict(list)
    for number, (start, _, _) in enumerate(edges):
        leaving[start].append(number)
    return [piece for _, _, piece in edges], {number: leaving[end] for number, (_, end, _) in enumerate(edges)}
