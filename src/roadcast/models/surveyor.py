"""The small model's sense of depth: it tells by how much the draft's guessed surfaces are too far or too near."""

from typing import Annotated

from jaxtyping import Float
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from roadcast.geometry.camera import Record
from roadcast.models.conditions import CUES
from roadcast.models.filters import blurred
from roadcast.models.patches import FEATURES, Residual, Slide, coarsened, joined, layer, zeroed

Width = Annotated[int, Field(ge=8, le=1024)]
_BLOCKS = 2


class SurveyorConfig(Record):
    widths: tuple[Width, Width, Width, Width] = (24, 48, 64, 96)
    """At a quarter of the picture's size, an eighth, and so on."""


def _blocks(width: int) -> list[nn.Module]:
    return [Residual(width) for _ in range(_BLOCKS)]


class Surveyor(nn.Module):
    def __init__(self, config: SurveyorConfig) -> None:
        super().__init__()
        fine, width, wide, deep = config.widths
        self.texture = nn.Sequential(layer(3, fine, size=6, stride=4), layer(fine, width, stride=2))
        self.local = nn.Sequential(*layer(width + CUES, width), *_blocks(width))
        self.down = layer(width, wide, stride=2)
        self.wide = nn.Sequential(layer(wide, wide, dilation=2), layer(wide, wide, dilation=4))
        self.deep = nn.Sequential(layer(wide, deep, stride=2), *_blocks(deep), layer(deep, wide, size=1))
        self.blend = nn.Sequential(*_blocks(wide))
        self.merge = nn.Sequential(*layer(width + wide, FEATURES), *_blocks(FEATURES))
        self.slide = zeroed(nn.Conv2d(FEATURES, 1, 1))

    def forward(
        self, draft: Float[Tensor, "images 3 height width"], cues: Float[Tensor, "images cues half_height half_width"]
    ) -> Slide:
        local = self.local(joined(self.texture(joined(draft)), coarsened(cues)))
        near = self.down(local)
        wide = self.wide(near)
        wide = self.blend((near + wide + functional.interpolate(self.deep(wide), scale_factor=2)) / 2)
        features = self.merge(joined(local, functional.interpolate(wide, scale_factor=2)))
        return blurred(self.slide(features), 0.5, 1)  # or poles would bend
