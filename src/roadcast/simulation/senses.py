"""What a policy observes of an episode, and the spaces of those observations."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal

import cv2
import numpy as np
import shapely
from gymnasium import spaces
from jaxtyping import Float, UInt8

from roadcast.formats.images import Picture
from roadcast.geometry import grid
from roadcast.geometry.camera import Camera
from roadcast.pipeline.video_models.base import Drafted
from roadcast.render.renderer import Renderer
from roadcast.render.voxelise import voxelise
from roadcast.scene.classes import FREE
from roadcast.scene.roadmap import outlines_of, union
from roadcast.scene.scene import MAX_TRACKS
from roadcast.simulation.episode import SIGNALS, Episode
from roadcast.simulation.route import REACH
from roadcast.traffic.live import MAX_SPEED

Sense = Literal["cameras", "depth", "semantics", "occupancy", "objects", "map", "signal"]
Observation = dict[str, np.ndarray]
PICTURED = {"cameras", "depth", "semantics"}
ROUTE_SPACING = 2.0
MAX_OBJECTS, MAX_DEPTH = 64, 1000.0
_AHEAD = np.arange(ROUTE_SPACING, REACH + 1, ROUTE_SPACING)
_TILE, _TILE_REACH = 40.0, 80.0  # metres; the reach covers the grid's corners from anywhere on a tile
_BITS = 4


def observation_space(senses: Collection[Sense], views: int, size: tuple[int, int]) -> spaces.Dict:
    pixels, far = (views, size[1], size[0]), 10 * REACH
    every: dict[str, spaces.Space] = {
        "ego": spaces.Box(-MAX_SPEED, MAX_SPEED, (4,)),
        "route": spaces.Box(-far, far, (len(_AHEAD), 2)),
        "cameras": spaces.Box(0, 255, (*pixels, 3), np.uint8),
        "depth": spaces.Box(0, MAX_DEPTH, pixels),
        "semantics": spaces.Box(0, FREE, pixels, np.uint8),
        "occupancy": spaces.Box(0, FREE, grid.SHAPE, np.uint8),
        "objects": spaces.Box(-far, MAX_TRACKS, (MAX_OBJECTS, 11)),
        "map": spaces.Box(0, 1, (*grid.SHAPE[:2], 4), np.uint8),
        "signal": spaces.Box(-1, REACH, (2,)),
    }
    return spaces.Dict({name: space for name, space in every.items() if name in ("ego", "route", *senses)})


class Senses:
    """For one episode. The renderer and the model take the cameras in the strip's order, the policy in its own."""

    def __init__(
        self,
        episode: Episode,
        renderer: Renderer,
        cameras: Sequence[Camera],
        senses: Collection[Sense],
        finish: Callable[[Drafted], Sequence[Picture]],
    ) -> None:
        self.episode, self.renderer, self.senses, self.finish = episode, renderer, senses, finish
        self._order = [renderer.cameras.index(camera) for camera in cameras]
        self._tile = functools.lru_cache(maxsize=2)(self._cut_tile)

    def _stacked(self, views: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack([views[index] for index in self._order])

    def drafts(self) -> UInt8[np.ndarray, "cameras height width 3"]:
        frame = self.renderer.draw(self.episode.world.stage(self.episode.snapshot()), boxes=False)
        return self._stacked([view.draft for view in frame.views])

    def observe(self) -> Observation:
        episode, ego, senses = self.episode, self.episode.ego, self.senses
        motion = ego["speed"], ego["acceleration"], ego["speed"] * ego["curvature"], episode.route.speed
        seen = {
            "ego": np.array(motion, np.float32).clip(-MAX_SPEED, MAX_SPEED),
            "route": _pairs(episode.seen(episode.route.at(episode.distance + _AHEAD))),
        }
        if (PICTURED | {"occupancy"}).intersection(senses):
            moment = episode.world.stage(episode.snapshot())
        if PICTURED.intersection(senses):
            frame = self.renderer.draw(moment, boxes=False)
        makers: dict[Sense, Callable[[], Any]] = {
            "cameras": lambda: self._stacked(self.finish(Drafted(frame, [None] * len(frame.views)))),
            "depth": lambda: self._stacked([np.minimum(view.depth, MAX_DEPTH) for view in frame.views]),
            "semantics": lambda: self._stacked([view.semantics for view in frame.views]),
            "occupancy": lambda: voxelise(moment),
            "objects": self._objects,
            "map": self._map,
            "signal": self._signal,
        }
        return seen | {name: makers[name]() for name in senses}

    def _signal(self) -> Float[np.ndarray, "2"]:
        room, shown = self.episode.signal()
        return np.array((max(room, -1), SIGNALS.index(shown)) if room < REACH else (REACH, 0), np.float32)

    def _objects(self) -> Float[np.ndarray, "objects 11"]:
        episode, agents = self.episode, self.episode.agents
        places = episode.seen(agents["x"] + 1j * agents["y"])
        distances = np.where(agents["present"], np.abs(places), np.inf)
        near = np.argsort(distances, kind="stable")[:MAX_OBJECTS]
        near = near[distances[near] < REACH]
        bodies, facing = episode.world.agents.bodies, np.exp(1j * agents["heading"][near]) / episode.direction
        rows = np.zeros((MAX_OBJECTS, 11), np.float32)
        rows[: len(near)] = np.column_stack(
            [
                near + 1,
                bodies["label"][near],
                _pairs(places[near]),
                np.angle(facing),
                bodies["size"][near],
                _pairs(facing * agents["speed"][near].clip(-REACH, REACH)),
                agents["acceleration"][near].clip(-REACH, REACH),
            ]
        )
        return rows

    @functools.cached_property
    def _layers(self) -> list[shapely.Geometry]:
        world, road = self.episode.world, self.episode.world.scene.map
        lines = shapely.MultiLineString([line.points for line in road.lines])
        return [world.road, world.walkway, world.local(union(road.crossings)), world.local(lines)]

    def _cut_tile(self, x: int, y: int) -> list[list[np.ndarray]]:
        centre = np.array([x, y]) * _TILE
        window, origin = shapely.box(*centre - _TILE_REACH, *centre + _TILE_REACH), self.episode.world.origin
        *areas, lines = shapely.intersection(self._layers, window)
        layers = [*map(outlines_of, areas), [line for line in shapely.get_parts(lines) if line.length]]
        return [[(shapely.get_coordinates(line) + origin) @ [1, 1j] for line in layer] for layer in layers]

    def _map(self) -> UInt8[np.ndarray, "200 200 4"]:
        episode = self.episode
        tile = (episode.place - complex(*episode.world.origin)) / _TILE
        planes = np.zeros((4, *grid.SHAPE[:2]), np.uint8)
        for number, layer in enumerate(self._tile(round(tile.real), round(tile.imag))):
            cells = [(_pairs(episode.seen(line)) - grid.MINIMUM[:2]) / grid.VOXEL - 0.5 for line in layer]
            pixels = [(line[:, ::-1] * 2**_BITS).round().astype(np.int32) for line in cells]
            if number < 3:
                cv2.fillPoly(planes[number], pixels, 1, shift=_BITS)
            else:
                cv2.polylines(planes[number], pixels, False, 1, shift=_BITS)
        return np.dstack(list(planes))


def _pairs(places: np.ndarray) -> Float[np.ndarray, "n 2"]:
    return places.astype(np.complex64).view(np.float32).reshape(-1, 2)
