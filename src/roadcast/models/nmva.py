"""GenieDrive's Normalized Multi-View Attention.

One sequence Z is one row of tokens in one frame, running through all the views. With M = SelfAttention(LayerNorm(Z)),

    Z' = Z + 0.2 ((M - mean M) std Z / std M + mean Z)

where each statistic is one number for the sequence. So a new layer's output has the scale of the pretrained tokens
that it joins. The authors fix six views and a 16x32 grid; here both are free.
"""

import torch
from diffusers.models.transformers.transformer_wan import WanAttention, WanAttnProcessor
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import layer_norm

Rotation = tuple[Float[Tensor, "1 tokens 1 head_width"], Float[Tensor, "1 tokens 1 head_width"]]
"""The cosines and sines of a rotary embedding."""
_STRENGTH = 0.2


class MultiViewAttention(nn.Module):
    def __init__(self, width: int, heads: int, eps: float, normalised: bool) -> None:
        super().__init__()
        self.eps, self.normalised = eps, normalised
        self.attention = WanAttention(width, heads, width // heads, eps, processor=WanAttnProcessor())
        for layer in self.attention.modules():
            if isinstance(layer, nn.Linear):  # never zero: a flat M would be amplified without bound
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def forward(
        self, tokens: Float[Tensor, "scenes*views tokens width"], views: int, columns: int, rotation: Rotation
    ) -> Float[Tensor, "scenes*views tokens width"]:
        rows = rearrange(tokens, "(s v) (r c) d -> (s r) (v c) d", v=views, c=columns)
        mixed = self.attention(layer_norm(rows, rows.shape[-1:], eps=self.eps), rotary_emb=rotation)
        if self.normalised:
            own_std, own_mean = torch.std_mean(mixed.float(), dim=(1, 2), keepdim=True)
            std, mean = torch.std_mean(rows.float(), dim=(1, 2), keepdim=True)
            mixed = _STRENGTH * ((mixed - own_mean) * (std / (own_std + 1e-5)) + mean)
        rows = (rows + mixed).type_as(tokens)
        return rearrange(rows, "(s r) (v c) d -> (s v) (r c) d", v=views, s=len(tokens) // views)
