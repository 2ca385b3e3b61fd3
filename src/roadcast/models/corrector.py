"""The small video model: GenScene on pixel patches, denoising the difference between the video and its draft.

8x8 patches stand in for the VAE and a small encoder for CLIP. So small a network cannot paint a sharp picture, so
its decoder moves and filters the draft's own pixels: it slides them along their parallax, which amends the depth
estimate, then adjusts colour and contrast and adds detail. Untrained, it returns the draft unchanged.

With m the network's estimate of the difference and x the noisy difference, the denoiser is

    D(x, sigma) = m + SPREAD^2 / (sigma^2 + SPREAD^2) (x - m)

which is EDM's skip connection, taken around the estimate instead of around zero.
"""

from typing import Annotated, NamedTuple

import torch
from einops import rearrange
from jaxtyping import Float
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from roadcast.geometry.camera import Record
from roadcast.models.conditions import CUES, GIVEN, Conditions
from roadcast.models.genscene import GenScene, GenSceneConfig
from roadcast.models.patches import FEATURES, PatchEncoder, flow_of, zeroed
from roadcast.models.unimvm import to_strip, to_views

SPREAD = 0.02
"""The size of what the network is expected to leave unexplained at low noise, on the pictures' scale of -1 to 1."""
SIGMA_MIN, SIGMA_MAX = 0.05, 20.0
HORIZON = 2.5
"""Seconds after the reference that training covers."""
_RETOUCH = 0.2  # the most that a moved pixel may change; unbounded, it would paint what it cannot predict grey
_NOISE_FEATURES, _DETAIL = 8, 16
SMALL = GenSceneConfig(
    in_channels=FEATURES + _NOISE_FEATURES + CUES,
    reference_channels=8,
    out_channels=32,
    widths=(32, 64, 96),
    heads=(1, 2, 3),
    attention=(False, False, True),
    layers=1,
    image_context=32,
    trajectory_points=4,
    sinusoid_width=8,
    setting_width=8,
)

Video = Float[Tensor, "clips frames views height width 3"]
Images = Float[Tensor, "images channels rows columns"]


class CorrectorConfig(Record):
    genscene: GenSceneConfig = SMALL
    window: Annotated[int, Field(ge=2, le=64)] = 3
    """How many frames it sees at once, beside the reference."""


class Estimate(NamedTuple):
    difference: Video
    flow: Float[Tensor, "images 2 half_height half_width"]
    """Where in the draft each pixel was taken from, relative to itself, in pixels."""
    moved: Images
    """The draft after that, before its looks were changed."""


def to_unit(pixels: Tensor) -> Tensor:
    return pixels.float().div_(127.5).sub_(1)


def to_images(video: Tensor) -> Images:
    return rearrange(video, "b t v h w c -> (b t v) c h w")


def _enlarge(x: Images, factor: int) -> Images:
    return functional.interpolate(x, scale_factor=factor, mode="bilinear")


class DraftCorrector(nn.Module):
    def __init__(self, config: CorrectorConfig) -> None:
        super().__init__()
        self.config, core = config, config.genscene
        self.patches = PatchEncoder()
        self.noisy_patches = nn.Conv2d(3, _NOISE_FEATURES, 8, 8)
        self.reference = nn.Conv2d(FEATURES, core.reference_channels, 1)
        self.context = nn.Sequential(nn.Conv2d(FEATURES, 48, 4, 4), nn.SiLU(), nn.Conv2d(48, core.image_context, 1))
        self.genscene = GenScene(core)
        self.fields = nn.Sequential(
            nn.Conv2d(core.out_channels + FEATURES + CUES, 64, 1), nn.SiLU(), zeroed(nn.Conv2d(64, 6 + _DETAIL, 1))
        )
        self.detail_in = nn.Conv2d(12, _DETAIL, 3, padding=1, bias=False)
        self.detail_out = zeroed(nn.Conv2d(_DETAIL, 12, 3, padding=1, bias=False))

    def forward(self, noisy: Video, sigma: Float[Tensor, "clips"], conditions: Conditions) -> Estimate:
        _, frames, views = conditions.draft.shape[:3]
        draft, cues = to_images(to_unit(conditions.draft)), to_images(conditions.cues).float()
        features, coarse, slide = self.patches(draft, cues)
        # Scaled so that pure noise is not seen at all: one step from SIGMA_MAX cannot flicker.
        evidence = (0.5 / (sigma**2 + 0.1) * (sigma < SIGMA_MAX / 2)).repeat_interleave(frames * views)
        noisy_features = self.noisy_patches(to_images(noisy)) * evidence[:, None, None, None]
        inputs = torch.cat([features, noisy_features.to(features.dtype), coarse], dim=1)

        first = to_strip(features, frames, views)[:, 0]
        times = conditions.times.clamp(max=HORIZON)
        settings = torch.stack([times[:, 1], times[:, -1], torch.full_like(sigma, views > 1)], dim=1)
        context = self.context(first).mean(dim=(2, 3))
        strip = to_strip(inputs, frames, views)
        hidden = self.genscene(
            strip, sigma.log() / 4, self.reference(first), context, conditions.path, settings, conditions.ring
        )
        fields = self.fields(torch.cat([to_views(hidden, views), features, coarse], dim=1))

        flow = flow_of((slide + fields[:, :1] / 4) * (not conditions.mapped), cues)
        # Detached, because a picture's own gradient is too local to teach the flow.
        moved = _moved(draft, flow.detach()) if flow.any() else draft
        picture = self._refine(moved, fields[:, 1:], times.flatten().repeat_interleave(views))
        estimate = ((picture - draft) * (1 - cues[:, GIVEN, :1, :1, None])).permute(0, 2, 3, 1).reshape(noisy.shape)
        return Estimate(estimate, flow, moved)

    def _refine(self, moved: Images, fields: Images, seconds: Float[Tensor, "images"]) -> Images:
        fading = seconds.clamp(min=1)[:, None, None, None] ** -2  # far ahead, hedging one's bets would only add haze
        fine_gain, broad_gain, tint = (fading * fields[:, :5]).split([1, 1, 3], dim=1)
        local = functional.avg_pool2d(moved, 8)
        broad = _enlarge(functional.avg_pool2d(local, 4), 4)
        blocks = functional.pixel_unshuffle(moved, 2)
        texture = blocks - _enlarge(local, 4).repeat_interleave(4, dim=1)
        detail = self.detail_out(functional.silu(self.detail_in(8 * texture)) * (1 + _enlarge(fields[:, 5:], 4)))
        shift = _enlarge(broad_gain * (local - broad) + tint / 4, 4).repeat_interleave(4, dim=1)
        change = _enlarge(fine_gain, 4) * texture + detail / 8 + shift
        return functional.pixel_shuffle(blocks + _RETOUCH * torch.tanh(change / _RETOUCH), 2)


def _moved(draft: Images, flow: Images) -> Images:
    rows, columns = draft.shape[2:]
    centres = [(2 * torch.arange(size, device=draft.device) + 1) / size - 1 for size in (columns, rows)]
    offsets = _enlarge(flow * flow.new_tensor([2 / columns, 2 / rows])[:, None, None], 2).permute(0, 2, 3, 1)
    grid = torch.stack(torch.meshgrid(*centres, indexing="xy"), dim=-1) + offsets
    return functional.grid_sample(draft, grid, "bicubic", "reflection", align_corners=False)


def denoised(estimate: Video, noisy: Video, sigma: float) -> Video:
    return torch.lerp(estimate, noisy, SPREAD**2 / (sigma**2 + SPREAD**2))
