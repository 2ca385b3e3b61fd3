"""A roadside from a seed: buildings, trees, bushes and lamps. None of it is a vehicle or a person."""

import numpy as np
import shapely
from jaxtyping import Bool, Float

from roadcast.geometry import pose
from roadcast.geometry.trajectory import distances_along
from roadcast.render.bodies import Bodies, make_bodies, place
from roadcast.scene.classes import MANMADE, VEGETATION
from roadcast.scene.roadmap import Setting, outlines_of

_WALLS = np.array(
    [
        (0.30, 0.13, 0.09),
        (0.38, 0.20, 0.13),
        (0.55, 0.48, 0.37),
        (0.62, 0.59, 0.53),
        (0.33, 0.33, 0.34),
        (0.47, 0.38, 0.27),
        (0.22, 0.15, 0.12),
        (0.40, 0.44, 0.47),
    ]
)
_CROWN = 3.5  # the radius of a large tree
_COPSE = 8  # trees
Spots = Float[np.ndarray, "n 3"]  # x, y and the heading that leads away from the road


def furnish(
    road: shapely.Geometry,
    paved: shapely.Geometry,
    routes: shapely.Geometry,
    sight_lines: np.ndarray,
    setting: Setting,
    seed: int,
) -> Bodies:
    """Scenery that keeps clear of the road, of the `routes` that tracks sweep and of the lines of sight to signals."""
    rng = np.random.default_rng([seed, 1])
    taken = shapely.union_all([paved, routes, *shapely.buffer(sight_lines, 1.0, quad_segs=1)])
    traffic = shapely.union(road, routes)
    shapely.prepare([taken, traffic])
    buildings, plots = _buildings(paved, taken, setting, rng)
    posts = shapely.get_point(sight_lines, 0)

    def free(spots: Spots, avoid: shapely.Geometry, room: float, from_signals: np.ndarray = sight_lines) -> Spots:
        points = shapely.points(spots[:, :2])
        clear = ~shapely.dwithin(avoid, points, room)
        clear[shapely.STRtree(plots).query(points, "dwithin", room)[0]] = False
        clear[shapely.STRtree(from_signals).query(points, "dwithin", _CROWN)[0]] = False
        return spots[clear]

    town = setting == "town"
    if town:
        gardens = [_spots(paved, 17, rng, (near, near + 22)) for near in (2, 24, 46)]
        trees = np.vstack([free(_spots(road, 19, rng, (0.9, 1.1)), traffic, 0.5), free(np.vstack(gardens), taken, 2)])
    else:
        trees = free(np.vstack([_spots(paved, 38, rng, (4, 9)), _copses(paved, rng)]), taken, 3.5)
    tree_sizes = rng.uniform(0.8, 1.35, (len(trees), 1)) * rng.uniform([4.6, 4.6, 7.5], [6, 6, 9], (len(trees), 3))
    bushes = free(_spots(paved, 5, rng, (1.2, 2.5)) if town else _spots(paved, 22, rng, (3, 7)), taken, 1)
    bush_sizes = rng.uniform([1.4, 1.8, 0.8], [2, 3.4, 1.7], (len(bushes), 3))
    plants = np.vstack([trees, bushes])
    plants[: len(trees), 2] = rng.uniform(0, 2 * np.pi, len(trees))
    greens = rng.uniform([0.06, 0.13, 0.025], [0.14, 0.19, 0.05], (len(plants), 3))
    shapes = ["tree"] * len(trees) + ["bush"] * len(bushes)
    greenery = stand(make_bodies(shapes, np.vstack([tree_sizes, bush_sizes]), VEGETATION, greens), plants)

    masts = free(_spots(road, 34, rng, (0.5, 0.5)), traffic, 0.3, posts) if town else np.empty((0, 3))
    masts[:, 2] += np.pi
    lamps = stand(make_bodies(["lamp"] * len(masts), (2.4, 0.32, 8), MANMADE), _moved(masts, 1.12))
    scenery = np.concatenate([buildings, greenery, lamps])
    scenery["variety"] = rng.random(len(scenery))
    return scenery


def _copses(paved: shapely.Geometry, rng: np.random.Generator) -> Spots:
    middles = np.vstack([_spots(paved, 90, rng, (15, 60)), _spots(paved, 55, rng, (70, 170))])
    return np.repeat(middles, _COPSE, axis=0) + rng.normal(0, 7, (_COPSE * len(middles), 3))


def _buildings(
    paved: shapely.Geometry, taken: shapely.Geometry, setting: Setting, rng: np.random.Generator
) -> tuple[Bodies, np.ndarray]:
    if setting == "town":
        tallest = rng.uniform(12, 28)
        front, behind = _spots(paved, 9, rng, (0.6, 4)), _spots(paved, 30, rng, (30, 80))
    else:  # a farmhouse now and then
        tallest, front, behind = 8.5, _spots(paved, 450, rng, (25, 70)), np.empty((0, 3))
    spots = np.vstack([front, behind])
    sizes = rng.uniform([10, 10, 6.5], [17, 22, tallest], (len(spots), 3))
    sizes[len(front) :] *= 1.5
    spots = _moved(spots, sizes[:, 0] / 2)
    corners = np.array([(-0.5, -0.5, 0), (0.5, -0.5, 0), (0.5, 0.5, 0), (-0.5, 0.5, 0)]) * sizes[:, None]
    plots = shapely.polygons(pose.apply(_poses(spots, 0), corners)[..., :2])
    kept = _apart(plots, ~shapely.intersects(taken, plots) & (rng.random(len(plots)) < 0.85))
    shapes = ["house" if height < 9.5 else "building" for height in sizes[kept, 2]]
    colours = _WALLS[rng.integers(len(_WALLS), size=len(shapes))] * rng.uniform(0.85, 1.1, (len(shapes), 1))
    return stand(make_bodies(shapes, sizes[kept], MANMADE, colours), spots[kept]), plots[kept]


def _apart(plots: np.ndarray, wanted: Bool[np.ndarray, "n"]) -> Bool[np.ndarray, "n"]:
    """Of plots that overlap, keep the earlier."""
    kept = wanted.copy()
    for earlier, later in shapely.STRtree(plots).query(plots, "intersects").T:
        if earlier < later and kept[earlier]:
            kept[later] = False
    return kept


def _spots(area: shapely.Geometry, spacing: float, rng: np.random.Generator, offset: tuple[float, float]) -> Spots:
    """Places outside an area, about `spacing` apart along its outline."""
    spots = [np.empty((0, 3))]
    for outline in outlines_of(shapely.normalize(area)):  # normalised rings have the outside on their left
        points = shapely.get_coordinates(outline)
        steps = np.diff(points, axis=0)
        lengths = distances_along(points)
        count = int(lengths[-1] / spacing)
        along = (np.arange(count) + rng.uniform(0.25, 0.75, count)) * spacing
        dx, dy = steps[np.searchsorted(lengths, along) - 1].T
        spots.append(np.column_stack([*(np.interp(along, lengths, row) for row in points.T), np.arctan2(dx, -dy)]))
    joined = np.vstack(spots)
    return _moved(joined, rng.uniform(*offset, len(joined)))


def _moved(spots: Spots, distance: Float[np.ndarray, "n"] | float) -> Spots:
    return spots + (distance * np.array([np.cos(spots[:, 2]), np.sin(spots[:, 2]), 0 * spots[:, 2]])).T


def _poses(spots: Spots, z: Float[np.ndarray, "n"] | float) -> pose.Pose:
    states = np.zeros((len(spots), 6))
    states[:, :3], states[:, 3] = spots, z
    return pose.from_state(states)


def stand(bodies: Bodies, spots: Spots) -> Bodies:
    return place(bodies, _poses(spots, bodies["size"][:, 2] / 2))
