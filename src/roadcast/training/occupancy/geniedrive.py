"""GenieDrive's three stages: the VAE, the forecaster on the frozen VAE's latents, and then both, end to end.

The losses, their weights and the peak learning rates are the authors'. Where they drop the rate once, it falls along
a cosine here; and end to end, the latent is the VAE's mean.
"""

import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from jaxtyping import Float
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from roadcast.checkpoints.folder import load_network, save_folder
from roadcast.checkpoints.geniedrive_occupancy import GenieDriveInfo, load_geniedrive
from roadcast.errors import InputError
from roadcast.geometry.camera import Record
from roadcast.models.occupancy.ego import Ego
from roadcast.models.occupancy.geniedrive import GenieDrive, GenieDriveConfig
from roadcast.models.occupancy.triplane import Grids, Latent, TriPlaneVAE
from roadcast.occupancy.sequence import HISTORY, Drive, GridSequence, commands_along
from roadcast.sampling.geniedrive_occupancy import GenieDriveForecaster, roll_out
from roadcast.training.occupancy.triplane import TriPlaneRecipe, stack_grids, voxel_losses
from roadcast.training.occupancy.validation import validate_forecaster
from roadcast.training.trainer import Recipe, Schedule, Share, Validation, fit

FRAME_WEIGHTS = (1, 0.85, 0.7, 0.55, 0.4, 0.25)
_CLASS_WEIGHTS = (
    0.0727, 0.0692, 0.0838, 0.0681, 0.0601, 0.0741, 0.0823, 0.0688, 0.0773,
    0.0681, 0.0641, 0.0527, 0.0655, 0.0563, 0.0558, 0.0541, 0.0538, 0.0468,
)  # fmt: skip
_STEPS, _TRANSLATION_WEIGHT, _CACHE_BYTES = len(FRAME_WEIGHTS), 0.01, 2**31


class GenieDriveSettings(Record):
    """The defaults are the authors', who ran eight processes on Occ3D-nuScenes."""

    network: GenieDriveConfig = GenieDriveConfig()
    licence: str | None = None
    vae_steps: PositiveInt = 92_000
    forecaster_steps: PositiveInt = 96_000
    end_to_end_steps: NonNegativeInt = 128_000
    """0 skips that stage."""
    batch: PositiveInt | None = None
    """For each process. By default 8, and 3 end to end."""
    learning_rates: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (1e-4, 1e-3, 5e-5)
    """The peak of each stage."""
    dropout: Share = 0.5
    """In the VAE's own stage."""
    validate_every: PositiveInt = 2000
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0


def transformation_losses(moves: Float[Tensor, "batch steps 6"], egos: Sequence[Ego]) -> dict[str, Tensor]:
    """The squared error of the path that the head's steps add up to, and 1 - |q . q_true| for each turn."""
    truth = moves.new_tensor(np.array([ego.true_moves() for ego in egos]))
    drift = (moves - truth)[..., :2].cumsum(1)
    return {
        "translation": _TRANSLATION_WEIGHT * (drift.square().mean(-1) * moves.new_tensor(FRAME_WEIGHTS)).mean(),
        "rotation": (1 - (moves * truth)[..., 2:].sum(-1).abs()).sum(1).mean(),
    }


class _Unrolled(nn.Module):
    """Six steps with scheduled sampling: each starts from the true latent with the chance exp(-2.5 step / steps)."""

    taken: Tensor

    def __init__(self, network: GenieDrive, steps: int) -> None:
        super().__init__()
        self.network, self.steps = network, steps
        self.register_buffer("taken", torch.tensor(0))  # so that checkpoints hold it

    def unroll(
        self, history: Sequence[Latent], drives: Sequence[Drive], truth: Callable[[int], Latent]
    ) -> tuple[list[Latent], dict[str, Tensor]]:
        forced = torch.rand(_STEPS, len(drives), 1, 1, 1) < math.exp(-2.5 * int(self.taken) / self.steps)
        self.taken += 1

        def feed(step: int, predicted: Latent) -> Latent:
            return truth(step).where(forced[step].to(predicted.device), predicted) if forced[step].any() else predicted

        egos = [self.network.config.ego(drive) for drive in drives]
        latents, moves = zip(*roll_out(self.network.dynamics, history, egos, feed), strict=True)
        return list(latents), transformation_losses(torch.stack(moves, 1), egos)


class _OnLatents(_Unrolled):
    def forward(self, latents: Sequence[Latent], drives: Sequence[Drive]) -> dict[str, Tensor]:
        history, truths = latents[:HISTORY], latents[HISTORY:]
        predicted, losses = self.unroll(history, drives, truths.__getitem__)
        errors = torch.stack([nn.functional.mse_loss(*pair) for pair in zip(predicted, truths, strict=True)])
        return losses | {"latent": errors @ errors.new_tensor(FRAME_WEIGHTS)}


class _EndToEnd(_Unrolled):
    def forward(self, grids: Sequence[Grids], drives: Sequence[Drive]) -> dict[str, Tensor]:
        vae, truths = self.network.vae, grids[HISTORY:]
        detached = torch.no_grad()(vae.encode)  # the memory passes no gradient, so only the current grid needs one
        current = vae.encode(grids[HISTORY - 1])  # first, or autocast would cache weights that take no gradient
        history = [*map(detached, grids[: HISTORY - 1]), current]
        predicted, losses = self.unroll(history, drives, lambda step: detached(truths[step]))
        weights = current.new_tensor(_CLASS_WEIGHTS)
        frames = [
            voxel_losses(vae.decode(latent), truth, weights) for latent, truth in zip(predicted, truths, strict=True)
        ]
        return losses | {name: torch.stack([frame[name] for frame in frames]).sum() for name in frames[0]}


class _Window(NamedTuple):
    sequence: int
    frames: range
    drive: Drive
    """Without its grids."""


class _WindowRecipe(Recipe):
    def __init__(
        self,
        settings: GenieDriveSettings,
        train: Sequence[GridSequence],
        validation: Sequence[GridSequence],
        earlier: Path,
    ) -> None:
        """`earlier` is the folder of the stage before."""
        self.settings, self.train, self.validation, self.start = settings, train, validation, earlier / "model"

    def validate(self, model: _Unrolled) -> Validation:
        return validate_forecaster(GenieDriveForecaster(model.network, model.taken.device), self.validation)

    def export(self, model: _Unrolled, folder: Path) -> None:
        info = GenieDriveInfo(licence=self.settings.licence, network=self.settings.network)
        save_folder(model.network, info, folder, torch.float32)

    def draw(self, rng: np.random.Generator) -> _Window:
        index = int(rng.integers(len(self.train)))
        poses = self.train[index].world_from_ego
        after = int(rng.integers(HISTORY, len(poses) - _STEPS + 1))
        drive = Drive((), poses[:after], commands_along(poses[after - 1 :])[:_STEPS], poses[after : after + _STEPS])
        return _Window(index, range(after - HISTORY, after + _STEPS), drive)


class ForecasterRecipe(_WindowRecipe):
    """Latents are kept as they are first needed, up to 2 GB of them."""

    def build(self) -> _OnLatents:
        config = self.settings.network
        self._network = network = GenieDrive(config)
        network.vae = load_network(self.start, lambda: TriPlaneVAE(config.shape, config.width)).requires_grad_(False)
        return _OnLatents(network, self.settings.forecaster_steps)

    @functools.cached_property
    def _latent(self) -> Callable[[int, int], Latent]:
        vae = self._network.vae
        encode = GenieDriveForecaster(self._network, vae.positions.device).encode
        size = 4 * vae.side * (vae.side + 2 * vae.height) * self.settings.network.width
        return functools.lru_cache(_CACHE_BYTES // size)(lambda index, frame: encode(self.train[index].grids[frame]))

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        windows = [self.draw(rng) for _ in range(self.settings.batch or 8)]
        latents = [[self._latent(window.sequence, frame) for frame in window.frames] for window in windows]
        return model([torch.cat(batch) for batch in zip(*latents, strict=True)], [window.drive for window in windows])


class EndToEndRecipe(_WindowRecipe):
    def build(self) -> _EndToEnd:
        return _EndToEnd(load_geniedrive(self.start)[0].train(), self.settings.end_to_end_steps)

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        windows = [self.draw(rng) for _ in range(self.settings.batch or 3)]
        grids = [map(self.train[window.sequence].grids.__getitem__, window.frames) for window in windows]
        batches = [stack_grids(batch, self.settings.network, device) for batch in zip(*grids, strict=True)]
        return model(batches, [window.drive for window in windows])


def fit_geniedrive(
    settings: GenieDriveSettings,
    train: Sequence[GridSequence],
    validation: Sequence[GridSequence],
    folder: Path,
    accelerator: Accelerator,
) -> None:
    """The result is `folder/model`. Earlier stages have folders of their own, and each stage resumes by itself."""
    lengths = [len(sequence.world_from_ego) for sequences in (train, validation) for sequence in sequences]
    if not train or not validation or min(lengths) < HISTORY + _STEPS:
        raise InputError(f"training and validation each need sequences, all of at least {HISTORY + _STEPS} grids")
    schedule = functools.partial(
        Schedule,
        weight_decay=0.01,
        betas=(0.9, 0.999),
        max_gradient_norm=5.0,
        validate_every=settings.validate_every,
        seed=settings.seed,
    )
    vae_rate, forecaster_rate, end_to_end_rate = settings.learning_rates
    first, second = folder / "vae", folder / "forecaster" if settings.end_to_end_steps else folder

    vae = TriPlaneRecipe(settings.network, settings.dropout, train, validation, settings.batch or 8)
    fit(vae, schedule(steps=settings.vae_steps, learning_rate=vae_rate, weight_decay=0), first, accelerator)
    forecaster = ForecasterRecipe(settings, train, validation, first)
    fit(forecaster, schedule(steps=settings.forecaster_steps, learning_rate=forecaster_rate), second, accelerator)
    del forecaster  # and its latents
    if settings.end_to_end_steps:
        last = schedule(steps=settings.end_to_end_steps, learning_rate=end_to_end_rate, warm_up=50)
        fit(EndToEndRecipe(settings, train, validation, second), last, folder, accelerator)
