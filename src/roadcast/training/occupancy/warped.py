"""The recipe of our forecaster. It needs only grids and poses: no boxes, and no identities."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import torch
from accelerate import Accelerator
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from roadcast.checkpoints.folder import load_network, save_folder
from roadcast.checkpoints.warped_occupancy import WarpedInfo
from roadcast.formats.grid_folder import LazyGrids
from roadcast.geometry import grid, pose
from roadcast.geometry.camera import Record
from roadcast.models.occupancy.warped import Motion, Paths, WarpedConfig, WarpedForecaster
from roadcast.occupancy.cues import STEPS, gather_cues
from roadcast.occupancy.evidence import Evidence, Window, gather_evidence
from roadcast.occupancy.motion import Followed, follow_history, standing_grids
from roadcast.occupancy.objects import MOVABLE
from roadcast.occupancy.sequence import HISTORY, Drive, GridSequence, Labels
from roadcast.sampling.hardware import prefers_bfloat16
from roadcast.sampling.warped_occupancy import WarpedRollout, shifts_of
from roadcast.scene.classes import FREE
from roadcast.training.occupancy.losses import lovasz_softmax
from roadcast.training.occupancy.paths import PathRecipe, goals_of, path_loss, split_at
from roadcast.training.occupancy.validation import validate_forecaster
from roadcast.training.trainer import Recipe, Schedule, Validation, fit

_CROP, _SCORED, _PATH_STEPS = 96, 12_000, 3000
_BY_COMMANDS = (0.2, 0.8)  # the share of examples that commands steer, when they go straight and when they turn
_SHORT_HISTORY, _SHORT_PLAN = 0.1, 0.1
_PACES = {"motion.paths": 0.03, "motion.context": 0.15, "motion": 0.5, "": 1.0}
_MIRROR = np.diag([1, -1, 1, 1])


class WarpedSettings(Record):
    network: WarpedConfig
    batch: Annotated[int, Field(ge=1, le=1024)] = 2
    schedule: Schedule


class WarpedRecipe(Recipe):
    def __init__(
        self,
        info: WarpedInfo,
        train: Sequence[GridSequence],
        validation: Sequence[GridSequence],
        batch: int,
        paths: Path,
    ) -> None:
        self.info, self.train, self.validation, self.batch = info, train, validation, batch
        self.paths = paths

    def build(self) -> WarpedForecaster:
        model = WarpedForecaster(self.info.network)
        model.motion.paths = load_network(self.paths, Paths)
        return model.train()

    def pace(self, parameter: str) -> float:
        return next(pace for prefix, pace in _PACES.items() if parameter.startswith(prefix))

    def export(self, model: nn.Module, folder: Path) -> None:
        save_folder(model, self.info, folder)

    def validate(self, model: WarpedForecaster) -> Validation:
        return validate_forecaster(
            WarpedRollout(model, prefers_bfloat16(next(model.parameters()).device)), self.validation
        )

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        drives, truths = zip(*(self._draw(rng) for _ in range(self.batch)), strict=True)
        followed = [follow_history(drive.history, drive.past) for drive in drives]
        cues = [gather_cues(*pair) for pair in zip(drives, followed, strict=True)]
        terms: dict[str, list[Tensor]] = defaultdict(list)
        scored = []
        for drive, truth, objects, given, motion in zip(drives, truths, followed, cues, model(cues), strict=True):
            goals = goals_of(objects.now, given.movers, drive, truth, rng)
            terms["objects"].append(path_loss(motion.shifts, motion.turns, goals))
            terms["ego"].append(_ego_loss(motion, drive, truth) * (drive.future is None))
            evidence, answers = self._crop(drive, truth, objects, motion, rng)
            scored.append((model(evidence), torch.from_numpy(answers).to(device).long()))
        logits, labels = (torch.cat(parts) for parts in zip(*scored, strict=True))
        empty = logits.sum()  # 0, with a gradient
        return {name: torch.stack(values).mean() for name, values in terms.items()} | {
            "cross_entropy": cross_entropy(logits, labels) if len(labels) else empty,
            "lovasz": lovasz_softmax(logits, labels) if len(labels) else empty,
        }

    def _draw(self, rng: np.random.Generator) -> tuple[Drive, GridSequence]:
        grids, poses = self.train[int(rng.integers(len(self.train)))]
        if rng.random() < 0.5:
            plain = grids
            grids, poses = LazyGrids(len(poses), lambda n: cv2.flip(plain[n], 1)), _MIRROR @ poses @ _MIRROR
        drive, truth = split_at(GridSequence(grids, poses), int(rng.integers(HISTORY - 1, len(poses) - STEPS)))
        if rng.random() < _SHORT_HISTORY:
            drive = drive._replace(history=drive.history[int(rng.integers(1, HISTORY)) :])
        if rng.random() < _BY_COMMANDS[drive.commands[0] != "straight"]:
            drive = drive._replace(future=None)
        elif rng.random() < _SHORT_PLAN:
            drive = drive._replace(commands=drive.commands[: int(rng.integers(1, STEPS))])
        return drive, truth

    def _crop(
        self, drive: Drive, truth: GridSequence, followed: Followed, motion: Motion, rng: np.random.Generator
    ) -> tuple[Evidence, Labels]:
        """Evidence for some voxels of a window of one future grid, with their true labels."""
        step = int(rng.integers(STEPS))
        x, y = rng.integers(-30, grid.SHAPE[0] - _CROP + 30, 2).clip(0, grid.SHAPE[0] - _CROP)  # often at an edge
        window = Window(x, y, _CROP)
        standing = standing_grids(drive.history, followed, shifts_of(motion))
        moves = pose.invert(truth.world_from_ego[step]) @ drive.past[-len(standing) :]
        columns, voxels, features = gather_evidence(standing, moves, step + 1, window, self.info.network.warp)
        chosen = rng.permutation(len(voxels))[:_SCORED]
        labels = truth.grids[step][tuple((voxels[chosen] + [window.x, window.y, 0]).T)]
        kept = ~MOVABLE[labels] | (features[chosen, labels.clip(max=FREE - 1)] > 0)  # what drove here is drawn later
        return Evidence(columns, voxels[chosen[kept]], features[chosen[kept]]), labels[kept]


def _ego_loss(motion: Motion, drive: Drive, truth: GridSequence) -> Tensor:
    """Of the places and headings that the moves add up to. Each move alone would mostly be straight on."""
    ahead, left, turns = motion.ego_moves.T
    headings = turns.cumsum(0)
    places = (torch.complex(ahead, left) * torch.exp(1j * (headings - turns))).cumsum(0)
    true = headings.new_tensor(pose.to_state(pose.invert(drive.past[-1]) @ truth.world_from_ego)[:, :3])
    errors = torch.stack([places.real, places.imag, headings], dim=1) - true
    return (errors.abs() @ errors.new_tensor([0.05, 0.15, 0.7])).mean()


def fit_warped(
    settings: WarpedSettings,
    licence: str | None,
    train: Sequence[GridSequence],
    validation: Sequence[GridSequence],
    folder: Path,
    accelerator: Accelerator,
) -> None:
    """The objects' paths alone, in `folder/paths`, and then the whole. Each stage resumes by itself."""
    steps, seed = min(_PATH_STEPS, settings.schedule.steps), settings.schedule.seed
    first = Schedule(steps=steps, learning_rate=3e-3, weight_decay=0.3, ema_decay=0, validate_every=steps, seed=seed)
    fit(PathRecipe(train, validation, seed), first, folder / "paths", accelerator)
    info = WarpedInfo(licence=licence, network=settings.network)
    recipe = WarpedRecipe(info, train, validation, settings.batch, folder / "paths" / "model")
    fit(recipe, settings.schedule, folder, accelerator)
