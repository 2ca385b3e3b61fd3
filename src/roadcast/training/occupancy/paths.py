"""The first stage of our forecaster: objects' paths from their own past and the road beside them.

An object costs far less to learn from than a whole scene, so this stage makes many passes over a table of them.
"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Complex, Float
from torch import Tensor, nn

from roadcast.checkpoints.folder import save_folder
from roadcast.geometry import grid, pose
from roadcast.geometry.camera import Record
from roadcast.models.occupancy.warped import Paths
from roadcast.occupancy.cues import OWN_FEATURES, STEPS, Movers, describe_movers, from_above
from roadcast.occupancy.motion import follow_history
from roadcast.occupancy.objects import Objects
from roadcast.occupancy.sequence import HISTORY, Drive, GridSequence, Labels, drive_at
from roadcast.progress import track
from roadcast.training.trainer import Recipe, Validation

_POINTS, _TARGETS, _BATCH, _MOST = 8, 64, 256, 300_000
_BLIND = 0.5  # the share of objects shown without their surroundings, which are easily learned by heart
_FAR = 10.0  # metres, beyond which all misses are alike


class Goals(NamedTuple):
    """Places are x + iy in metres from the object's centre, along the last grid's axes."""

    points: Complex[np.ndarray, "n points"]
    """Of its footprint."""
    targets: Complex[np.ndarray, "n steps targets"]
    """The future's columns of its class, around where it would be if it kept its velocity."""
    visible: Bool[np.ndarray, "n steps"]
    weights: Float[np.ndarray, "n"]
    """Its size against the largest of its class, so that fragments count little."""


def goals_of(objects: Objects, movers: Movers, drive: Drive, truth: GridSequence, rng: np.random.Generator) -> Goals:
    count, places = len(objects.labels), movers.places[:, None]
    sizes = np.bincount(objects.owners, minlength=count)
    picks = (np.cumsum(sizes) - sizes)[:, None] + (rng.random((count, _POINTS)) * sizes[:, None]).astype(int)
    points = grid.centres(objects.voxels[np.argsort(objects.owners, kind="stable")[picks]])[..., :2] @ [1, 1j] - places
    targets, visible = np.zeros((count, STEPS, _TARGETS), np.complex64), np.zeros((count, STEPS), bool)
    strides = np.ceil(1.3 * objects.columns / _TARGETS).astype(int)[:, None]  # a bus has too many columns to keep
    for step, move in enumerate(pose.invert(drive.past[-1]) @ truth.world_from_ego if count else ()):
        turn, shift = complex(*move[:2, 0]), complex(*move[:2, 3])
        labels, columns = _columns(truth.grids[step], objects.labels.max())
        columns = np.append(columns * turn + shift, 1e3)
        expected = places + (step + 1) * (movers.headings * movers.speeds)[:, None]
        alike = np.append(labels, -1) == objects.labels[:, None]
        order = np.argsort(np.where(alike, np.abs(columns - expected), np.inf), axis=1)
        chosen = np.take_along_axis(order, np.minimum(np.arange(_TARGETS) * strides, len(columns) - 1), axis=1)
        targets[:, step] = np.where(np.take_along_axis(alike, chosen, axis=1), columns[chosen] - places, 1e3)
        there = (expected[:, 0] - shift) / turn
        visible[:, step] = (
            np.maximum(np.abs(there.real), np.abs(there.imag)) < -grid.MINIMUM[0] - objects.sizes[:, 0] / 2
        )
    largest = np.array([objects.columns[objects.labels == label].max() for label in objects.labels])
    return Goals(points.astype(np.complex64), targets, visible, (objects.columns / largest).astype(np.float32))


def _columns(labels: Labels, last_class: int) -> tuple[np.ndarray, np.ndarray]:
    flat = np.flatnonzero(labels.ravel() <= last_class)
    cells, classes = np.divmod(np.unique(flat // grid.SHAPE[2] * 32 + labels.ravel()[flat]), 32)
    x, y = np.divmod(cells, grid.SHAPE[1])
    return classes, grid.centres(np.column_stack([x, y, x]))[:, :2] @ [1, 1j]


def path_loss(shifts: Complex[Tensor, "n steps"], turns: Float[Tensor, "n steps"], goals: Goals) -> Tensor:
    """How far each carried footprint lies from anything of its class. As with IoU, large misses are much alike."""
    points, targets, visible, weights = (torch.from_numpy(array).to(shifts.device) for array in goals)
    carried = torch.view_as_real(shifts[..., None] + points[:, None] * torch.exp(1j * turns[..., None]))
    with torch.no_grad(), torch.autocast(shifts.device.type, enabled=False):
        nearest = torch.cdist(carried, torch.view_as_real(targets)).min(dim=-1).indices
    gaps = (carried - torch.view_as_real(targets.gather(-1, nearest))).square().sum(dim=-1).add(0.04).sqrt()
    counted = visible * weights[:, None]
    misses = (gaps.clamp(max=_FAR) / 0.2).log().mean(dim=-1) + turns.square() / 20
    return (misses * counted).sum() / (counted.sum() + 4 * STEPS)


def split_at(sequence: GridSequence, now: int) -> tuple[Drive, GridSequence]:
    """A forecast to make, and its truth."""
    ahead = slice(now + 1, now + 1 + STEPS)
    return drive_at(sequence, now, STEPS), GridSequence(sequence.grids[ahead], sequence.world_from_ego[ahead])


def object_table(sequences: Sequence[GridSequence], seed: int, most: int = _MOST) -> tuple[Movers, Goals]:
    """The objects of every window, from sequences in a random order, until there are enough."""
    rng, rows, count = np.random.default_rng(seed), [], 0
    for index in track(rng.permutation(len(sequences)), "Following objects"):
        sequence = sequences[index]
        for now in range(HISTORY - 1, len(sequence.grids) - STEPS):
            drive, truth = split_at(sequence, now)
            followed = follow_history(drive.history, drive.past)
            movers = describe_movers(drive.history[-1], from_above(drive.history[-1], np.eye(4)), followed)
            rows.append((*movers, *goals_of(followed.now, movers, drive, truth, rng)))
            count += len(movers.places)
        if count > most:
            break
    columns = [np.concatenate(parts) for parts in zip(*rows, strict=True)]
    return Movers(*columns[: len(Movers._fields)]), Goals(*columns[len(Movers._fields) :])


class PathInfo(Record):
    format: Literal[1] = 1
    kind: Literal["object-paths"] = "object-paths"


class PathRecipe(Recipe):
    def __init__(self, train: Sequence[GridSequence], validation: Sequence[GridSequence], seed: int) -> None:
        self.train, self.validation, self.seed = train, validation, seed

    @functools.cached_property
    def table(self) -> tuple[Movers, Goals]:
        return object_table(self.train, self.seed)

    def build(self) -> Paths:
        return Paths()

    def export(self, model: nn.Module, folder: Path) -> None:
        save_folder(model, PathInfo(), folder)

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        movers, goals = self.table
        odds = np.cumsum(goals.weights * goals.visible.any(axis=1), dtype=float)
        rows = np.searchsorted(odds, rng.random(_BATCH) * odds[-1]) if len(odds) else np.zeros(0, int)
        movers, goals = _rows(movers, rows), _rows(goals, rows)
        movers.features[rng.random(len(rows)) < _BLIND, OWN_FEATURES:] = 0
        shifts, turns = model(movers)
        return {"objects": path_loss(shifts, turns, goals._replace(weights=np.ones_like(goals.weights)))}

    @torch.no_grad()
    def validate(self, model: Paths) -> Validation:
        movers, goals = object_table(self.validation, self.seed, _MOST // 20)
        shifts, turns = model(movers)
        loss = path_loss(shifts, turns, goals).item()
        return Validation(-loss, {"objects": loss}, None)


def _rows(table: Any, rows: np.ndarray) -> Any:
    return type(table)(*(column[rows] for column in table))
