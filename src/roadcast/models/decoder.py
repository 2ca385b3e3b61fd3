"""The small model's decoder. It paints nothing: it slides the draft's pixels, then reweighs their frequency bands.

Where a picture's layout is in doubt, the error is lowest with less contrast in the middle bands. The finest band and
faint texture, which reprojection softens, are raised. Every fine change is a band of the picture itself under a
smooth gain, so no pattern can appear that the draft lacks.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from roadcast.models.conditions import GIVEN, GUESSED, NEARNESS, PARALLAX, SEEN
from roadcast.models.filters import Images, blurred, bounded, enlarged, grey, smoothed, warped
from roadcast.models.patches import FEATURES, Patches, flow_of, joined, layer, levelled, zeroed

_FINE_LIMITS = (0.4, 0.5, 0.5, 0.35, 0.55)  # the most that each of `_fine_bands` may gain or lose
_IN_USE = (0.87, 1, 1, 1, 0.87)  # training oversharpens; at these shares, validation is as sharp as the draft
_BROAD_BANDS = 9
_BROAD_LIMIT = 0.25  # on the pictures' scale of -1 to 1; unbounded, it would paint what it cannot predict grey
_FAINT = 0.04
_HINTS = 10


class Decoded(NamedTuple):
    picture: Images
    flow: Float[Tensor, "images 2 half_height half_width"]
    """Where in the draft each pixel was taken from, relative to itself, in pixels."""
    moved: Images
    """The draft after that, before its looks were changed."""


def shrunk(pictures: Images) -> Images:
    return functional.avg_pool2d(pictures, 4)


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.near = layer(_BROAD_BANDS + 7, 16)
        self.down = layer(16, 24, stride=2)
        self.local = layer(24 + FEATURES + _HINTS, 32, size=1)
        self.wide = nn.Sequential(layer(32, 32, stride=2), layer(32, 32, dilation=2), layer(32, 32, dilation=4))
        self.merge = nn.Sequential(layer(32 + 32, 32), nn.Conv2d(32, 16, 1))
        self.gains = zeroed(nn.Conv2d(16, _BROAD_BANDS + 1 + len(_FINE_LIMITS), 3, padding=1))

    def forward(
        self,
        draft: Images,
        reference: Images,
        cues: Images,
        patches: Patches,
        seconds: Float[Tensor, "images"],
        mapped: bool,
    ) -> Decoded:
        """`reference` has each picture's first frame, as `shrunk` gives it."""
        flow = flow_of(patches.slide * (not mapped), cues)
        # Detached, because a picture's own gradient is too local to teach the flow.
        moved = warped(draft, enlarged(flow.detach(), 2), "bicubic") if flow.any() else draft
        small = shrunk(moved)
        seen, parallax = (functional.avg_pool2d(part, 2) for part in (cues[:, SEEN, None], cues[:, PARALLAX]))
        fine, broad = _fine_bands(grey(moved)), _broad_bands(small, reference, seen, parallax / 4)

        busy = [(functional.avg_pool2d(band.abs(), 4) + 0.004).log() / 1.5 + 2.7 for band in fine[:2]]
        unseen = [blurred(1 - seen, *reach) for reach in ((4, 4), (20, 6))]
        near = self.near(joined(4 * broad.mean(dim=2), small, *busy, *unseen))
        local = self.local(joined(self.down(near), patches.features, _hints(patches.cues, seconds, mapped)))
        context = self.merge(joined(local, _doubled(self.wide(local))))
        gains = blurred(self.gains(functional.relu(near + _doubled(context))), 1, 1) / 2
        broad_gains, brightness, fine_gains = gains.split([_BROAD_BANDS, 1, len(fine)], dim=1)

        shift = bounded((broad_gains[:, :, None] * broad).sum(dim=1) + brightness / 5, _BROAD_LIMIT)
        detail = torch.zeros_like(fine[0])
        for band, gain, limit, share in zip(fine, fine_gains.split(1, dim=1), _FINE_LIMITS, _IN_USE, strict=True):
            detail.addcmul_(enlarged(bounded(gain, limit) * (1 if self.training else share), 4), band)
        return Decoded((moved + detail).add_(enlarged(shift, 4)), flow, moved)


def _doubled(x: Images) -> Images:
    return functional.interpolate(x, scale_factor=2, mode="bilinear")


def _fine_bands(picture: Float[Tensor, "images 1 rows columns"]) -> list[Images]:
    """The finest octave; the next, across and then down; the third; and faint texture without the strong edges."""
    first = smoothed(picture, 1, 1)
    across = smoothed(first, 2, 0)
    second = smoothed(across, 0, 2)
    texture = picture - second
    faint = texture / texture.abs().div_(_FAINT).add_(1)
    return [picture - first, first - across, across - second, second - smoothed(second, 4, 4), faint]


def _broad_bands(
    small: Images, reference: Images, seen: Images, parallax: Images
) -> Float[Tensor, "images bands 3 rows columns"]:
    """How a quarter-size picture differs from several guesses at what else might be there."""
    soft, softer, trust = blurred(small, 1, 1), blurred(small, 3, 3), seen + 0.1
    step = blurred(levelled(parallax, 15), 2, 2) / 5
    ahead, behind = (warped(soft, way * step) for way in (1, -1)) if step.any() else (soft, soft)
    bands = [
        soft - softer,
        softer - blurred(small, 9, 9),
        soft - blurred(small, 6, 1),
        soft - blurred(small * trust, 40, 1) / blurred(trust, 40, 1),  # streets are layered: what its rows showed
        soft - soft.mean(dim=(2, 3), keepdim=True),
        small - (ahead + behind) / 2,  # a wrong depth errs along the parallax
        ahead - behind,
        blurred(small - reference, 24, 2),  # exposure and vignetting stay with the camera
        blurred(small - reference, 6, 3),
    ]
    return torch.stack(bands, dim=1)


def _hints(cues: Images, seconds: Float[Tensor, "images"], mapped: bool) -> Images:
    parallax = cues[:, PARALLAX].abs()
    overall = torch.stack([seconds, (seconds + 0.05).log() / 2, torch.full_like(seconds, mapped)], dim=1)
    return joined(
        cues[:, :GUESSED],
        cues[:, NEARNESS:GIVEN],
        parallax,
        parallax.amax(dim=1, keepdim=True),
        overall[..., None, None].expand(-1, -1, *cues.shape[2:]),
    )
