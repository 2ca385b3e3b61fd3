"""GenieDrive's recipe for its video model: flow matching from Wan2.1-Fun control, on rendered semantic maps.

    loss = mean (network((1 - t) data + t noise, 1000 t) - (noise - data))^2,    t = 5u / (1 + 4u),  u uniform

The authors' script always blanks the first frame's own tokens, which their sampler then fills in. Here those tokens
are dropped with the first frame's channels, one time in ten, so training sees what sampling gives.
"""

import functools
import warnings
from pathlib import Path
from types import MappingProxyType

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from roadcast.checkpoints import wan_published
from roadcast.checkpoints.folder import CONFIG, read_info
from roadcast.checkpoints.parts import part_file, save_parts
from roadcast.checkpoints.published import find_file, lasting_name, read_tensors
from roadcast.checkpoints.wan_folder import CODEC, SAMPLING, TRANSFORMER, Footage, WanInfo, load_transformer
from roadcast.formats.files import read_json
from roadcast.models.wan import PATCH, MultiViewWan, WanBlock, WanConfig
from roadcast.models.wan_codec import PIXEL_STRIDE, CodecConfig, WanCodec, latent_grid, squeeze
from roadcast.render.semantic_video import SemanticVideo
from roadcast.sampling import wan
from roadcast.sampling.hardware import prefers_bfloat16
from roadcast.training.data import join_licences
from roadcast.training.full_size.cache import Batch, Encoder
from roadcast.training.full_size.recipe import FullSizeRecipe
from roadcast.training.full_size.settings import Shape
from roadcast.training.full_size.takes import Take

_DROPPED = 0.1  # the chance that a view loses each of its conditions
_SQUEEZE = 8 / 9  # of a picture's height, as from 512x288 to 512x256


class GenieDriveRecipe(FullSizeRecipe):
    optimiser = MappingProxyType(
        {"warm_up": 100, "cosine": False, "weight_decay": 0.03, "max_gradient_norm": 0.05}
        | {"betas": (0.9, 0.999), "epsilon": 1e-10}
    )
    blocks = (WanBlock,)
    adapted = r"blocks\..*"

    def __init__(self, shape: Shape, licence: str | None, base: str, multi_view: str, map_rate: float) -> None:
        super().__init__(shape, licence)
        (width, height), token = shape.size, PIXEL_STRIDE * PATCH
        self.footage = Footage(
            views=len(shape.cameras),
            size=(token * round(width / token), token * round(_SQUEEZE * height / token)),
            aspect=width / height,
            frames=shape.frames,
            fps=shape.fps,
            map_rate=map_rate,
        )
        file = find_file(base, CONFIG)
        self.base = lasting_name(base)
        self.start: WanInfo | None = read_info(file.parent, WanInfo) if "kind" in read_json(file, dict, 1) else None
        self.inherited = (
            self.start.network
            if self.start
            else wan_published.read_config(file).model_copy(update={"multi_view": "none"})
        )
        self.config = WanConfig.model_validate(dict(self.inherited) | {"multi_view": multi_view})
        self.added = r"blocks\.\d+\.multi_view" if self.inherited.multi_view == "none" else None
        self.options = {"name": "geniedrive-video", "base": self.base, "multi_view": multi_view, "map_rate": map_rate}
        self.encoding = ["geniedrive-video", self.base, file.stat().st_mtime_ns, map_rate]

    @functools.cached_property
    def codec(self) -> tuple[CodecConfig, dict[str, Tensor]]:
        """Its tensors map their files."""
        if self.start:
            return self.start.codec, read_tensors(Path(self.base, part_file(CODEC)))
        return wan_published.read_codec(self.base, self.config)

    def skeleton(self) -> MultiViewWan:
        return MultiViewWan(self.config)

    def build(self) -> MultiViewWan:
        # Under autocast, Wan's RMS norms meet bfloat16 with their float32 weights, which is meant.
        warnings.filterwarnings("ignore", "Mismatch dtype between input and weight")
        if self.start:
            weights = load_transformer(Path(self.base), self.start).state_dict()
        else:
            weights = wan_published.read_transformer(find_file(self.base, wan_published.TRANSFORMER), self.inherited)
        network = self.skeleton()
        network.load_state_dict(weights, strict=False)  # both were checked, and differ only in multi-view attention
        return network

    def block_inputs(self) -> list[int]:
        frames, rows, columns = latent_grid(self.footage.frames, self.footage.size)
        return [self.footage.views * (1 + frames) * rows * columns // PATCH**2 * self.config.width] * self.config.layers

    def encoder(self, device: torch.device) -> Encoder:
        config, weights = self.codec
        codec, size = WanCodec(config).eval(), self.footage.size
        codec.load_state_dict(weights)
        codec.to(device, torch.bfloat16 if device.type == "cuda" and prefers_bfloat16(device) else torch.float32)

        def encode(take: Take) -> dict[str, Tensor]:
            semantics = SemanticVideo(self.footage.map_rate)
            maps = np.stack([squeeze(semantics.maps(frame), size) for _, frame in take.rendered()], axis=1)
            videos = np.stack([squeeze(pictures, size) for pictures in take.pictures], axis=1)
            return wan.encode_conditions(codec, maps, videos[:, 0]) | {"latents": codec.encode(videos)}

        return encode

    def losses(self, model: nn.Module, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        clean, inputs = batch["latents"], dict(wan.conditioning(batch, self.codec[1]["prompts"]).inputs)
        for name in ("semantics", "first_frame", "image"):
            kept = torch.rand(*clean.shape[:2], *[1] * (inputs[name].ndim - 2), generator=generator) >= _DROPPED
            inputs[name] = inputs[name] * kept.to(clean.device)
        uniform = torch.rand(len(clean), generator=generator).to(clean.device)
        sigma = SAMPLING.shift * uniform / (1 - uniform)
        signal, spread = SAMPLING.mix(sigma.view(-1, 1, 1, 1, 1, 1))
        noise = torch.randn(clean.shape, generator=generator).to(clean.device)
        flow = model(signal * clean + spread * noise, SAMPLING.timestep(sigma), **inputs)
        return {"flow": mse_loss(flow, noise - clean)}

    def export(self, network: MultiViewWan, folder: Path) -> None:
        config, weights = self.codec
        licence = join_licences(self.start.licence if self.start else None, self.licence)
        info = WanInfo(licence=licence, network=self.config, codec=config, footage=self.footage)
        save_parts(folder, info, {TRANSFORMER: network.state_dict(), CODEC: weights})
