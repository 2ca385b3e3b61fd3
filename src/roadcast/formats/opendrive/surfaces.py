"""Strips joined into the drivable area and the pavements."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import shapely

from roadcast.formats.opendrive.roads import DRIVEN, PAVED, WALKED, Road, Strip
from roadcast.geometry.curves import to_xy
from roadcast.scene.roadmap import Area, areas_of

_SEAM = 0.2  # gaps of up to twice this are closed, and pavements thinner than that dropped
_SPECK = 4.0  # square metres
_SMALL_JUNCTION = 30.0  # its radius
_KERBS = {"border", "curb"}


def surfaces(roads: list[Road]) -> tuple[list[Area], list[Area]]:
    paved, walked, islands = defaultdict(list), defaultdict(list), []  # by junction
    for road in roads:
        for strip in road.strips.values():
            if strip.widths.max() < 0.01:
                continue
            if strip.kind in PAVED or _is_closed_lane(road, strip):
                paved[road.junction].append(road.polygon(strip))
            elif _is_pavement(road, strip):
                walked[road.junction].append(road.polygon(strip))
            elif strip.kind == "median":
                islands.append(road.polygon(strip))
    bare = {name for name in paved if name and name not in walked}
    for name, (carriageway, whole) in _between_arms(roads, bare).items():
        paved[name].append(carriageway)
        walked[name].append(whole)
    hulls = [shapely.GeometryCollection(parts).convex_hull.buffer(_SEAM) for name, parts in paved.items() if name]
    islands += [part for name, parts in walked.items() if name not in bare for part in parts]
    drivable = _filled(_closed(paved.values()), shapely.STRtree(hulls), shapely.STRtree(islands))
    return areas_of(drivable), areas_of(_resized(_closed(walked.values()) - drivable, -_SEAM, _SEAM))


def _between_arms(roads: list[Road], junctions: set[str]) -> dict[str, tuple[shapely.Geometry, shapely.Geometry]]:
    """The carriageway of each small town junction, and that with its pavements. Older files leave the corners out."""
    corners = defaultdict(list)
    for road in roads:
        for tag, s in (("predecessor", road.reference.start), ("successor", road.reference.end)):
            for link in road.element.iterfind(f"link/{tag}[@elementType='junction']"):
                if (name := link.get("elementId", "")) in junctions and (inner := road.span(s, PAVED)):
                    outer = road.span(s, PAVED | WALKED) or inner
                    corners[name].append(to_xy(road.reference.point(s, [*inner, *outer])).reshape(2, 2, 2))
    hulls = {name: shapely.convex_hull(shapely.multipoints(np.hstack(arms))) for name, arms in corners.items()}
    return {
        name: (inner, outer)
        for name, (inner, outer) in hulls.items()
        if 0 < inner.area < outer.area and shapely.minimum_bounding_radius(inner) < _SMALL_JUNCTION
    }


def _is_closed_lane(road: Road, strip: Strip) -> bool:
    """A road that is closed to traffic has lanes of no type between its shoulders."""
    if strip.kind != "none":
        return False
    paved = [other for other in road.strips.values() if other.section == strip.section and other.kind in PAVED]
    enclosed = any(other.id < strip.id for other in paved) and any(other.id > strip.id for other in paved)
    return enclosed and not any(other.kind in DRIVEN for other in paved)


def _is_pavement(road: Road, strip: Strip) -> bool:
    beyond = road.beside(strip, 1)
    return strip.kind in WALKED or (strip.kind in _KERBS and beyond is not None and beyond.kind in WALKED)


def _resized(shape: shapely.Geometry, first: float, then: float) -> shapely.Geometry:
    return shape.buffer(first, join_style="mitre").buffer(then, join_style="mitre").simplify(0.01)


def _closed(groups: Iterable[list[shapely.Geometry]]) -> shapely.Geometry:
    return _resized(shapely.union_all([part for parts in groups for part in parts]), _SEAM, -_SEAM)


def _filled(drivable: shapely.Geometry, junctions: shapely.STRtree, islands: shapely.STRtree) -> shapely.Geometry:
    """A file describes only the paths through a junction; the gaps between them are road too."""

    def is_real(hole: shapely.Geometry) -> bool:
        inside = len(junctions.query(hole, "within")) > 0
        return hole.area > _SPECK and (not inside or len(islands.query(hole.point_on_surface(), "within")) > 0)

    return shapely.union_all(
        [
            shapely.Polygon(part.exterior, [ring for ring in part.interiors if is_real(shapely.Polygon(ring))])
            for part in shapely.get_parts(drivable)
            if part.area > _SPECK
        ]
    )
