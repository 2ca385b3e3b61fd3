"""A painter for predicted photos. It gives back the texture that reprojection and the decoder's hedging took."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from roadcast.models.conditions import GIVEN, PARALLAX
from roadcast.models.decoder import Decoded
from roadcast.models.filters import Images, blurred, grey, smoothed
from roadcast.models.painter import Brush, PainterConfig
from roadcast.models.patches import joined

_RIM = 4


class Restorer(Brush):
    def __init__(self, config: PainterConfig) -> None:
        super().__init__(16, config)

    def forward(self, decoded: Decoded, cues: Images, seconds: Float[Tensor, "images"], mapped: bool) -> Decoded:
        light, before = grey(decoded.picture), grey(decoded.moved)
        soft = smoothed(before, 1, 1)
        parallax = blurred(cues[:, PARALLAX], 2, 2)
        overall = torch.stack([seconds, torch.full_like(seconds, mapped)], dim=1)[..., None, None]
        hints = joined(cues[:, :GIVEN], torch.asinh(parallax / 4) / 2, overall.expand(-1, -1, *cues.shape[2:]))
        bands = 8 * (before - soft), 8 * (soft - smoothed(soft, 2, 2)), 8 * (light - before), light
        inputs = joined(decoded.picture, *bands, functional.interpolate(hints, scale_factor=2))
        # Smoothed, or it would learn to pass for sharp with a checkerboard. At the very edge it sees its own padding.
        change = smoothed(self.change(decoded.picture, inputs), 1, 1)[..., _RIM:-_RIM, _RIM:-_RIM]
        return decoded._replace(picture=decoded.picture + functional.pad(change, (_RIM,) * 4, mode="replicate"))
