"""Forecasting with GenieDrive's occupancy model."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from roadcast.errors import InputError
from roadcast.geometry import grid
from roadcast.models.finite import require_finite
from roadcast.models.occupancy.ego import Ego
from roadcast.models.occupancy.geniedrive import MEMORY, Dynamics, GenieDrive
from roadcast.models.occupancy.triplane import Latent
from roadcast.occupancy.sequence import HISTORY, Drive, GridSequence, Labels
from roadcast.sampling.occupancy_shortcuts import with_shortcuts
from roadcast.scene.classes import FREE

Precision = Literal["float32", "bfloat16"]


class Step(NamedTuple):
    latent: Latent
    move: Float[Tensor, "batch 6"]
    """The head's, whether or not the future poses were given."""


def roll_out(
    dynamics: Dynamics,
    history: Sequence[Latent],
    egos: Sequence[Ego],
    feed: Callable[[int, Latent], Latent] = lambda step, predicted: predicted,
) -> Iterator[Step]:
    """A step for each command. `feed` says which latent the next step starts from, for scheduled sampling."""
    latent, memory = history[-1], [seen.detach() for seen in (*[history[0]] * MEMORY, *history[:-1])]
    steps, device = len(egos[0].drive.commands), latent.device

    def batch(arrays: list[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.array(arrays, np.float32)).to(device)

    for step in range(steps):
        memory = [*memory[1 - MEMORY :], latent.detach()]
        commands = torch.tensor([ego.command() for ego in egos], device=device)
        scene, moves = dynamics.plan(latent, batch([ego.slots() for ego in egos]), commands)
        require_finite(moves)
        transforms = [ego.advance(move) for ego, move in zip(egos, moves.numpy(force=True), strict=True)]
        latent = dynamics.predict(scene, memory, batch(transforms)).float()
        yield Step(latent, moves)
        if step + 1 < steps:
            latent = feed(step, latent)


@contextlib.contextmanager
def exact_float32() -> Iterator[None]:
    """Without TF32, whose 10-bit products a GPU's convolutions use by default."""
    backends: list[Any] = [torch.backends.cudnn.conv, torch.backends.cuda.matmul]  # type: ignore[attr-defined]
    usual = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        yield
    finally:
        for backend, precision in zip(backends, usual, strict=True):
            backend.fp32_precision = precision


class GenieDriveForecaster:
    """It keeps the latents of the grids that it saw last, and nothing else, from one call to the next."""

    def __init__(self, network: GenieDrive, device: torch.device, precision: Precision = "float32") -> None:
        self.config, self.device, self._dtype = network.config, device, getattr(torch, precision)
        with exact_float32():
            self._network: Any = with_shortcuts(network, device, self._dtype)
        self._latent_of = functools.lru_cache(2 * HISTORY)(self._encode)

    def __call__(self, drive: Drive) -> GridSequence:
        ego, grids, poses = self.config.ego(drive), [], []
        history = [self.encode(labels) for labels in drive.history]
        with self._running():
            for step in roll_out(self._network.dynamics, history, [ego]):
                grids.append(self.decode(step.latent))
                poses.append(ego.world_from_ego)
        return GridSequence(grids, np.reshape(poses, (-1, 4, 4)))

    def encode(self, labels: Labels) -> Latent:
        if labels.shape != grid.SHAPE or labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() > FREE:
            raise InputError(f"a grid must have the shape {grid.SHAPE} and whole labels from 0 to {FREE}")
        return self._latent_of(self.config.thin(labels).astype(np.uint8).tobytes())

    def decode(self, latent: Latent) -> Labels:
        require_finite(latent)
        with self._running():
            labels = self._network.vae.decode(latent)[0].contiguous().numpy(force=True)
        return self.config.thicken(labels)

    def forget(self) -> None:
        self._latent_of.cache_clear()

    def _encode(self, labels: bytes) -> Latent:
        grids = torch.frombuffer(bytearray(labels), dtype=torch.uint8).view(1, *self.config.shape)
        with self._running():
            return self._network.vae.encode(grids.to(self.device))

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        lower = torch.autocast(self.device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16)
        with torch.no_grad(), exact_float32(), lower:
            yield
