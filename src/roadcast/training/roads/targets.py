"""What the small model should draw: the part of a true map that its guides and vehicles give away.

A small network turns what it cannot foresee, such as driveways, into blobs. So those are left out.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool
from scipy import ndimage
from scipy.spatial import KDTree

from roadcast.geometry.curves import to_xy
from roadcast.traffic.bev.canvas import Canvas, signed_distance
from roadcast.traffic.bev.conditions import REACH, Conditions
from roadcast.traffic.bev.fields import FINE, Fields, Survey, covered
from roadcast.traffic.bev.paths import PosePath, vehicles_of

Mask = Bool[np.ndarray, "rows columns"]


def guided_fields(
    survey: Survey, canvas: Canvas, conditions: Conditions, paths: Sequence[PosePath], guides: Sequence[PosePath]
) -> Fields:
    fine = canvas.refined(FINE)
    true_road, driven = covered(fine, survey.road), np.zeros(fine.shape, np.uint8)
    fine.stroke(driven, [path.swept().points for path in vehicles_of(paths)], 1, 0)
    beside_vehicles = signed_distance(driven > 0, fine.pixel) > -2
    wanted = _along_guides(true_road, fine, conditions, guides) | beside_vehicles
    road = true_road & _closed(wanted, 9)

    # Maps leave out car parks and yards. A generated one may not, so the ground under every vehicle is paved.
    if (stray := (driven > 0) & ~true_road).any():
        yard = signed_distance(stray, fine.pixel)
        road |= _closed(road | (yard > -2), 3) & (yard > -6)
    parts, count = ndimage.label(road)
    kept = np.bincount(parts.ravel(), minlength=count + 1) * fine.pixel**2 > 350
    kept[parts[driven > 0]] = True
    road &= kept[parts]
    return survey.fields(canvas, road, _lanes_shown(survey, canvas, guides))


def _closed(mask: Mask, metres: float) -> Mask:
    return mask | (signed_distance(signed_distance(mask, 1 / FINE) > -metres, 1 / FINE) > metres)


def _along_guides(road: Mask, fine: Canvas, conditions: Conditions, guides: Sequence[PosePath]) -> Mask:
    """The offsets from each guide at which there is road for most of its length."""
    wanted = np.zeros(fine.shape, bool)
    domain = conditions.domain.repeat(FINE, axis=0).repeat(FINE, axis=1)
    for guide in guides:
        index, from_guide = fine.nearest(guide.points, guide.directions)
        abreast = (np.abs(from_guide.real) < 2.5) & (np.abs(from_guide.imag) < REACH - 3) & domain
        strips = ((from_guide.imag[abreast] + REACH) * FINE).astype(int)
        # Stretches of the guide vote with their neighbours, so that a road may gain a lane or turn into another.
        cells, shape = (index[abreast] // 4, strips), (len(guide.points) // 4 + 1, int(2 * REACH * FINE))
        flat = np.ravel_multi_index(cells, shape)
        votes = np.bincount(flat, road[abreast] - 0.6, shape[0] * shape[1]).reshape(shape)
        wanted[abreast] |= ndimage.uniform_filter1d(votes, 19, axis=0, mode="constant")[cells] > 0
    parts = ndimage.label(wanted & road)[0]
    return (np.bincount(parts.ravel()) * fine.pixel**2 > 120)[parts] & (parts > 0)


def _lanes_shown(survey: Survey, canvas: Canvas, guides: Sequence[PosePath]) -> Bool[np.ndarray, "poses"]:
    """Those that run along a guide. They carry on through a junction unless a guide leads into its other road."""
    shown = np.zeros(len(survey.points), bool)
    middle = canvas.lift(canvas.centres().mean())
    near = np.flatnonzero(np.abs(survey.points - middle) < max(canvas.shape))
    along, across = np.zeros((2, len(near)), bool)
    for guide in guides:
        distance, index = KDTree(to_xy(guide.points)).query(to_xy(survey.points[near]), distance_upper_bound=REACH)
        agreement = np.abs((survey.directions[near] / np.r_[guide.directions, 1][index]).real)
        along |= (distance < REACH) & (agreement > 0.95)
        across |= (distance < 14) & (agreement < 0.8)
    shown[near] = along & (survey.plain[near] | (survey.straight[near] & ~across))
    return shown
