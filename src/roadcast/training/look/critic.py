"""Small heads that tell painted patches from real ones by the frozen networks' features (Sauer et al. 2021)."""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from roadcast.models.filters import Images
from roadcast.training.look.teacher import TEXTURE_WIDTHS


class Critic(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.textures = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, 64, step, step),
                nn.LeakyReLU(0.2),
                nn.Conv2d(64, 64, 3, 2, 1),
                nn.LeakyReLU(0.2),
                nn.Conv2d(64, 64, 3, 1, 1),
                nn.LeakyReLU(0.2),
                nn.Conv2d(64, 1, 1),
            )
            for width, step in zip(TEXTURE_WIDTHS, (2, 1), strict=True)
        )
        self.patches = nn.ModuleList(
            nn.Sequential(nn.Linear(features, 192), nn.LeakyReLU(0.2), nn.Linear(192, 1)) for _ in range(2)
        )

    def forward(
        self, textures: list[Images], patches: Float[Tensor, "images tokens twice_features"]
    ) -> list[Float[Tensor, "images places"]]:
        """For each head: 1 for real, 0 for painted."""
        inputs = [*map(torch.log1p, textures), *(functional.layer_norm(x, x.shape[-1:]) for x in patches.chunk(2, -1))]
        return [head(x).float().flatten(1) for head, x in zip([*self.textures, *self.patches], inputs, strict=True)]
