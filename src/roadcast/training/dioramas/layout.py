"""A random road and what stands beside it, as cards."""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.distance import cdist

from roadcast.geometry import pose
from roadcast.training.dioramas.cards import CARD, Cards
from roadcast.training.dioramas.cuttings import ROAD, TILE

SKY_TILE, ROAD_TILE, UPRIGHT_TILES = 0, 1, range(2, 8)
_STATIONS = np.r_[np.arange(-4, 44, 2.0), np.arange(44, 200, 6.0)]  # metres along the route
_HORIZON = 900.0


class Route:
    """A line on the ground that starts at the origin. It may bend, climb and be banked."""

    def __init__(self, speed: float, rng: np.random.Generator) -> None:
        tightest = min(0.09, 4.5 / speed**2)
        bends = rng.uniform(-tightest, tightest) * (rng.random() < 0.55) + rng.normal(0, tightest / 12, 3)
        curvature = np.interp(_STATIONS, [0, rng.uniform(15, 70), 110], bends * [rng.uniform(0.3, 1), 1, 0.05])
        heading = _summed(np.asarray(curvature)).clip(-2.2, 2.2)
        slope = _summed(rng.laplace(0, 2.5e-4) * (_STATIONS < 50))
        bank = np.interp(_STATIONS, [0, 50], [0, rng.normal(0, 0.015)])
        position = _summed(np.cos(heading)), _summed(np.sin(heading)), _summed(slope)
        self.states = np.column_stack([*position[:2], heading, position[2], -slope, bank])

    def poses(self, distances: ArrayLike) -> pose.Pose:
        along = np.asarray(distances, float)
        return pose.from_state(np.column_stack([np.interp(along, _STATIONS, row) for row in self.states.T]))

    def beside(self, distances: ArrayLike, left: ArrayLike, up: ArrayLike) -> Float[np.ndarray, "n 3"]:
        poses = self.poses(distances)
        return poses[:, :3, 3] + np.c_[left] * poses[:, :3, 1] + np.c_[up] * [0, 0, 1]

    def clearance(self, points: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, "n"]:
        return cdist(points[:, :2], self.states[:, :2]).min(axis=1)


def _summed(rates: Float[np.ndarray, "stations"]) -> Float[np.ndarray, "stations"]:
    total = cumulative_trapezoid(rates, _STATIONS, initial=0)
    return total - np.interp(0, _STATIONS, total)


class Layout:
    """Textures are scaled to about a texel a pixel, or blur alone would tell what is near."""

    def __init__(self, route: Route, focal: float, rng: np.random.Generator) -> None:
        self.route, self.focal, self.rng = route, focal, rng
        self.ground: list[Cards] = []
        self.standing: list[Cards] = []
        self._far()
        lane, bright = rng.uniform(2.8, 3.8), rng.uniform(150, 255)
        kerbs = lane * (0.5 + rng.integers([2, 4])) * [-1, 1] + rng.normal(0, 0.3)
        town = rng.random() < 0.4
        for kerb in kerbs:
            self._side(kerb + np.sign(kerb) * rng.uniform(0.2, 2), town)
        for left in np.arange(kerbs[0] - 0.3, kerbs[1] + 0.3, lane / 1.02)[: round(np.ptp(kerbs) / lane) + 1]:
            road = self._ribbon((min(left + lane, kerbs[1] + 0.5), 0), (left, 0), flat=True)
            road["tile"], road["window"][:, 1::2] = ROAD_TILE, (0, 1)
            road["window"][:, ::2] *= TILE[0] / ROAD[0]
            road["window"][:, 0] += rng.random()
            road["gain"] = rng.uniform(0.95, 1.05)
            self.ground.append(road)
        for left in np.arange(kerbs[0], kerbs[1] + 0.1, lane):
            line = self._plain(self._ribbon((left + rng.uniform(0.08, 0.25), 0), (left, 0), flat=True), bright)
            dashed = rng.random() < (0.8 if kerbs[0] < left < kerbs[1] - 0.1 else 0.2)
            self.ground.append(line[:: rng.integers(2, 6) if dashed else 1][: 99 * (rng.random() < 0.8)])
        self._shadows(int(rng.integers(14)) * (rng.random() < 0.4))

    def cards(self) -> Cards:
        standing = np.concatenate(self.standing, dtype=CARD)
        middles = [0.5, 0.5, 1] @ standing["frame"]
        return np.concatenate([*self.ground, standing[np.argsort(-np.hypot(*middles.T[:2]))]], dtype=CARD)

    def _cards(self, across: ArrayLike, down: ArrayLike, corner: ArrayLike, flat: bool = False) -> Cards:
        """Of one random tile. Their windows are in units of their own size, until `_textured` scales them."""
        frames = np.stack(np.broadcast_arrays(across, down, corner), axis=-2).reshape(-1, 3, 3)
        cards = np.zeros(len(frames), CARD)
        cards["frame"], cards["flat"], cards["opacity"] = frames, flat, 1
        cards["tile"], cards["gain"] = self.rng.choice(UPRIGHT_TILES), np.exp(self.rng.normal(0, 0.15))
        cards["window"][:, 2:] = np.linalg.norm(frames[:, :2], axis=-1) / TILE
        return cards

    def _textured(self, cards: Cards, texels: ArrayLike, solid: bool = False) -> Cards:
        """With so many `texels` a metre. Solid cards take the tile's lower half, and ignore its sky."""
        cards["window"] *= np.c_[texels]
        cards["window"][:, 0] += 2 * self.rng.random()
        if solid:
            cards["window"][:, 1], cards["solid"] = 0.5 + self.rng.random(), True
        return cards

    def _plain(self, cards: Cards, brightness: float, contrast: float = 0.15) -> Cards:
        cards["gain"], cards["lift"] = contrast, (1 - contrast) * brightness * np.exp(self.rng.normal(0, 0.04, 3))
        return self._textured(cards, 30, solid=True)

    def _soil(self, cards: Cards, texels: float) -> Cards:
        contrast = self.rng.uniform(0.15, 0.8)
        tint = [(0.9, 1.05, 0.55), (1.15, 1, 0.7), (1, 1, 1)][self.rng.integers(3)]
        cards["gain"], cards["lift"] = contrast, np.multiply(tint, (1 - contrast) * self.rng.uniform(50, 160))
        return self._textured(cards, texels, solid=True)

    def _ribbon(self, top: tuple[float, float], bottom: tuple[float, float], flat: bool = False) -> Cards:
        """Along the route, between two lines that are each given as (left, up)."""
        upper, lower = (self.route.beside(_STATIONS, *line) for line in (top, bottom))
        cards = self._cards(np.diff(upper, axis=0) * 1.02, (lower - upper)[:-1], upper[:-1], flat)
        if flat:  # overlapping, or a bend would open wedges between them
            cards["frame"][:, 0] = np.diff((upper + lower) / 2, axis=0) * (1.02 + 0.06 * abs(top[0] - bottom[0]))
        cards["window"][:, 0] = np.cumsum(cards["window"][:, 2]) - cards["window"][:, 2]
        return cards[self.route.clearance(upper[:-1]) >= 0.9 * abs(top[0])]

    def _stretch(self, cards: Cards) -> Cards:
        """All of a ribbon, or a part."""
        start, end = np.sort(self.rng.integers(-30, len(cards) + 15, 2)).clip(0)
        return cards if self.rng.random() < 0.5 else cards[start:end]

    def _far(self) -> None:
        """The sky, the land, and a ring of woods or houses."""
        rng = self.rng
        radius, height = 45 * 10 ** rng.random(), rng.uniform(5, 22)
        sky = self._ring(5 * _HORIZON, 4 * _HORIZON)
        sky["tile"], sky["gain"] = SKY_TILE, 1
        self.ground.append(self._textured(sky, TILE[1] / (4 * _HORIZON) / 1.02))
        woods = self._ring(radius, height)
        woods["tile"] = rng.choice(UPRIGHT_TILES, len(woods))
        land = self._cards([2 * _HORIZON, 0, 0], [0, 2 * _HORIZON, 0], [-50, -_HORIZON, 0], flat=True)
        self.ground += [self._soil(land, rng.uniform(6, 25)), self._textured(woods, TILE[1] / height)]

    def _ring(self, radius: float, height: float) -> Cards:
        angles = np.linspace(2.4, -2.4, 13)
        tops = np.c_[radius * np.cos(angles), radius * np.sin(angles), 0 * angles + height]
        cards = self._cards(np.diff(tops, axis=0), [0, 0, -1.02 * height], tops[:-1], flat=True)
        cards["window"][:, 0] = np.arange(len(cards)) * cards["window"][:, 2]
        return cards

    def _side(self, edge: float, town: bool) -> None:
        """From the road's edge outwards: a verge, perhaps a rail or a wall and a bank, then trees or houses."""
        rng, way = self.rng, np.sign(edge)
        verge = edge + way * rng.uniform(1, 5)
        self.ground.append(self._soil(self._ribbon((verge, 0), (0.6 * edge, 0), flat=True), rng.uniform(20, 60)))
        if rng.random() < 0.5:
            line, top = rng.choice([edge, verge]), rng.choice([0.75, rng.uniform(0.3, 2.2)])
            rail = self._stretch(self._ribbon((line, top), (line, top * rng.choice([0, 0.55]))))
            self.standing.append(self._plain(rail, rng.uniform(30, 220), rng.uniform(0.2, 1)))
            posts = np.arange(0, 60, rng.uniform(2, 4))
            self.standing.append(self._plain(self._upright(posts, line + 0 * posts, 0.12, top), rng.uniform(20, 140)))
        if not town and rng.random() < 0.35:
            bank = self._ribbon((verge + way * rng.uniform(5, 14), rng.uniform(0.5, 6)), (verge, 0))
            self.standing.append(self._soil(bank, rng.uniform(15, 40)))
        if rng.random() < (0.85 if town else 0.35):
            line, top = verge + way * rng.exponential(4 if town else 14), rng.uniform(4, 17)
            front = self._textured(self._ribbon((line, top), (line, 0)), max(TILE[1] / top, self.focal / abs(line) / 3))
            self.standing.append(self._stretch(front))
        for _ in range(rng.poisson(rng.choice([1, 5, 14]))):
            self._tree(rng.uniform(5, 110), verge + way * rng.exponential(rng.choice([3, 25])))
        for _ in range(rng.poisson(2.5)):
            self._pole(rng.uniform(5, 70), edge + way * rng.exponential(2))

    def _upright(self, along: ArrayLike, left: ArrayLike, width: float, top: float, bottom: float = 0) -> Cards:
        """Facing the start, where they leave the route clear."""
        feet = self.route.beside(np.atleast_1d(along), left, 0)
        feet = feet[self.route.clearance(feet) > 1.8 + width / 2]
        across = feet[:, [1, 0, 2]] * [1, -1, 0] / np.hypot(*feet.T[:2])[:, None] * width
        return self._cards(across, [0, 0, bottom - top], feet - across / 2 + [0, 0, top])

    def _tree(self, along: float, left: float) -> None:
        """Or a bush, or a house."""
        rng = self.rng
        top = rng.choice([rng.uniform(1, 3), rng.uniform(4, 16)])
        width, trunk = top * rng.uniform(0.6, 1.8), top * rng.choice([0, rng.uniform(0.1, 0.35)])
        crown = self._upright(along, left, width, top, trunk)
        crown["ragged"] = rng.choice([0, 2, 2, 3, 8])
        texels = max(TILE[1] / max(top, 8), 0.8 * self.focal / np.hypot(along, left))
        self.standing.append(self._textured(crown, texels, solid=rng.random() < 0.5))
        if trunk and len(crown):
            stem = self._upright(along + 0.3, left, 0.04 * top, top / 2)
            self.standing.append(self._plain(stem, rng.uniform(10, 80), 0.4))

    def _pole(self, along: float, left: float) -> None:
        rng, top = self.rng, self.rng.choice([1, 2.8, 4, 8])
        self.standing.append(
            self._plain(self._upright(along, left, rng.uniform(0.08, 0.25), top), rng.uniform(20, 230))
        )
        if 1 < top < 8:
            sign = self._upright(along - 0.2, left, rng.uniform(0.2, 0.5) * top, top, 0.72 * top)
            self.standing.append(self._plain(sign, rng.uniform(40, 250), 0.6))

    def _shadows(self, count: int) -> None:
        darkness = self.rng.uniform(0.3, 0.8)
        for _ in range(count):
            (across, down), corner = self.rng.normal(0, 5, (2, 3)) * [1, 1, 0], self.rng.uniform([3, -9], [50, 9])
            shadow = self._cards(across, down, self.route.beside(corner[:1], corner[1], 0), flat=True)
            shadow["gain"], shadow["opacity"], shadow["ragged"] = 0.05, darkness, 2
            self.ground.append(self._textured(shadow, 25))
