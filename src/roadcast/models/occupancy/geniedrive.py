"""GenieDrive's occupancy world model: the tri-plane VAE, and a forecaster that steps its latent half a second on.

A step has two halves. Scene and control exchange what they know, and the head reads the ego's move from the control.
Then that move, or the true one, is added to the scene, and the spatial-temporal blocks give the next latent.
"""

from typing import Annotated, Literal

import numpy as np
import torch
from jaxtyping import Float, Int, UInt8
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import normalize

from roadcast.geometry import grid
from roadcast.geometry.camera import Record
from roadcast.models.occupancy.ego import MOVE_VALUES, SLOT_VALUES, SLOTS, CorrectedEgo, Ego, PublishedEgo
from roadcast.models.occupancy.layers import CrossAttention, MutualControl, SpatioTemporal, TransformationHead, mlp
from roadcast.models.occupancy.triplane import REDUCTION, Latent, TriPlaneVAE
from roadcast.occupancy.sequence import COMMANDS, Drive, Labels

MEMORY = 9
"""Latents that the forecaster remembers, the current one included."""
_FREQUENCIES = (1, 0.1, 0.01, 0.001)


class GenieDriveConfig(Record):
    """The sizes are the paper's."""

    width: Annotated[int, Field(ge=8, le=1024, multiple_of=8)] = 64
    hidden: Annotated[int, Field(ge=8, le=8192)] = 512
    heads: Literal[1, 2, 4, 8] = 8
    layers: Annotated[int, Field(ge=1, le=32)] = 5
    """Of Mutual Control Attention, and again of spatial-temporal blocks."""
    mutual_control: bool = True
    """Without it, scene and control pass through the same layers but do not read each other."""
    ego_inputs: Literal["corrected", "published"] = "corrected"
    coarsening: Literal[1, 2, 5] = 1
    """For cheap experiments: the network sees every nth voxel in x and y, and its forecast is repeated to fit."""

    @property
    def shape(self) -> tuple[int, int, int]:
        x, y, z = grid.SHAPE
        return x // self.coarsening, y // self.coarsening, z

    def thin(self, labels: Labels) -> UInt8[np.ndarray, "x y z"]:
        middle = self.coarsening // 2
        return labels[middle :: self.coarsening, middle :: self.coarsening]

    def thicken(self, labels: UInt8[np.ndarray, "x y z"]) -> Labels:
        return labels.repeat(self.coarsening, 1).repeat(self.coarsening, 0)

    def ego(self, drive: Drive) -> Ego:
        return PublishedEgo(drive) if self.ego_inputs == "published" else CorrectedEgo(drive)


def _table(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) * 0.02)


class Dynamics(nn.Module):
    def __init__(self, config: GenieDriveConfig) -> None:
        super().__init__()
        width, half, hidden, heads = config.width, config.width // 2, config.hidden, config.heads
        side, _, height = (size // REDUCTION for size in config.shape)
        self.slot, self.slot_times = mlp(SLOT_VALUES, half, half), _table(1, SLOTS, half)
        self.control = nn.Linear(SLOTS * half, width)
        self.rows, self.columns = _table(side, half), _table(side + 2 * height, half)
        self.times = _table(MEMORY + 1, width)
        self.mutual = nn.ModuleList(
            MutualControl(width, hidden, heads, config.mutual_control) for _ in range(config.layers)
        )
        self.head = TransformationHead(width, MOVE_VALUES)
        with torch.no_grad():  # it starts by going straight on
            self.head.branches.weight.mul_(0.1)
            self.head.branches.bias.copy_(torch.tensor([2.0, 0, 1, 0, 0, 0]).repeat(len(COMMANDS)))
        self.transform = mlp(12 * 2 * len(_FREQUENCIES), width, width)
        self.read_transform = CrossAttention(width, heads)
        self.blocks = nn.ModuleList(SpatioTemporal(width, hidden, MEMORY, heads) for _ in range(config.layers))

    def plan(
        self, latent: Latent, slots: Float[Tensor, "batch 9 9"], commands: Int[Tensor, " batch"]
    ) -> tuple[Latent, Float[Tensor, "batch 6"]]:
        """The scene once it has read the control, and the ego's move."""
        control = self.control((self.slot(slots) + self.slot_times).flatten(1))[:, None]
        scene = latent + torch.cat(torch.broadcast_tensors(self.columns, self.rows[:, None]), -1) + self.times[-1]
        for layer in self.mutual:
            scene, control = layer(scene, control)
        step, turn = self.head(control[:, 0], commands).float().split([2, 4], -1)
        return scene, torch.cat([step, normalize(turn, dim=-1)], -1)

    def predict(self, scene: Latent, memory: list[Latent], next_from_current: Float[Tensor, "batch 4 4"]) -> Latent:
        numbers = torch.cat([next_from_current[:, :3, :3].flatten(1), next_from_current[:, :3, 3]], 1)
        angles = numbers[..., None] * numbers.new_tensor(_FREQUENCIES)
        transform = self.transform(torch.cat([angles.cos(), angles.sin()], -1).flatten(1))[:, None]
        scene = scene + self.read_transform(scene.flatten(1, 2), transform)[:, None]
        remembered = torch.cat(memory, -1).add_(self.times[:-1].flatten())
        for block in self.blocks:
            scene = block(scene, remembered)
        return scene


class GenieDrive(nn.Module):
    def __init__(self, config: GenieDriveConfig) -> None:
        super().__init__()
        self.config = config
        self.vae, self.dynamics = TriPlaneVAE(config.shape, config.width), Dynamics(config)
