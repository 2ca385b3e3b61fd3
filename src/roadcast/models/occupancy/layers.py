"""GenieDrive's blocks: Mutual Control Attention, the spatial-temporal block and the transformation head.

Each sublayer is x = LayerNorm(x + f(x)). As in the authors' code, the scene's self-attention is deformable, and the
temporal part is an MLP over each token's own past.
"""

import math

import numpy as np
import torch
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import grid_sample

from roadcast.occupancy.sequence import COMMANDS

Map = Float[Tensor, "batch rows columns width"]
Tokens = Float[Tensor, "batch tokens width"]
POINTS = 4


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs))


def sample_points(
    values: Map,
    offsets: Float[Tensor, "batch rows columns heads*points*2"],
    scores: Float[Tensor, "batch rows columns heads*points"],
) -> Map:
    """For each head, a softmax over bilinear samples at (column, row) offsets in cells. Outside the map is zero."""
    _, rows, columns, _ = values.shape
    heads = scores.shape[-1] // POINTS
    steps = [(torch.arange(size, device=values.device) * 2 + 1) / size - 1 for size in (columns, rows)]
    centres = torch.stack(torch.meshgrid(*steps, indexing="xy"), -1).view(-1, 2)
    # Half precision cannot tell neighbouring places apart, so the sampling is always in float32.
    cells = rearrange(offsets.float(), "b y x (h p two) -> (b h) p (y x) two", h=heads, two=2)
    places = centres + torch.stack([cells[..., 0] * (2 / columns), cells[..., 1] * (2 / rows)], -1)
    maps = rearrange(values.float(), "b y x (h c) -> (b h) c y x", h=heads).contiguous()
    weights = rearrange(scores.float(), "b y x (h p) -> (b h) 1 p (y x)", h=heads).softmax(2)
    mixed = (grid_sample(maps, places, align_corners=False) * weights).sum(2)
    return rearrange(mixed, "(b h) c (y x) -> b y x (h c)", h=heads, y=rows).to(values.dtype).contiguous()


class DeformableAttention(nn.Module):
    """Each token chooses where it looks. At first each head looks one to four cells away in its own direction."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.value, self.out = nn.Linear(width, width), nn.Linear(width, width)
        self.offsets, self.scores = nn.Linear(width, heads * POINTS * 2), nn.Linear(width, heads * POINTS)
        for parameter in (self.offsets.weight, self.scores.weight, self.scores.bias):
            nn.init.zeros_(parameter)
        angles = np.arange(heads) * (2 * math.pi / heads)  # torch would import its compiler on the meta device
        directions = np.stack([np.cos(angles), np.sin(angles)], -1)
        directions /= np.abs(directions).max(-1, keepdims=True)
        offsets = directions[:, None] * np.arange(1, POINTS + 1)[:, None]
        self.offsets.bias = nn.Parameter(torch.tensor(offsets.ravel().tolist()))

    def forward(self, scene: Map) -> Map:
        return self.out(sample_points(self.value(scene), self.offsets(scene), self.scores(scene)))


class CrossAttention(nn.Module):
    """What the queries read from a context. From a single token all read the same, which comes back once."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.out = mlp(width, width, width)

    def forward(self, queries: Tokens, context: Tokens) -> Tokens:
        queries = queries[:, :1] if context.shape[1] == 1 else queries
        return self.out(self.attention(queries, context, context, need_weights=False)[0])


class FeedForward(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.mlp, self.norm = mlp(width, hidden, width), nn.LayerNorm(width)

    def forward(self, tokens: Float[Tensor, "... width"]) -> Float[Tensor, "... width"]:
        return self.norm(tokens + self.mlp(tokens.flatten(0, -2)).view_as(tokens))


class MutualControl(nn.Module):
    """The scene reads the control and then itself; the control reads the scene. `mutual=False` keeps the two apart."""

    def __init__(self, width: int, hidden: int, heads: int = 8, mutual: bool = True) -> None:
        super().__init__()
        self.read_control = CrossAttention(width, heads) if mutual else None
        self.spatial = DeformableAttention(width, heads)
        self.read_scene = CrossAttention(width, heads) if mutual else None
        self.scene_norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.control_norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.scene_feed, self.control_feed = FeedForward(width, hidden), FeedForward(width, hidden)

    def forward(self, scene: Map, control: Tokens) -> tuple[Map, Tokens]:
        if self.read_control:
            tokens = scene.flatten(1, 2)
            scene = (tokens + self.read_control(tokens, control)).view(scene.shape)
        scene, control = self.scene_norms[0](scene + self.spatial(scene)), self.control_norms[0](control)
        if self.read_scene:
            control = control + self.read_scene(control, scene.flatten(1, 2))
        return self.scene_feed(self.scene_norms[1](scene)), self.control_feed(self.control_norms[1](control))


class SpatioTemporal(nn.Module):
    def __init__(self, width: int, hidden: int, memory_frames: int, heads: int = 8) -> None:
        super().__init__()
        self.spatial, self.spatial_norm = DeformableAttention(width, heads), nn.LayerNorm(width)
        self.temporal, self.temporal_out = mlp((1 + memory_frames) * width, width, width), mlp(width, width, width)
        self.temporal_norm = nn.LayerNorm(width)
        self.feed = FeedForward(width, hidden)

    def forward(self, scene: Map, memory: Float[Tensor, "batch rows columns frames*width"]) -> Map:
        scene = self.spatial_norm(scene + self.spatial(scene))
        recalled = self.temporal_out(self.temporal(torch.cat([scene, memory], -1)))
        return self.feed(self.temporal_norm(scene + recalled))


class TransformationHead(nn.Module):
    """The ego's next move, from the branch of the command in force."""

    def __init__(self, width: int, values: int) -> None:
        super().__init__()
        self.hidden, self.branches = nn.Linear(width, width // 2), nn.Linear(width // 2, len(COMMANDS) * values)

    def forward(self, control: Float[Tensor, "... width"], command: Int[Tensor, "..."]) -> Float[Tensor, "... values"]:
        branches = self.branches(nn.functional.softplus(self.hidden(control))).unflatten(-1, (len(COMMANDS), -1))
        return branches.take_along_dim(command[..., None, None], -2).squeeze(-2)
