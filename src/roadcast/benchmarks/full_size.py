"""Seconds and memory for a whole clip at the papers' sizes, beside diffusers' stock pipelines, with random weights."""

import gc
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from diffusers import (
    AutoencoderKLWan,
    EulerDiscreteScheduler,
    FlowMatchEulerDiscreteScheduler,
    StableVideoDiffusionPipeline,
    WanPipeline,
    WanTransformer3DModel,
)
from PIL import Image

from roadcast.checkpoints.parts import save_parts
from roadcast.checkpoints.svd_folder import UNET
from roadcast.checkpoints.vista import VistaInfo
from roadcast.checkpoints.wan_folder import CODEC, TRANSFORMER, Footage, WanInfo
from roadcast.models.noise import Sampling
from roadcast.models.vista import FRAMES
from roadcast.models.wan import WanConfig
from roadcast.models.wan_codec import CodecConfig
from roadcast.sampling import wan
from roadcast.sampling.diffusion import draw_noise, sample
from roadcast.sampling.hardware import GIGABYTE
from roadcast.sampling.memory import Part, Placement, fit_into, plan_memory
from roadcast.sampling.svd import CHUNKS
from roadcast.sampling.vista import Rollout, vista_parts

CARD = 16.0
"""The gigabytes that the papers' sizes are meant to fit in."""
Clip = Callable[[Sampling], object]


def svd_scheduler() -> EulerDiscreteScheduler:
    """As published with SVD, less the betas, which Karras' levels override."""
    levels = {"use_karras_sigmas": True, "sigma_min": 0.002, "sigma_max": 700.0, "timestep_spacing": "leading"}
    return EulerDiscreteScheduler(prediction_type="v_prediction", timestep_type="continuous", **levels)


@dataclass(frozen=True)
class VistaJob:
    info: VistaInfo
    size: tuple[int, int] = (1024, 576)
    frames = FRAMES
    peer = "StableVideoDiffusionPipeline"

    def __str__(self) -> str:
        return f"Vista, {FRAMES} frames at {self.size[0]}x{self.size[1]}"

    def parts(self) -> dict[str, Part]:
        return vista_parts(self.info, self.size)

    def ours(self, placement: Placement) -> Clip:
        with tempfile.TemporaryDirectory() as folder:
            for name, build in self.info.builders().items():
                save_parts(Path(folder), self.info, {name: build().state_dict()}, torch.float16)
            rollout = Rollout(Path(folder), self.info, placement)
        return lambda settings: list(rollout.frames(torch.zeros(1, 3, *self.size[::-1]), [{}], settings, 0))

    def stock(self, placement: Placement) -> Clip:
        from transformers import CLIPImageProcessor  # which warns without torchvision

        config, channels = self.info.unet.layout(), self.info.vae.latent_channels
        networks = self.info.vae.build(), self.info.image_encoder.build(), config.build_stock(2 * channels, channels)
        pipeline = StableVideoDiffusionPipeline(*networks, svd_scheduler(), CLIPImageProcessor())
        pipeline.to(placement.device, placement.parts[UNET].dtype)
        options = {"width": self.size[0], "height": self.size[1], "num_frames": FRAMES, "decode_chunk_size": CHUNKS[0]}
        return lambda settings: pipeline(Image.new("RGB", self.size), num_inference_steps=settings.steps, **options)


@dataclass(frozen=True)
class GenieDriveJob:
    info: WanInfo
    peer = "WanPipeline, which has no maps, first frame or attention across views"

    @property
    def frames(self) -> int:
        return self.info.footage.frames

    def __str__(self) -> str:
        footage = self.info.footage
        return f"GenieDrive, {self.frames} frames of {footage.views} views at {footage.size[0]}x{footage.size[1]}"

    def parts(self) -> dict[str, Part]:
        info, footage = self.info, self.info.footage
        return {
            TRANSFORMER: wan.denoiser_part(info.network, info.codec, footage.views, self.frames, footage.size),
            CODEC: wan.codec_part(info.codec, self.frames, footage.size),
        }

    def ours(self, placement: Placement) -> Clip:
        networks: dict = {name: placement.place(name, part.build().eval()) for name, part in self.parts().items()}
        maps = np.zeros((self.info.footage.views, self.frames, *self.info.footage.size[::-1], 3), np.uint8)
        networks[CODEC].prompts.normal_()

        def clip(settings: Sampling) -> object:
            with placement.using(codec := networks[CODEC]):
                batch = {name: x[None] for name, x in wan.encode_conditions(codec, maps, maps[:, 0]).items()}
            with placement.using(network := networks[TRANSFORMER]):
                noise = draw_noise(batch["semantics"].shape, torch.Generator(), placement.device)
                latents = sample(network, noise, wan.conditioning(batch, codec.prompts), settings)
            with placement.using(codec):
                return codec.decode(latents[0])

        return clip

    def stock(self, placement: Placement) -> Clip:
        config, footage, dtype = self.info.network, self.info.footage, placement.parts[TRANSFORMER].dtype
        network = WanTransformer3DModel(
            num_attention_heads=config.heads,
            attention_head_dim=config.width // config.heads,
            text_dim=config.text_width,
            ffn_dim=config.ffn_width,
            num_layers=config.layers,
        )
        vae, scheduler = AutoencoderKLWan(self.info.codec.vae_width), FlowMatchEulerDiscreteScheduler(shift=5)
        pipeline = WanPipeline(None, None, vae, scheduler, network).to(placement.device, dtype)
        text = torch.zeros(footage.views, config.text_length, config.text_width, device=placement.device)
        options = {"width": footage.size[0], "height": footage.size[1], "num_frames": self.frames}
        options |= dict.fromkeys(("prompt_embeds", "negative_prompt_embeds"), text)  # type: ignore[arg-type]
        return lambda settings: pipeline(num_inference_steps=settings.steps, **options)


Job = VistaJob | GenieDriveJob
PAPERS = (
    VistaJob(VistaInfo()),
    GenieDriveJob(
        WanInfo(network=WanConfig(), codec=CodecConfig(prompt_shape=(128, 4096)), footage=Footage(frames=37))
    ),
)


def measure(device: torch.device, gigabytes: float | None = None) -> Iterator[str]:
    """With no GPU, only the memory that we expect."""
    for job in PAPERS:
        if device.type == "cuda":
            yield from run(job, device, gigabytes)
        else:
            expected = fit_into(job.parts(), torch.device("cuda"), gigabytes or CARD, bfloat16=True).gigabytes
            yield (
                f"{job}: seconds and peak memory are unmeasured, as there is no GPU. "
                f"Planned for {gigabytes or CARD:g} GB, it is computed to take {expected:.1f}."
            )


def run(job: Job, device: torch.device, gigabytes: float | None = None) -> Iterator[str]:
    """Each rival makes one clip, from pictures to pictures, after a step to warm up. Only ours heeds `gigabytes`."""
    _release(device)
    placement, own = plan_memory(job.parts(), device, gigabytes), job.info.sampling

    def rival(build: Callable[[Placement], Clip], samplers: dict[str, Sampling]) -> list[str]:
        _release(device)
        clip = build(placement)
        clip(own.adjusted(steps=1))
        return [f"{job}, {name}: {_timed(clip, each, job.frames, device)}." for name, each in samplers.items()]

    yield from rival(job.ours, {"the authors' sampler": own, "--fast": own.adjusted(fast=True)})
    try:
        yield from rival(job.stock, {f"diffusers' {job.peer}": own})
    except torch.OutOfMemoryError:
        yield f"{job}, diffusers' {job.peer}: out of memory."


def _release(device: torch.device) -> None:
    """Of the networks that ran before."""
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()


def _timed(clip: Clip, settings: Sampling, frames: int, device: torch.device) -> str:
    """A clip ends in main memory, so the device has finished when the call returns."""
    if on_gpu := device.type == "cuda":
        _release(device)
        torch.cuda.reset_peak_memory_stats(device)
    start = time.perf_counter()
    clip(settings)
    seconds = time.perf_counter() - start
    peak = f", {torch.cuda.max_memory_reserved(device) / GIGABYTE:.1f} GB at most" if on_gpu else ""
    return f"{seconds:.1f} s a clip, {seconds / frames:.2f} s a frame{peak}"
