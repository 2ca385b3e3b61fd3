"""Signals, stop lines and crosswalks, each hung on a road.

They are put on a road's lists directly: scenariogeneration's `add_signal` and `add_object` keep ids unique across the
whole process, so a second export would be numbered differently.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import shapely
from scenariogeneration import xodr

from roadcast.formats.opendrive.export.axis import as_points
from roadcast.formats.opendrive.export.bundles import Bundle
from roadcast.formats.opendrive.signals import STOP_LINE
from roadcast.scene.roadmap import Area, Line, RoadMap, Signal

_TYPES = {"light": ("OpenDRIVE", "1000001"), "stop": ("DE", "206"), "yield": ("DE", "205")}
_FACING = {1: xodr.Orientation.positive, -1: xodr.Orientation.negative}


class Furniture:
    def __init__(self, written: Mapping[Bundle, xodr.Road], connectors: set[Bundle]) -> None:
        self.written, self.hosts = written, [road for road in written if road not in connectors]
        self.tree = shapely.STRtree([road.polygon() for road in self.hosts])
        self.lanes = {
            lane.id: (road, direction, number) for road in written for lane, number, direction in road.lanes()
        }

    def add(self, road_map: RoadMap) -> None:
        """A signal's id is its place in the map's list."""
        for number, signal in enumerate(road_map.signals):
            self._signal(signal, str(number))
        for number, line in enumerate((line for line in road_map.lines if line.kind == "stop"), len(road_map.signals)):
            self._stop_line(line, str(number))
        for number, area in enumerate(road_map.crossings):
            self._crosswalk(area, str(number))

    def _nearest(self, place: complex) -> Bundle:
        return self.hosts[self.tree.nearest(shapely.Point(place.real, place.imag))]

    def _held(self, signal: Signal) -> Iterator[tuple[Bundle, int, float, tuple[int, int]]]:
        """Roads, directions, stations and ranges of lanes. One that holds no lane is valid for lane 0 alone."""
        held = defaultdict(list)
        for road, direction, number in (self.lanes[name] for name in signal.lanes if name in self.lanes):
            held[road, direction].append(number)
        for (road, direction), numbers in held.items():
            whole = max(numbers) - min(numbers) < len(numbers)
            for span in [(min(numbers), max(numbers))] if whole else zip(numbers, numbers, strict=True):
                yield road, direction, road.axis.length * (direction > 0), span
        if not held:
            road = self._nearest(post := complex(*signal.position))
            s = _station(road, post)
            yield road, 1 if np.cos(signal.heading - road.axis.heading(s)) > 0 else -1, s, (0, 0)

    def _signal(self, signal: Signal, name: str) -> None:
        for index, (road, direction, s, span) in enumerate(self._held(signal)):
            t = round(float(_local(road, s, complex(*signal.position)).imag), 3)
            if index:
                row = xodr.SignalReference(s, t, name, _FACING[direction])
            else:
                country, code = _TYPES[signal.kind]
                dynamic = xodr.Dynamic.yes if signal.kind == "light" else xodr.Dynamic.no
                shape = {"zOffset": 2.2, "height": 0.9, "width": 0.35 if signal.kind == "light" else 0.9}
                row = xodr.Signal(
                    s,
                    t,
                    country,
                    code,
                    id=name,
                    name=signal.kind,
                    dynamic=dynamic,
                    orientation=_FACING[direction],
                    **shape,
                )
            row.add_validity(*span)
            self.written[road].signals.append(row)

    def _stop_line(self, line: Line, name: str) -> None:
        middle = as_points(line.points).mean()
        road = self._nearest(middle)
        t = float(_local(road, s := _station(road, middle), middle).imag)
        on_left = t > np.interp(s, road.stations, road.borders[road.centre])
        facing, width = _FACING[1 if on_left == (road.keep == "left") else -1], shapely.LineString(line.points).length
        self.written[road].signals.append(
            xodr.Signal(s, round(t, 3), "DE", STOP_LINE, id=name, zOffset=0, orientation=facing, width=round(width, 3))
        )

    def _crosswalk(self, area: Area, name: str) -> None:
        corners = as_points(area.outline)
        road = self._nearest(corners.mean())
        s = _station(road, corners.mean())
        local = _local(road, s, corners)
        t, outline = round(local.imag.mean(), 3), xodr.Outline(closed=True, id=0)
        for corner in (local - 1j * t).round(3):
            outline.add_corner(xodr.CornerLocal(corner.real, corner.imag, 0, 0))
        crosswalk = xodr.Object(s, t, xodr.ObjectType.crosswalk, id=name)
        crosswalk.add_outline(outline)
        self.written[road].objects.append(crosswalk)


def _station(road: Bundle, place: complex) -> float:
    return float(road.axis.locate(np.array([place]))[0].round(3).clip(0, road.axis.length)[0])


def _local(road: Bundle, s: float, places: complex | np.ndarray) -> np.ndarray:
    """Ahead and to the left of the reference line's point."""
    return (places - road.axis.point(s, 0)) * np.exp(-1j * road.axis.heading(s))
