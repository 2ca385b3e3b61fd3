"""The folders of the models that the `genscene` and `drivedreamer2` recipes make."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from roadcast.checkpoints.pretrained import explained, load_whole, without_progress_bars
from roadcast.checkpoints.published import find_file
from roadcast.checkpoints.svd_folder import SvdInfo
from roadcast.models.drivedreamer2 import DriveDreamer2, DriveDreamer2Config
from roadcast.models.genscene import GenSceneConfig, LatentGenScene
from roadcast.models.noise import Guidance, Sampling
from roadcast.models.text import TextEncoder

TEXT_ENCODER, TOKENIZER = "text_encoder", "tokenizer"


class TunedInfo(SvdInfo):
    """With the clips that it was trained on."""

    size: tuple[PositiveInt, PositiveInt]
    frames: Annotated[int, Field(ge=2, le=256)]
    fps: PositiveFloat
    cameras: Annotated[tuple[str, ...], Field(min_length=1)]


class GenSceneInfo(TunedInfo):
    kind: Literal["genscene"] = "genscene"
    unet: GenSceneConfig = GenSceneConfig()
    sampling: Sampling = Sampling(guidance=Guidance(scale=2.5))

    @property
    def reads_draft(self) -> bool:
        return self.unet.in_channels > self.unet.out_channels

    def build(self, unet: Any = None) -> LatentGenScene:
        return LatentGenScene(self.unet, self.fps, unet)


class DriveDreamer2Info(TunedInfo):
    kind: Literal["drivedreamer2"] = "drivedreamer2"
    unet: DriveDreamer2Config = DriveDreamer2Config()
    image_encoder: None = None  # type: ignore[assignment]
    sampling: Sampling = Sampling(steps=30, guidance=Guidance(scale=5, start=2, shape="ramp"))

    def build(self, unet: Any = None) -> DriveDreamer2:
        return DriveDreamer2(self.unet, self.fps, unet)


def load_text_encoder(name_or_folder: str | Path) -> TextEncoder:
    """From the `text_encoder` and `tokenizer` folders of a diffusers pipeline, or of one of our models."""
    from transformers import CLIPTextModel, CLIPTokenizer

    for file in (f"{TEXT_ENCODER}/config.json", f"{TOKENIZER}/tokenizer_config.json"):
        find_file(name_or_folder, file)
    with explained(f"{name_or_folder}: its CLIP text encoder cannot be read"), without_progress_bars():
        tokenizer = CLIPTokenizer.from_pretrained(name_or_folder, subfolder=TOKENIZER)
        network = load_whole(CLIPTextModel, name_or_folder, subfolder=TEXT_ENCODER, weights_only=True)
    return TextEncoder(network.float(), tokenizer)


def save_text_encoder(encoder: TextEncoder, folder: Path) -> None:
    with without_progress_bars():
        encoder.network.half().save_pretrained(folder / TEXT_ENCODER)
    encoder.tokenizer.save_pretrained(folder / TOKENIZER)
