"""The folders of road models: the small U-Net, or a ControlNet that names its Stable Diffusion."""

from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import Field

from roadcast.checkpoints.pretrained import explained, load_whole
from roadcast.errors import require_extra
from roadcast.geometry.camera import Record
from roadcast.models.road_controlnet import StableDiffusion
from roadcast.models.road_unet import RoadUNetConfig

SHIPPED = {"roads": Path(__file__).parent / "roads"}
PROMPT = "a bird's-eye HD map: red road boundaries, blue lane dividers and green crossings on black"


class RoadUNetInfo(Record):
    format: Literal[1] = 1
    kind: Literal["road-unet"] = "road-unet"
    licence: str | None = None
    network: RoadUNetConfig = RoadUNetConfig()


class ControlNetInfo(Record):
    format: Literal[1] = 1
    kind: Literal["road-controlnet"] = "road-controlnet"
    licence: str | None = None
    base: str
    """A hub name or a folder in diffusers' layout."""
    size: Annotated[int, Field(ge=64, le=2048, multiple_of=64)] = 512
    """The side of the pictures that it was trained on."""
    prompt: str = PROMPT


def load_base(info: ControlNetInfo, device: torch.device) -> StableDiffusion:
    """Only safetensors are read."""
    require_extra("transformers", "video")
    from diffusers import AutoencoderKL, DDPMScheduler, UNet2DConditionModel
    from transformers import AutoTokenizer, CLIPTextModel

    with explained(f"{info.base}: cannot be read as Stable Diffusion in diffusers' layout"):
        scheduler = DDPMScheduler.from_pretrained(info.base, subfolder="scheduler")
        tokenizer = AutoTokenizer.from_pretrained(info.base, subfolder="tokenizer", trust_remote_code=False)
        unet, vae, encoder = (
            load_whole(part, info.base, subfolder=name, use_safetensors=True).float().requires_grad_(False)
            for part, name in ((UNet2DConditionModel, "unet"), (AutoencoderKL, "vae"), (CLIPTextModel, "text_encoder"))
        )
    length = encoder.config.max_position_embeddings
    tokens = tokenizer(info.prompt, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
    return StableDiffusion(unet.to(device), vae.to(device), scheduler, encoder(tokens.input_ids)[0].to(device))
