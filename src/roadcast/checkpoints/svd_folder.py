"""The folder of a model that descends from Stable Video Diffusion. It needs nothing from elsewhere."""

from typing import Literal

from roadcast.geometry.camera import Record
from roadcast.models.noise import Sampling
from roadcast.models.svd import ImageEncoderConfig, VaeConfig

UNET, VAE, IMAGE_ENCODER = "unet", "vae", "image_encoder"
"""Its parts, for `parts.py`."""


class SvdInfo(Record):
    """Each kind of model adds its `kind` and the config of its U-Net."""

    format: Literal[1] = 1
    licence: str | None = None
    vae: VaeConfig = VaeConfig()
    image_encoder: ImageEncoderConfig = ImageEncoderConfig()
    sampling: Sampling = Sampling()
