"""The small video model: GenScene on pixel patches, denoising the difference between the video and its draft.

8x8 patches stand in for the VAE and a small encoder for CLIP. So small a network cannot paint a sharp picture, so
its decoder moves the draft's own pixels, as a surveyor says, and filters them. A restorer then gives back fine texture.
Untrained, it returns the draft unchanged.

With m the network's estimate of the difference and x the noisy difference, the denoiser is

    D(x, sigma) = m + SPREAD^2 / (sigma^2 + SPREAD^2) (x - m)

which is EDM's skip connection, taken around the estimate instead of around zero.
"""

from typing import Annotated, NamedTuple

import torch
from einops import rearrange, repeat
from jaxtyping import Float, UInt8
from pydantic import Field
from torch import Tensor, nn

from roadcast.geometry.camera import Record
from roadcast.models.conditions import CUES, GIVEN, Conditions
from roadcast.models.decoder import Decoded, Decoder, shrunk
from roadcast.models.filters import Images, to_unit
from roadcast.models.genscene import GenScene, GenSceneConfig
from roadcast.models.painter import PainterConfig
from roadcast.models.patches import FEATURES, PatchEncoder, Patches, joined, stiffened, zeroed
from roadcast.models.restorer import Restorer
from roadcast.models.surveyor import Surveyor, SurveyorConfig
from roadcast.models.unimvm import to_strip, to_views

SPREAD = 0.02
"""The size of what the network is expected to leave unexplained at low noise, on the pictures' scale of -1 to 1."""
SIGMA_MIN, SIGMA_MAX = 0.05, 20.0
HORIZON = 2.5
"""Seconds after the reference that training covers."""
_NOISE_FEATURES = 8
SMALL = GenSceneConfig(
    in_channels=FEATURES + _NOISE_FEATURES + CUES,
    reference_channels=8,
    out_channels=32,
    widths=(32, 64, 64),
    heads=(1, 2, 2),
    attention=(False, False, True),
    layers=1,
    image_context=32,
    trajectory_points=4,
    sinusoid_width=8,
    setting_width=8,
)

Video = Float[Tensor, "clips frames views height width 3"]


class CorrectorConfig(Record):
    genscene: GenSceneConfig = SMALL
    window: Annotated[int, Field(ge=2, le=64)] = 3
    """How many frames it sees at once, beside the reference."""
    restorer: PainterConfig | None = None
    surveyor: SurveyorConfig | None = None


class Estimate(NamedTuple):
    difference: Video
    decoded: Decoded


def to_images(video: Tensor) -> Images:
    return rearrange(video, "b t v h w c -> (b t v) c h w").contiguous()


def references_of(draft: UInt8[Tensor, "clips frames views height width 3"]) -> Images:
    """For each picture, what the decoder sees of its view's first frame."""
    first = shrunk(to_unit(to_images(draft[:, :1])))
    return repeat(first, "(b v) c h w -> (b t v) c h w", b=len(draft), t=draft.shape[1])


class DraftCorrector(nn.Module):
    def __init__(self, config: CorrectorConfig) -> None:
        super().__init__()
        self.config, core = config, config.genscene
        self.patches = PatchEncoder(slides=not config.surveyor)
        self.noisy_patches = nn.Conv2d(3, _NOISE_FEATURES, 8, 8)
        self.reference = nn.Conv2d(FEATURES, core.reference_channels, 1)
        self.context = nn.Sequential(nn.Conv2d(FEATURES, 48, 4, 4), nn.SiLU(), nn.Conv2d(48, core.image_context, 1))
        self.genscene = GenScene(core)
        self.amendments = zeroed(nn.Conv2d(core.out_channels, FEATURES + 1, 1))
        self.decoder = Decoder()
        self.restorer = Restorer(config.restorer) if config.restorer else None
        self.surveyor = Surveyor(config.surveyor) if config.surveyor else None

    def forward(self, noisy: Video, sigma: Float[Tensor, "clips"], conditions: Conditions) -> Estimate:
        _, frames, views = conditions.draft.shape[:3]
        draft, cues = to_unit(to_images(conditions.draft)), to_images(conditions.cues).float()
        features, coarse, slide = self.encode(draft, cues, conditions.mapped)
        # Scaled so that pure noise is not seen at all: one step from SIGMA_MAX cannot flicker.
        evidence = (0.5 / (sigma**2 + 0.1) * (sigma < SIGMA_MAX / 2)).repeat_interleave(frames * views)
        noisy_features = self.noisy_patches(noisy.flatten(0, 2).permute(0, 3, 1, 2)) * evidence[:, None, None, None]
        inputs = joined(features, noisy_features, coarse)

        first = to_strip(features, frames, views)[:, 0]
        times = conditions.times.clamp(max=HORIZON)
        settings = torch.stack([times[:, 1], times[:, -1], torch.full_like(sigma, views > 1)], dim=1)
        context = self.context(first).mean(dim=(2, 3))
        strip = to_strip(inputs, frames, views)
        hidden = self.genscene(
            strip, sigma.log() / 4, self.reference(first), context, conditions.path, settings, conditions.ring
        )
        amendments = self.amendments(to_views(hidden, views))
        patches = Patches(features + amendments[:, 1:], coarse, slide + stiffened(amendments[:, :1] / 4))

        seconds = times.flatten().repeat_interleave(views)
        decoded = self.decode(draft, references_of(conditions.draft), cues, patches, seconds, conditions.mapped)
        difference = (decoded.picture - draft) * (1 - cues[:, GIVEN, :1, :1, None])
        return Estimate(difference.permute(0, 2, 3, 1).reshape(noisy.shape), decoded)

    def encode(self, draft: Images, cues: Images, mapped: bool) -> Patches:
        """With a map the slide goes unused. Training still computes it, as DDP needs a gradient for every weight."""
        patches = self.patches(draft, cues)
        if self.surveyor and (self.training or not mapped):
            return patches._replace(slide=self.surveyor(draft, cues))
        return patches

    def decode(
        self,
        draft: Images,
        reference: Images,
        cues: Images,
        patches: Patches,
        seconds: Float[Tensor, "images"],
        mapped: bool,
    ) -> Decoded:
        decoded = self.decoder(draft, reference, cues, patches, seconds, mapped)
        return self.restorer(decoded, cues, seconds, mapped) if self.restorer else decoded

    def with_restorer(self, config: PainterConfig) -> "DraftCorrector":
        """With an untrained one, unless it has one already."""
        if self.restorer:
            return self
        grown = DraftCorrector(self.config.model_copy(update={"restorer": config}))
        grown.load_state_dict(self.state_dict(), strict=False)
        return grown


def denoised(estimate: Video, noisy: Video, sigma: float) -> Video:
    return torch.lerp(estimate, noisy, SPREAD**2 / (sigma**2 + SPREAD**2))
