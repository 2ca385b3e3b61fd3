"""What our forecaster knows of the objects, their surroundings and the ego's plan, when it predicts their motion."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Complex, Float, Int

from roadcast.geometry import grid, pose
from roadcast.occupancy.motion import Followed
from roadcast.occupancy.objects import MOVABLE, UNSEEN
from roadcast.occupancy.sequence import COMMANDS, HISTORY, Drive, Labels
from roadcast.occupancy.steering import moves_between
from roadcast.occupancy.warp import in_indices
from roadcast.scene.classes import CLASSES, FREE

STEPS = 6
"""How many are predicted at once."""
_LAYERS = (
    ["driveable_surface"],
    ["bus", "car", "construction_vehicle", "trailer", "truck"],
    ["bicycle", "motorcycle", "pedestrian"],
    ["other_flat", "sidewalk"],
    ["terrain"],
    ["manmade", "vegetation"],
    ["others", "barrier", "traffic_cone"],
    list(CLASSES),  # where the grid reaches
)
_BITS = np.array([sum(1 << bit for bit, names in enumerate(_LAYERS) if name in names) for name in CLASSES], np.uint8)
MAP_LAYERS, MAP_SIDE = len(_LAYERS), grid.SHAPE[0] // 2
_NEARBY = np.add.outer([-5, 0, 3, 6, 10, 14, 19, 25], 1j * np.array([-6, -3, 0, 3, 6])).ravel()
OWN_FEATURES, CONTROL_FEATURES = 25 + 9 * (HISTORY - 1), 10 + 3 * (HISTORY - 1)
OBJECT_FEATURES = OWN_FEATURES + 2 * len(_NEARBY)


class Movers(NamedTuple):
    """The objects of the last grid. Places are x + iy in its frame."""

    features: Float[np.ndarray, "n object_features"]
    """Its size, its past, and the road and the vehicles around it, in its own frame."""
    places: Complex[np.ndarray, "n"]
    headings: Complex[np.ndarray, "n"]
    speeds: Float[np.ndarray, "n"]
    """In metres a step."""


class Cues(NamedTuple):
    maps: Float[np.ndarray, "frames layers side side"]
    """Seen from above in the last grid's frame, newest first."""
    control: Float[np.ndarray, "steps control_features"]
    commands: Int[np.ndarray, "steps"]
    last_move: Float[np.ndarray, "3"]
    """The ego's: ahead, left, turn."""
    movers: Movers


def gather_cues(drive: Drive, followed: Followed) -> Cues:
    """For the drive's first six steps."""
    now_from_then = pose.invert(drive.past[-1]) @ drive.past[::-1][: len(drive.history)]
    maps = np.zeros((HISTORY, MAP_LAYERS, MAP_SIDE, MAP_SIDE), np.float32)
    maps[: len(now_from_then)] = [from_above(*frame) for frame in zip(drive.history[::-1], now_from_then, strict=True)]
    return Cues(maps, *_plan(drive), describe_movers(drive.history[-1], maps[0], followed))


def describe_movers(labels: Labels, layers: Float[np.ndarray, "layers side side"], followed: Followed) -> Movers:
    """Of the last grid, and its map from above."""
    now, steps = followed.now, followed.steps()
    headings = np.exp(1j * np.where(steps != 0, np.angle(steps), now.axes))
    places = followed.places[:, -1]
    around = ((places[:, None] + headings[:, None] * _NEARBY) - grid.MINIMUM[0] * (1 + 1j)) / (2 * grid.VOXEL)
    margined = np.pad(layers[:2].transpose(1, 2, 0), ((1, 1), (1, 1), (0, 0)), constant_values=0.3)
    nearby = margined[
        tuple(np.floor(part + 1).clip(0, MAP_SIDE + 1).astype(int) for part in (around.real, around.imag))
    ]
    density = np.log1p(np.count_nonzero(labels != FREE)) - 10
    features = np.hstack([_describe(followed, steps, headings, density), nearby.reshape(-1, 2 * len(_NEARBY))])
    return Movers(features, places, headings, np.abs(steps))


def from_above(labels: Labels, now_from_then: pose.Pose) -> Float[np.ndarray, "layers side side"]:
    words = cv2.LUT(labels.reshape(len(labels), -1), np.resize(_BITS, 256)).reshape(grid.SHAPE).view(np.uint64)
    columns = words[..., 0] | words[..., 1]
    for shift in (32, 16, 8):
        columns |= columns >> np.uint64(shift)
    move = (pose.shift(-0.5, -0.5, 0) @ in_indices(now_from_then) @ pose.shift(0.5, 0.5, 0))[np.ix_([1, 0], [1, 0, 3])]
    moved = cv2.warpAffine(columns.astype(np.uint8), move, grid.SHAPE[:2], flags=cv2.INTER_NEAREST)
    layers = np.unpackbits(moved[..., None], axis=-1, bitorder="little").astype(np.float32)
    return cv2.resize(layers, (MAP_SIDE, MAP_SIDE), interpolation=cv2.INTER_LINEAR).transpose(2, 0, 1)


def _plan(drive: Drive) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A control token for each step holds its pose or its command, whichever steers, and the ego's latest moves."""
    past = moves_between(drive.past[-HISTORY:])[::-1]
    past = np.pad(past, ((0, HISTORY - 1 - len(past)), (0, 0)), "edge" if len(past) else "constant")
    scale, count = np.array([0.25, 2, 8]), min(len(drive.commands), STEPS)
    commands = np.array([COMMANDS.index(drive.commands[min(step, count - 1)]) for step in range(STEPS)])
    control = np.zeros((STEPS, CONTROL_FEATURES), np.float32)
    control[:, 10:] = (np.vstack([past[:1], 4 * np.diff(past, axis=0)]) * scale).ravel()
    if drive.future is None:
        control[np.arange(STEPS), commands] = 1
    else:
        future = drive.future[:count]
        moves = moves_between(np.concatenate([drive.past[-1:], future]))
        reached = pose.to_state(pose.invert(drive.past[-1]) @ future)[:, :3] * [0.05, 0.2, 1.5]
        control[:count, 3:10] = np.column_stack([np.ones(count), (moves - past[0]) * [1, 2, 8], reached])
    return control, commands, past[0]


def _describe(followed: Followed, steps: np.ndarray, headings: np.ndarray, density: float) -> np.ndarray:
    now, places = followed.now, followed.places[:, -1]
    askew = np.exp(2j * now.axes) / headings**2
    features = [*(now.labels == np.flatnonzero(MOVABLE)[:, None]), *np.log(now.sizes.T), np.log(now.columns) / 3]
    features += [now.cut, np.abs(steps) / 4, np.tanh(np.abs(steps)), steps != 0, askew.real, 2 * askew.imag]
    features += [places.real / 20, places.imag / 20, np.exp(-np.abs(places.imag) / 3), headings.real, headings.imag]
    features += [np.full(len(places), density), np.full(len(places), len(followed.frames) / HISTORY)]
    described = np.zeros((len(places), OWN_FEATURES), np.float32)
    for age, frame in enumerate(followed.frames[-2::-1], 1):
        numbers = followed.numbers[:, -1 - age]
        seen = numbers != UNSEEN
        columns, axes, cut = (np.append(values, 1)[numbers] for values in (frame.columns, frame.axes, frame.cut))
        off_line = (places - age * steps - followed.places[:, -1 - age]) / headings
        past = [seen, *np.arcsinh([3 * off_line.real, 3 * off_line.imag]), followed.overlaps[:, -1 - age], cut]
        past += [np.log(columns / now.columns), np.sin(2 * (now.axes - axes - followed.turns[-1 - age])) * 2]
        past += [*np.tanh([off_line.real / 2, off_line.imag / 2])]
        features += [seen * values for values in past]
    described[:, : len(features)] = np.transpose(features)
    return described
