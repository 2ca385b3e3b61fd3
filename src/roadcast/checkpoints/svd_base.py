"""A model to fine-tune: Stable Video Diffusion in diffusers' layout, or one of our folders that descends from it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import torch
from diffusers import UNetSpatioTemporalConditionModel
from pydantic import BaseModel, Field
from torch import Tensor, nn
from torch.nn import functional

from roadcast.checkpoints.folder import CONFIG, check_shapes, check_weights, read_info
from roadcast.checkpoints.parts import built_around, part_file
from roadcast.checkpoints.published import find_file, read_tensors
from roadcast.checkpoints.svd_folder import IMAGE_ENCODER, UNET, VAE
from roadcast.checkpoints.tuned_svd import DriveDreamer2Info, GenSceneInfo
from roadcast.checkpoints.vista import VistaInfo
from roadcast.errors import InputError
from roadcast.formats.files import read_json, validating
from roadcast.models.svd import ImageEncoderConfig, VaeConfig
from roadcast.models.svd_unet import UNetConfig

_STEMS = {UNET: "diffusion_pytorch_model", VAE: "diffusion_pytorch_model", IMAGE_ENCODER: "model"}
Tensors = dict[str, Tensor]


class _StockUNet(BaseModel):
    kind: Literal["UNetSpatioTemporalConditionModel"] = Field(alias="_class_name")
    block_out_channels: tuple[int, ...]
    num_attention_heads: tuple[int, ...] | int
    down_block_types: tuple[str, ...]
    layers_per_block: int
    cross_attention_dim: int
    addition_time_embed_dim: int

    def ours(self) -> UNetConfig:
        heads = self.num_attention_heads
        return UNetConfig(
            widths=self.block_out_channels,
            heads=(heads,) * len(self.block_out_channels) if isinstance(heads, int) else heads,
            attention=tuple(kind.startswith("CrossAttn") for kind in self.down_block_types),
            layers=self.layers_per_block,
            image_context=self.cross_attention_dim,
            setting_width=self.addition_time_embed_dim,
        )


class SvdBase:
    """Reads the configs and, of a folder, the tensors' shapes. A hub model's weights are fetched when first needed."""

    def __init__(self, name: str) -> None:
        self.is_local = Path(name).is_dir()
        self.name = str(Path(name).absolute()) if self.is_local else name
        self.info: Any = None
        """Of one of our folders."""
        self.builders: dict[str, Callable[[], nn.Module]] = {}
        if Path(name).is_file():
            raise InputError(f"{name}: a base is a folder or a hub name; for Vista's, run `roadcast convert vista`")
        if (Path(name) / CONFIG).is_file():
            self._read_ours()
        else:
            self._read_stock()
        self.builders[VAE] = self.vae.build
        if self.image_encoder:
            self.builders[IMAGE_ENCODER] = self.image_encoder.build
        for part in self.builders if self.is_local else ():
            check_shapes(self._read(part), self.builders[part], self._file(part), "its config")

    def _read_ours(self) -> None:
        info = self.info = read_info(Path(self.name), VistaInfo, GenSceneInfo, DriveDreamer2Info)
        self.vae, self.image_encoder, self.licence = info.vae, info.image_encoder, info.licence
        if isinstance(info, VistaInfo):
            self.builders[UNET], self.unet = info.builders()[UNET], info.unet.layout()
        else:
            self.builders[UNET] = info.build
            self.unet = UNetConfig(**{name: getattr(info.unet, name) for name in UNetConfig.model_fields})

    def _read_stock(self) -> None:
        def config(part: str, kind: Any) -> Any:
            return read_json(find_file(self.name, f"{part}/config.json"), kind, 1)

        def known(part: str, kind: Any) -> Any:
            return kind(**{name: value for name, value in config(part, dict).items() if name in kind.model_fields})

        with validating(self.name):
            self.unet = config(UNET, _StockUNet).ours()
            self.vae, self.image_encoder = known(VAE, VaeConfig), known(IMAGE_ENCODER, ImageEncoderConfig)
        if self.image_encoder.projection_dim != self.unet.image_context:
            raise InputError(f"{self.name}: its image encoder's output is not as wide as its U-Net's context")
        self.licence = f"that of {Path(self.name).name if self.is_local else self.name}"
        self.builders[UNET] = lambda: self.unet.build_stock(2 * self.vae.latent_channels, self.vae.latent_channels)

    def _file(self, part: str) -> Path:
        if self.info:
            return find_file(self.name, part_file(part))
        whole, half = (f"{part}/{_STEMS[part]}{variant}.safetensors" for variant in ("", ".fp16"))
        return find_file(self.name, half if self.is_local and not Path(self.name, whole).exists() else whole)

    def _read(self, part: str) -> Tensors:
        """Mapped, not yet in memory. Old versions of transformers also stored the tokens' positions."""
        return {name: x for name, x in read_tensors(self._file(part)).items() if not name.endswith("position_ids")}

    def stamp(self) -> list[Any]:
        """Changes when the frozen encoders do."""
        files = [self._file(part).stat() for part in self.builders if part != UNET and self.is_local]
        return [self.name, *([file.st_size, file.st_mtime_ns] for file in files)]

    def tensors(self, part: str) -> Tensors:
        """As they are stored."""
        tensors = self._read(part)
        check_weights(tensors, self.builders[part], self._file(part), "its config")
        return tensors

    def load(self, part: str) -> Any:
        """In float32."""
        return _filled(self.builders[part], self.tensors(part)).eval()

    def widened_unet(self, build: Callable[[], UNetSpatioTemporalConditionModel]) -> UNetSpatioTemporalConditionModel:
        """The stock weights in a U-Net with more input channels or a longer context, which count for nothing yet."""
        with torch.device("meta"):
            wanted = build().state_dict()
        stored, tensors = self.tensors(UNET), {}
        for name, model in wanted.items():
            tensor = stored[f"unet.{name}" if self.info else name]
            if name.endswith(("attn2.to_k.weight", "attn2.to_v.weight")):
                tensor = tensor[:, : self.unet.image_context]  # without Vista's actions
            if tensor.shape != model.shape:
                tensor = functional.pad(tensor.movedim(1, -1), (0, model.shape[1] - tensor.shape[1])).movedim(-1, 1)
            tensors[name] = tensor
        return _filled(build, tensors)


def _filled(build: Callable[[], nn.Module], tensors: Tensors) -> Any:
    return built_around({name: torch.empty(tensor.shape).copy_(tensor) for name, tensor in tensors.items()}, build)
