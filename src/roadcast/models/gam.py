"""GenScene's Global Attention Module (its equations 3 to 7).

    G = g(X)                      one vector for each frame, by average pooling
    G' = Attention_g(G, G, G)     the frames' vectors attend to each other
    X' = Attention_s(X, G', G')   every pixel reads all of them

We keep the residual connections of the temporal block that it stands in, and add one around Attention_g: without
it the frames' vectors start out nearly equal, and the second attention has nothing to tell apart.
"""

import copy

from diffusers.models.attention_processor import Attention
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn


class GlobalAttention(nn.Module):
    def __init__(self, temporal: Attention) -> None:
        """Both attentions start from the projections of the temporal attention that they replace."""
        super().__init__()
        self.between_frames = temporal
        self.into_pixels = copy.deepcopy(temporal)

    def forward(self, x: Float[Tensor, "clips frames tokens width"]) -> Float[Tensor, "clips frames tokens width"]:
        summaries = x.mean(dim=2)
        summaries = summaries + self.between_frames(summaries)
        return self.into_pixels(rearrange(x, "b t n c -> b (t n) c"), summaries).view_as(x)
