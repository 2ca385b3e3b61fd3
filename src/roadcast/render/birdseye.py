"""Bird's-eye views: one that follows the ego, which points up, and a plan to edit a drive on."""

import copy
import functools
from collections.abc import Iterable, Sequence

import cv2
import numpy as np
import shapely
from jaxtyping import Float, UInt8

from roadcast.geometry import pose
from roadcast.render.ground import WHITE, YELLOW
from roadcast.render.moment import Snapshot
from roadcast.render.photos.shot import Shot
from roadcast.render.world import World
from roadcast.scene.classes import PALETTE
from roadcast.scene.roadmap import Lane, Signal, outlines_of
from roadcast.scene.scene import Scene

Picture = UInt8[np.ndarray, "height width 3"]
Points = Float[np.ndarray, "*batch 2"]
Colour = Sequence[int]

EGO_COLOUR, PATH_COLOUR = (255, 255, 255), (40, 200, 190)
ASPECT_COLOURS = {"red": (255, 50, 50), "amber": (255, 180, 20), "green": (50, 235, 90), None: (110, 110, 110)}
_LAND, _PAVEMENT, _ROAD, _INK = (24, 33, 30), (88, 92, 98), (50, 53, 60), (12, 14, 16)
_PAINT = {WHITE: (190, 193, 198), YELLOW: (215, 180, 60)}
_EGO_ROW = 0.68  # of the picture's height
_FORESIGHT = 3.0  # seconds of the ego's path
_TILE = 40.0
_MARGIN, _LEAST, _MOST = 14.0, 44.0, 110.0  # metres around a plan's drive, and of its side
_PHOTO_REACH = 38.0  # metres, beyond which a photo's ground is only streaks
_FINER = 2  # drawn this many times as large, then shrunk
_BITS = 4
_BOX = np.array([(0.5, 0.5), (0.5, -0.5), (-0.5, -0.5), (-0.5, 0.5)])
_ARROW = np.array([(0.42, 0), (0.02, 0.32), (0.02, -0.32)])


class _Canvas:
    """Draws shapes that are given in metres."""

    def __init__(self, size: tuple[int, int], metres: float, centre: Points, heading: float) -> None:
        self.picture = np.tile(np.full((1, size[0], 3), _LAND, np.uint8), (size[1], 1, 1))
        self.scale, self.centre = size[1] / metres, centre
        self.anchor = np.array([size[0] / 2, size[1] * _EGO_ROW]) - 0.5
        self.turn = np.array([[np.sin(heading), -np.cos(heading)], [-np.cos(heading), -np.sin(heading)]])

    def _pixels(self, points: Points) -> np.ndarray:
        pixels = (points - self.centre) @ self.turn * self.scale + self.anchor
        return (pixels.clip(-1e5, 1e5) * 2**_BITS).round().astype(np.int32)

    def places(self, pixels: Points) -> Points:
        return (pixels - self.anchor) / self.scale @ self.turn + self.centre

    def fill(self, rings: Iterable[Points], colour: Colour) -> None:
        """A ring inside another is a hole."""
        cv2.fillPoly(self.picture, [self._pixels(ring) for ring in rings], colour, cv2.LINE_AA, _BITS)

    def stroke(self, lines: Float[np.ndarray, "lines points 2"], colour: Colour, width: float) -> None:
        thickness = max(1, round(width * self.scale) - 1)  # the soft edge adds a pixel
        cv2.polylines(self.picture, list(self._pixels(lines)), False, colour, thickness, cv2.LINE_AA, _BITS)

    def badge(self, centre: Points, radius: float, sides: int, colour: Colour, rim: Colour = _INK) -> None:
        """A regular polygon, upright in the picture."""
        angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
        corners = radius * np.column_stack([np.sin(angles), -np.cos(angles)]) @ self.turn
        self.fill([centre + corners * 1.3], rim)
        self.fill([centre + corners], colour)


class BirdsEye:
    """`metres` is the height of the view; by default it grows with the ego's top speed."""

    def __init__(self, world: World, size: tuple[int, int], metres: float | None = None) -> None:
        self.world, self.size = world, size
        steps = np.linalg.norm(np.diff(world.ego.states[:, :2], axis=0), axis=1)
        self.metres = metres or float(np.clip(4.5 * (steps / np.diff(world.ego.times)).max(initial=0), 70, 140))
        self._radius = self.metres * float(np.hypot(_EGO_ROW, size[0] / size[1] / 2)) + 2
        self._lanes = {lane.id: lane for lane in world.scene.map.lanes}
        self._tile = functools.lru_cache(maxsize=2)(self._cut_tile)

    def _cut_tile(self, x: int, y: int) -> tuple[list[list[Points]], Float[np.ndarray, "n 6"], list[Signal]]:
        """All of the map that can be seen from one tile: outlines of pavement and road, paint and signals."""
        world, centre, reach = self.world, np.array([x, y]) * _TILE, self._radius + _TILE / 2
        if world.scene.photos and not world.scene.map.drivable:  # the road under the tracks is only a guess
            return [[], []], np.empty((0, 6)), []
        window = shapely.box(*centre - reach, *centre + reach)
        outlines = [
            [shapely.get_coordinates(ring) for ring in outlines_of(area & window)]
            for area in (world.walkway, world.road)
        ]
        near = (np.abs(world.segments[:, :2] - centre) < reach).all(axis=1)
        signals = [world.signals.signals[index] for index in world.signals.near(centre, 1.5 * reach)]
        return outlines, world.segments[near & (world.segments[:, 4] >= WHITE)], signals

    def draw(self, time: float) -> Picture:
        path = self.world.ego.state(time + np.linspace(0, _FORESIGHT, 31))[:, :2]
        return self.show(self._near(path[0], time), path)

    def _near(self, place: Points, time: float) -> Snapshot:
        return self.world.snapshot(time, self.world.agents.present(time, place, self._radius + 10))

    def show(self, snapshot: Snapshot, path: Points) -> Picture:
        """`path` is where the ego is to go."""
        (cos, sin), place = snapshot.world_from_ego[:2, 0], snapshot.world_from_ego[:2, 3]
        canvas = self._canvas(place - self.world.origin, np.arctan2(sin, cos))
        self._draw_snapshot(canvas, snapshot, path)
        picture = self._shrink(canvas)
        caption(picture, f"{snapshot.time:.1f} s   {_speedometer(snapshot.ego_velocity)}")
        return picture

    def speedometer(self, time: float) -> str:
        return _speedometer(self.world.ego_velocity(time))

    def _canvas(self, centre: Points, heading: float) -> _Canvas:
        return _Canvas((self.size[0] * _FINER, self.size[1] * _FINER), self.metres, centre, heading)

    def _shrink(self, canvas: _Canvas) -> Picture:
        return cv2.resize(canvas.picture, self.size, interpolation=cv2.INTER_AREA)

    def _draw_snapshot(self, canvas: _Canvas, snapshot: Snapshot, path: Points) -> None:
        world, centre, time = self.world, canvas.centre, snapshot.time
        outlines, paint, signals = self._tile(*np.round(centre / _TILE).astype(int).tolist())
        for rings, colour in zip(outlines, (_PAVEMENT, _ROAD), strict=True):
            canvas.fill(rings, colour)
        paint = paint[np.linalg.norm(paint[:, :2] - centre, axis=1) < self._radius]
        for kind, width in np.unique(paint[:, 4:], axis=0):
            canvas.stroke(paint[(paint[:, 4:] == (kind, width)).all(axis=1), :4].reshape(-1, 2, 2), _PAINT[kind], width)
        canvas.stroke(path[None] - world.origin, PATH_COLOUR, 0.7)
        for signal in signals:
            self._draw_signal(canvas, signal, time)
        for body, box in zip(snapshot.bodies, snapshot.world_from_box, strict=True):
            if np.linalg.norm(box[:2, 3] - world.origin - centre) < self._radius + 10:
                self._draw_box(canvas, box, body["size"][:2], PALETTE[body["label"]].tolist())
        own_box = snapshot.world_from_ego @ pose.shift(world.scene.rear_axle_offset, 0, 0)
        self._draw_box(canvas, own_box, np.array(world.scene.ego.size[:2]), EGO_COLOUR)

    def _draw_box(self, canvas: _Canvas, world_from_box: pose.Pose, size: Points, colour: Colour) -> None:
        size = np.maximum(size, 0.018 * self.metres)  # a pedestrian stays visible
        centre, turn = world_from_box[:2, 3] - self.world.origin, world_from_box[:2, :2].T
        canvas.fill([centre + _BOX * (size + 0.35) @ turn], _INK)
        canvas.fill([centre + _BOX * size @ turn], colour)
        nose = min(size[0], 2 * size[1])
        canvas.fill([centre + (_ARROW * (nose, size[1]) + ((size[0] - nose) / 2, 0)) @ turn], _INK)

    def _draw_signal(self, canvas: _Canvas, signal: Signal, time: float) -> None:
        place, radius = signal.position - self.world.origin, 0.014 * self.metres
        if signal.kind == "light":
            colour = ASPECT_COLOURS[signal.aspect(time)]
            bars = [_end_bar(self._lanes[name]) - self.world.origin for name in signal.lanes if name in self._lanes]
            canvas.stroke(np.reshape(bars, (-1, 2, 2)), colour, 0.6)
            canvas.badge(place, radius, 16, colour)
        elif signal.kind == "stop":
            canvas.badge(place, radius, 8, ASPECT_COLOURS["red"], _PAINT[WHITE])
        else:
            canvas.badge(place, radius, 3, _PAINT[WHITE], ASPECT_COLOURS["red"])


class PlanView(BirdsEye):
    """A square view of the ego's drive in `framed`, by default the world's own scene, over the ground in `shots`.

    It stands still, with the ego starting upwards, if all of that drive fits; otherwise it follows the drive.
    """

    def __init__(self, world: World, side: int, shots: Sequence[Shot] = (), framed: Scene | None = None) -> None:
        self._drive, self._shots = (framed or world.scene).ego_trajectory(), shots
        ahead, left, _ = pose.apply(pose.invert(self._drive.pose(0)), self._drive.pose(self._drive.times)[:, :3, 3]).T
        metres = max(_LEAST, np.ptp(ahead) + 2 * _MARGIN, np.ptp(left) + 2 * _MARGIN)
        super().__init__(world, (side, side), min(metres, _MOST))
        middle = (ahead.min() + ahead.max() + _MARGIN) / 2  # what is ahead matters more than what is behind
        self._still = metres <= _MOST
        self._offset = pose.shift(middle - (_EGO_ROW - 0.5) * metres, (left.min() + left.max()) / 2, 0)
        self._ground = functools.lru_cache(maxsize=1)(self._lay_ground)

    def _view(self, time: float) -> _Canvas:
        return self._ground(0 if self._still else time)

    def _lay_ground(self, time: float) -> _Canvas:
        x, y, heading = pose.to_state(self._drive.pose(time) @ (self._offset if self._still else np.eye(4)))[:3]
        canvas = self._canvas(np.array([x, y]) - self.world.origin, heading)
        for shot in self._shots:
            _lay_photo(canvas, self.world, shot)
        return canvas

    def place(self, across: float, down: float, time: float, since: float) -> tuple[float, float]:
        """A point of the picture at `time`, in shares of its sides, in metres ahead and left of the ego at `since`."""
        canvas, state = self._view(time), self.world.ego.state(since)
        place = canvas.places(np.array([across, down]) * len(canvas.picture) - 0.5) + self.world.origin
        local = complex(*place - state[:2]) * np.exp(-1j * state[2])
        return float(local.real), float(local.imag)

    def draw(self, time: float, marks: Sequence[tuple[float, float]] = ()) -> Picture:
        """`marks` are in metres forward and left of the ego at time 0."""
        canvas, ego = copy.deepcopy(self._view(time)), self.world.ego
        path = ego.state(np.linspace(ego.times[0], ego.end, 200))[:, :2]
        self._draw_snapshot(canvas, self._near(canvas.centre + self.world.origin, time), path)
        for mark in marks:
            place = pose.apply(ego.pose(0), np.array([[*mark, 0]]))[0, :2] - self.world.origin
            canvas.badge(place, 0.009 * self.metres, 16, PATH_COLOUR, EGO_COLOUR)
        return self._shrink(canvas)


def _lay_photo(canvas: _Canvas, world: World, shot: Shot) -> None:
    """As if all that it shows lay flat on the ground."""
    side = np.arange(len(canvas.picture), step=_FINER) + (_FINER - 1) / 2
    places = canvas.places(np.stack(np.meshgrid(side, side), axis=-1)) + world.origin
    ground = np.dstack([places, np.full(places.shape[:2], world.ego.state(shot.time)[3])])
    points = pose.apply(pose.invert(shot.world_from_camera), ground)
    rays, (left, right, top, bottom) = points[..., :2] / np.maximum(points[..., 2:], 1e-3), shot.camera.bounds()
    seen = ((rays > (left, top)) & (rays < (right, bottom))).all(axis=-1) & (points[..., 2] > 0)
    share = (seen * np.clip((_PHOTO_REACH - points[..., 2]) / 15, 0, 0.8)).astype(np.float32)
    pixels = shot.camera.to_pixels(rays * seen[..., None]).astype(np.float32)
    laid = cv2.remap(shot.image, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    laid, share = (cv2.resize(layer, canvas.picture.shape[:2]) for layer in (laid, share))
    canvas.picture = cv2.blendLinear(laid, canvas.picture, share, 1 - share)


def _speedometer(velocity: Float[np.ndarray, "3"]) -> str:
    return f"{3.6 * np.linalg.norm(velocity):.0f} km/h"


def _end_bar(lane: Lane) -> Float[np.ndarray, "2 2"]:
    dx, dy = np.subtract(lane.centre[-1], lane.centre[-2])
    return lane.centre[-1] + np.outer([-0.4, 0.4], [-dy, dx]) * lane.width / max(np.hypot(dx, dy), 1e-9)


def caption(picture: Picture, text: str) -> None:
    """Small white words in the bottom left corner."""
    for shade, offset in ((0, 1), (255, 0)):
        place = (5 + offset, len(picture) - 6 + offset)
        cv2.putText(picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.35, (shade,) * 3, 1, cv2.LINE_AA)
