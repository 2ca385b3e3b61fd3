"""Sampling a road's fields from either kind of road model."""

from itertools import product

import numpy as np
import torch
from diffusers import DDIMScheduler

from roadcast.models.finite import require_finite
from roadcast.models.road_controlnet import StableDiffusion
from roadcast.models.road_unet import RoadUNet, road_noise, road_scheduler
from roadcast.progress import track
from roadcast.sampling.hardware import prefers_bfloat16
from roadcast.traffic.bev.conditions import trajectory_picture
from roadcast.traffic.bev.fields import Fields
from roadcast.traffic.bev.pictures import PIXELS_A_METRE, fields_of_picture
from roadcast.traffic.bev.sketch import Sketch

FIELD_STEPS, PICTURE_STEPS = 12, 20


@torch.no_grad()
def sample_fields(network: RoadUNet, sketch: Sketch) -> Fields:
    device, generator = next(network.parameters()).device, torch.Generator().manual_seed(sketch.seed)
    given, strips = (
        torch.from_numpy(part)[None].to(device) for part in (sketch.conditions.channels, sketch.conditions.strips)
    )
    scheduler = road_scheduler()
    scheduler.set_timesteps(FIELD_STEPS)
    noisy = road_noise(strips, generator)
    for timestep in scheduler.timesteps:
        with torch.autocast(device.type, torch.bfloat16, prefers_bfloat16(device)):
            clean = network(noisy, timestep[None].to(device), given, strips)
        noisy = scheduler.step(
            clean, timestep, noisy, eta=1.0, variance_noise=road_noise(strips, generator)
        ).prev_sample
    require_finite(clean)
    return Fields.unpacked(clean[0].cpu().numpy(), sketch.conditions.guide)


@torch.no_grad()
def sample_picture_fields(controlnet: torch.nn.Module, base: StableDiffusion, size: int, sketch: Sketch) -> Fields:
    """A canvas larger than the training pictures is denoised in overlapping tiles, averaged at every step."""
    device, reduction = base.prompt.device, base.reduction
    picture = trajectory_picture(sketch.canvas.refined(PIXELS_A_METRE), sketch.paths)
    height, width = picture.shape[:2]
    picture = np.pad(picture, ((0, max(size - height, 0)), (0, max(size - width, 0)), (0, 0)))
    shape, side = [length // reduction for length in picture.shape[:2]], size // reduction
    starts = [sorted({*range(0, length - side, side * 3 // 4), length - side}) for length in shape]
    tiles = [np.s_[..., top : top + side, left : left + side] for top, left in product(*starts)]

    def in_pixels(tile: tuple) -> tuple[slice, ...]:
        return tuple(slice(part.start * reduction, part.stop * reduction) for part in tile[1:])

    scheduler = DDIMScheduler.from_config(base.scheduler.config, clip_sample=False)
    scheduler.set_timesteps(PICTURE_STEPS)
    generator = torch.Generator().manual_seed(sketch.seed)
    latents = torch.randn(1, base.unet.config.in_channels, *shape, generator=generator).to(device)
    painted = np.zeros_like(picture)
    with torch.autocast(device.type, torch.bfloat16, prefers_bfloat16(device)):
        for timestep in track(scheduler.timesteps, "Drawing the road"):
            total, count = torch.zeros_like(latents), torch.zeros_like(latents)
            for tile in tiles:
                given = torch.from_numpy(picture[in_pixels(tile)])[None]
                total[tile] += base.predict(controlnet, latents[tile], timestep[None].to(device), given)
                count[tile] += 1
            latents = scheduler.step(total / count, timestep, latents).prev_sample
        require_finite(latents)
        for tile in tiles:
            painted[in_pixels(tile)] = np.maximum(painted[in_pixels(tile)], base.decode(latents[tile])[0].cpu().numpy())
    return fields_of_picture(painted[:height, :width], sketch.canvas, sketch.paths)
