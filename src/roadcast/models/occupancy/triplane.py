"""GenieDrive's tri-plane VAE: a grid becomes three planes, whose product gives back a volume.

Volumes are laid out (z, x, y, channel), which gives the convolutions long rows. Linear layers that follow one another
are multiplied together before they meet the voxels; the parameters and the function are still the paper's.
"""

from typing import cast

import torch
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import conv2d, conv3d, embedding, pad, scaled_dot_product_attention

from roadcast.scene.classes import CLASSES

Grids = Int[Tensor, "batch x y z"]
Volume = Float[Tensor, "batch z x y channels"]
Latent = Float[Tensor, "*batch side side+2*height width"]
"""The planes xy, xz and yz, side by side."""
REDUCTION = 4
_EMBEDDING = 8


def channels_first(volume: Tensor) -> Tensor:
    return volume.movedim(-1, 1)


def channels_last(volume: Tensor) -> Tensor:
    return volume.movedim(1, -1)


class Downsampler(nn.Module):
    """A class embedding, a linear lift, and two 5x5x5 convolutions of stride 2 with a ReLU between."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.classes, self.lift = nn.Embedding(len(CLASSES), _EMBEDDING), nn.Linear(_EMBEDDING, width)
        self.first, self.second = (nn.Conv3d(width, width, 5, stride=2, padding=2) for _ in range(2))

    def uniform_response(self, features: Float[Tensor, " width"], shape: tuple[int, ...]) -> Volume:
        """What `first` makes of a grid of this (z, x, y) shape with the same features in every voxel."""
        reads = [torch.arange(-2, size + 2, device=features.device).unfold(0, 5, 2) for size in shape]
        z, x, y = (((read >= 0) & (read < size)).to(features.dtype) for read, size in zip(reads, shape, strict=True))
        taps = torch.einsum("oiabc,i,za,xb->zxco", self.first.weight, features, z, x)
        return (y @ taps + cast(Tensor, self.first.bias))[None]

    def halve(self, grids: Grids) -> Volume:
        embedded = embedding(grids.permute(0, 3, 1, 2).int(), self.classes.weight)
        weight = torch.einsum("oizxy,ie->oezxy", self.first.weight, self.lift.weight)
        halved = channels_last(conv3d(channels_first(embedded), weight, stride=2, padding=2))
        return (halved + self.uniform_response(self.lift.bias, embedded.shape[1:4]).to(halved.dtype)).relu_()

    def forward(self, grids: Grids) -> Volume:
        return channels_last(self.second(channels_first(self.halve(grids))))


class _PoolingBlock(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.mlp = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, width))
        self.norms, self.dropout = nn.ModuleList(nn.LayerNorm(width) for _ in range(2)), nn.Dropout(dropout)

    def forward(self, queries: Float[Tensor, "n q width"], line: Float[Tensor, "n k width"]) -> Tensor:
        parts = self.query(queries), self.key(line), self.value(line)
        read = scaled_dot_product_attention(*(rearrange(part, "n k (h c) -> n h k c", h=2) for part in parts))
        queries = self.norms[0](queries + self.dropout(self.out(rearrange(read, "n h q c -> n q (h c)"))))
        return self.norms[1](queries + self.dropout(self.mlp(queries)))


class PlanePooling(nn.Module):
    """A transformer along the axis that a plane lacks.

    The paper reads the learned token's output. The authors' code, which this follows, reads the first voxel's.
    """

    def __init__(self, length: int, width: int, dropout: float) -> None:
        super().__init__()
        self.token = nn.Parameter(torch.randn(1, 1, width) * 0.02)
        self.positions = nn.Parameter(torch.randn(1, length + 1, width) * 0.02)
        self.blocks = nn.ModuleList(_PoolingBlock(width, dropout) for _ in range(2))
        self.gaussian = nn.Linear(width, 2 * width)

    def forward(self, volume: Float[Tensor, "batch a b length width"]) -> Float[Tensor, "batch a b 2*width"]:
        lines = volume.flatten(0, 2)
        lines = torch.cat([lines, self.token.expand(len(lines), -1, -1)], 1) + self.positions
        lines = self.blocks[0](lines, lines)
        return self.gaussian(self.blocks[1](lines[:, :1], lines)).view(*volume.shape[:3], -1)


class Upsampler(nn.Module):
    """Two 4x4x4 transposed convolutions of stride 2 with a ReLU between, then an MLP for each voxel.

    The second is run as a plain 2x2x2 convolution that gives the eight voxels around each corner between its inputs.
    """

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.first, self.second = (nn.ConvTranspose3d(width, width, 4, stride=2, padding=1) for _ in range(2))
        self.hidden, self.logits = nn.Linear(width, len(CLASSES)), nn.Linear(len(CLASSES), len(CLASSES))
        self.dropout = nn.Dropout(dropout)

    def enlarge(self, volume: Volume) -> Volume:
        """To twice the size, with a layer of zeros below and above."""
        return pad(channels_last(self.first(channels_first(volume))).relu_(), (0, 0, 0, 0, 0, 0, 1, 1))

    def corner_filter(self) -> tuple[Float[Tensor, "8*classes 2*width 2 2"], Float[Tensor, " 8*classes"]]:
        """`second` and `hidden` as one 2D convolution over two neighbouring layers."""
        flipped = torch.einsum("iozxy,ko->kizxy", self.second.weight, self.hidden.weight).roll((2, 2, 2), (2, 3, 4))
        weight = rearrange(flipped, "k i (z p) (x q) (y r) -> (p q r k) (z i) x y", p=2, q=2, r=2)
        return weight.contiguous(memory_format=torch.channels_last), self.hidden(self.second.bias).repeat(8)

    @staticmethod
    def corners(doubled: Volume, weight: Tensor, bias: Tensor) -> Float[Tensor, "batch z-1 x+1 y+1 8 classes"]:
        """The MLP's hidden values."""
        pairs = torch.cat([doubled[:, :-1], doubled[:, 1:]], -1)
        hidden = channels_last(conv2d(channels_first(pairs.flatten(0, 1)), weight, bias, padding=1).relu_())
        return hidden.unflatten(0, pairs.shape[:2]).unflatten(-1, (8, -1))

    @staticmethod
    def interleave(corners: Tensor) -> Tensor:
        """Values by corner to values by voxel, indexed (x, y, z)."""
        return rearrange(corners, "b z x y (p q r) ... -> b (x q) (y r) (z p) ...", p=2, q=2)[:, 1:-1, 1:-1, 1:-1]

    def forward(self, volume: Volume) -> Float[Tensor, "batch x y z classes"]:
        hidden = self.interleave(self.corners(self.enlarge(volume), *self.corner_filter()))
        return self.logits(self.dropout(hidden.contiguous()))


class TriPlaneVAE(nn.Module):
    def __init__(self, shape: tuple[int, int, int], width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.side, _, self.height = (size // REDUCTION for size in shape)
        self.down, self.up = Downsampler(width), Upsampler(width, dropout)
        self.xy, self.xz, self.yz = (PlanePooling(n, width, dropout) for n in (self.height, self.side, self.side))
        self.positions = nn.Parameter(torch.zeros(self.height, self.side, self.side, 1))

    def planes(self, volume: Volume) -> tuple[Latent, Latent]:
        """The mean and the log-variance."""
        planes = [
            self.xy(rearrange(volume, "b z x y c -> b x y z c")),
            self.xz(rearrange(volume, "b z x y c -> b x z y c")),
            self.yz(rearrange(volume, "b z x y c -> b y z x c")),
        ]
        mean, log_variance = torch.cat(planes, 2).float().chunk(2, -1)
        return mean, log_variance

    def encode(self, grids: Grids) -> Latent:
        return self.planes(self.down(grids))[0].contiguous()

    def volume(self, latent: Latent) -> Volume:
        xy, xz, yz = latent.split([self.side, self.height, self.height], 2)
        xz, yz = xz.transpose(1, 2).contiguous(), yz.transpose(1, 2).contiguous()
        return (xy[:, None] * xz[:, :, :, None] * yz[:, :, None] + self.positions).contiguous()

    def decode(self, latent: Latent) -> Float[Tensor, "batch x y z classes"]:
        return self.up(self.volume(latent))
