"""The recipe of our forecaster. It needs only grids and poses: no boxes, and no identities."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, grid_sample

from roadcast.checkpoints.folder import save_folder
from roadcast.checkpoints.warped_occupancy import WarpedInfo
from roadcast.formats.grid_folder import LazyGrids
from roadcast.geometry import grid, pose
from roadcast.geometry.camera import Record
from roadcast.models.occupancy.warped import Motion, WarpedConfig, WarpedForecaster
from roadcast.occupancy.cues import STEPS, gather_cues, moves_between
from roadcast.occupancy.evidence import Evidence, Window, gather_evidence
from roadcast.occupancy.motion import Followed, follow_history, standing_grids
from roadcast.occupancy.objects import MOVABLE, Objects
from roadcast.occupancy.sequence import HISTORY, Drive, GridSequence, Labels, drive_at
from roadcast.sampling.hardware import prefers_bfloat16
from roadcast.sampling.warped_occupancy import WarpedRollout, shifts_of
from roadcast.scene.classes import FREE
from roadcast.training.occupancy.losses import lovasz_softmax
from roadcast.training.occupancy.validation import validate_forecaster
from roadcast.training.trainer import Schedule, Validation

_CROP, _SCORED, _POINTS = 96, 12_000, 12
_BY_COMMANDS, _SHORT_HISTORY, _SHORT_PLAN = 0.35, 0.1, 0.1
_MIRROR = np.diag([1, -1, 1, 1])


class WarpedSettings(Record):
    network: WarpedConfig
    batch: Annotated[int, Field(ge=1, le=1024)] = 2
    schedule: Schedule


class WarpedRecipe:
    def __init__(
        self, info: WarpedInfo, train: Sequence[GridSequence], validation: Sequence[GridSequence], batch: int
    ) -> None:
        self.info, self.train, self.validation, self.batch = info, train, validation, batch

    def build(self) -> WarpedForecaster:
        return WarpedForecaster(self.info.network)

    def pace(self, parameter: str) -> float:
        return 0.5 if parameter.startswith("motion") else 1.0

    def export(self, model: nn.Module, folder: Path) -> None:
        save_folder(model, self.info, folder)

    def validate(self, model: WarpedForecaster) -> Validation:
        return validate_forecaster(
            WarpedRollout(model, prefers_bfloat16(next(model.parameters()).device)), self.validation
        )

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        drives, truths = zip(*(self._draw(rng) for _ in range(self.batch)), strict=True)
        followed = [follow_history(drive.history, drive.past) for drive in drives]
        motions = model([gather_cues(*pair) for pair in zip(drives, followed, strict=True)])
        terms: dict[str, list[Tensor]] = defaultdict(list)
        scored = []
        for drive, truth, objects, motion in zip(drives, truths, followed, motions, strict=True):
            terms["objects"].append(_object_loss(objects.now, motion, drive, truth, rng))
            terms["ego"].append(_ego_loss(motion, drive, truth) * (drive.future is None))
            evidence, labels = self._crop(drive, truth, objects, motion, rng)
            scored.append((model(evidence), torch.from_numpy(labels).to(device).long()))
        logits, labels = (torch.cat(parts) for parts in zip(*scored, strict=True))
        empty = logits.sum()  # 0, with a gradient
        return {name: torch.stack(values).mean() for name, values in terms.items()} | {
            "cross_entropy": cross_entropy(logits, labels) if len(labels) else empty,
            "lovasz": lovasz_softmax(logits, labels) if len(labels) else empty,
        }

    def _draw(self, rng: np.random.Generator) -> tuple[Drive, GridSequence]:
        grids, poses = self.train[rng.integers(len(self.train))]
        if rng.random() < 0.5:
            plain = grids
            grids, poses = LazyGrids(len(poses), lambda n: cv2.flip(plain[n], 1)), _MIRROR @ poses @ _MIRROR
        now = int(rng.integers(HISTORY - 1, len(poses) - STEPS))
        drive = drive_at(GridSequence(grids, poses), now, STEPS)
        truth = GridSequence(LazyGrids(STEPS, lambda step: grids[now + 1 + step]), poses[now + 1 : now + 1 + STEPS])
        if rng.random() < _SHORT_HISTORY:
            drive = drive._replace(history=drive.history[rng.integers(1, HISTORY) :])
        if rng.random() < _BY_COMMANDS:
            return drive._replace(future=None), truth
        return drive._replace(
            commands=drive.commands[: rng.integers(1, STEPS)]
        ) if rng.random() < _SHORT_PLAN else drive, truth

    def _crop(
        self, drive: Drive, truth: GridSequence, followed: Followed, motion: Motion, rng: np.random.Generator
    ) -> tuple[Evidence, Labels]:
        """Evidence for some voxels of a window of one future grid, with their true labels."""
        step = int(rng.integers(STEPS))
        window = Window(*rng.integers(-30, grid.SHAPE[0] - _CROP + 30, 2).clip(0, grid.SHAPE[0] - _CROP), _CROP)
        standing = standing_grids(drive.history, followed, shifts_of(motion).any(axis=1))
        moves = pose.invert(truth.world_from_ego[step]) @ drive.past[-len(standing) :]
        columns, voxels, features = gather_evidence(standing, moves, step + 1, window, self.info.network.warp)
        chosen = rng.permutation(len(voxels))[:_SCORED]
        labels = truth.grids[step][tuple((voxels[chosen] + [window.x, window.y, 0]).T)]
        kept = ~MOVABLE[labels] | (features[chosen, labels.clip(max=FREE - 1)] > 0)  # what drove here is drawn later
        return Evidence(columns, voxels[chosen[kept]], features[chosen[kept]]), labels[kept]


def _ego_loss(motion: Motion, drive: Drive, truth: GridSequence) -> Tensor:
    moves = moves_between(np.concatenate([drive.past[-1:], truth.world_from_ego]))
    errors = motion.ego_moves - motion.ego_moves.new_tensor(moves)
    return (errors.abs() * errors.new_tensor([0.1, 0.2, 2])).sum(dim=1).mean()


def _object_loss(
    objects: Objects, motion: Motion, drive: Drive, truth: GridSequence, rng: np.random.Generator
) -> Tensor:
    """How far each carried footprint lies from anything of its class, at three steps. Large misses count little."""
    counts = np.bincount(objects.owners, minlength=len(objects.labels))
    picks = (np.cumsum(counts) - counts)[:, None] + (rng.random((len(counts), _POINTS)) * counts[:, None]).astype(int)
    points = grid.centres(objects.voxels[np.argsort(objects.owners, kind="stable")[picks]])[..., :2] @ [1, 1j]
    centres = objects.centres[:, None, :2] @ [1, 1j]
    classes, kinds = np.unique(objects.labels, return_inverse=True)
    weights = objects.columns / np.array([objects.columns[kinds == kind].max() for kind in kinds])
    tensor = motion.shifts.new_tensor
    loss = motion.turns.square().sum() * 1e-3 + 0 * motion.shifts.abs().sum()
    for step in rng.integers(2, size=3) + np.arange(0, STEPS, 2) if len(classes) else ():
        move = pose.invert(truth.world_from_ego[step]) @ drive.past[-1]
        turned = tensor(points - centres) * torch.exp(1j * motion.turns[:, step, None])
        carried = (tensor(centres) + motion.shifts[:, step, None] + turned) * complex(*move[:2, 0]) + complex(
            *move[:2, 3]
        )
        spots = torch.view_as_real(carried / -grid.MINIMUM[0]).flip(-1)
        fields = torch.from_numpy(_distances(truth.grids[step], classes)).to(spots.device)
        distances = grid_sample(fields[None], spots[None], "bilinear", "border", False)[0, kinds, np.arange(len(kinds))]
        counted = (spots.abs().amax(dim=-1) < 0.97) * spots.new_tensor(weights)[:, None]
        loss = loss + (torch.log1p(distances) * counted).sum() / (3 * _POINTS * (weights.sum() + 4))
    return loss


def _distances(labels: Labels, classes: np.ndarray) -> np.ndarray:
    """For each class, each column's distance in voxels from the nearest that holds it, up to 10 m."""
    flat = np.flatnonzero(labels.ravel() <= classes.max())
    absent = np.ones((classes.max() + 1, grid.SHAPE[0] * grid.SHAPE[1]), np.uint8)
    absent[labels.ravel()[flat], flat // grid.SHAPE[2]] = 0
    fields = [cv2.distanceTransform(mask.reshape(grid.SHAPE[:2]), cv2.DIST_L2, 3) for mask in absent[classes]]
    return np.minimum(fields, np.float32(25))
