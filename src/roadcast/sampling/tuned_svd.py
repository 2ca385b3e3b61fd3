"""What GenScene and DriveDreamer-2 are conditioned on, the same in training and in sampling."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn import functional

from roadcast.checkpoints.tuned_svd import GenSceneInfo
from roadcast.models.svd import Images, Latents, to_images
from roadcast.models.svd_unet import Video
from roadcast.models.trajectory_encoding import encode_trajectory
from roadcast.models.unimvm import to_strip
from roadcast.render.renderer import Controls
from roadcast.sampling.diffusion import Conditioning

Views = Float[Tensor, "clips frames views channels rows columns"]


def draft_channels(views: Sequence[Controls], encode: Callable[[Images], Latents]) -> Latents:
    """The drafts' scaled latents, and how much of each was really seen in the reference."""
    latents = encode(to_images(np.stack([view.draft for view in views])))
    seen = torch.from_numpy(np.stack([view.seen for view in views]))[:, None].to(latents)
    return torch.cat([latents, functional.adaptive_avg_pool2d(seen, (latents.shape[2], latents.shape[3]))], dim=1)


def genscene_conditioning(info: GenSceneInfo, inputs: Mapping[str, Tensor]) -> Conditioning:
    """From `latents`, of which only each clip's first frame is read, `embedding`, `path` and perhaps `draft`.

    As in Vista, guidance's other branch has no reference, image or trajectory, but it does see the given frame.
    """
    first, path = inputs["latents"][:, :1], inputs["path"]
    conditions = {
        "reference": first[:, 0] / info.vae.scaling_factor,
        "embedding": inputs["embedding"],
        "trajectory": encode_trajectory(path, info.unet.trajectory_points, info.unet.sinusoid_width),
    } | ({"draft": inputs["draft"]} if info.reads_draft else {})
    held = (torch.arange(path.shape[1], device=path.device) == 0).view(1, -1, 1, 1, 1)
    return Conditioning(conditions, {name: torch.zeros_like(x) for name, x in conditions.items()}, first, held)


def as_strip(views: Views) -> Video:
    return to_strip(views.flatten(0, 2), views.shape[1], views.shape[2])


def drivedreamer2_conditioning(
    inputs: Mapping[str, Tensor], is_given: Bool[Tensor, "clips frames views"], scaling_factor: float
) -> Conditioning:
    """From the views' `latents`, which are read only where given, their `hdmap` and `boxes`, and the `text`.

    Guidance's other branch has no text, map or boxes, but keeps the given pictures.
    """
    latents, text = inputs["latents"], inputs["text"]
    mask = is_given[..., None, None, None].expand(-1, -1, -1, 1, *latents.shape[-2:])
    conditions = {
        "given": as_strip(latents * mask) / scaling_factor,
        "mask": as_strip(mask),
        **{name: as_strip(inputs[name].movedim(-1, -3)) for name in ("hdmap", "boxes")},
        "shown": text.new_ones(len(text)),
        "text": text,
    }
    return Conditioning(conditions, {name: torch.zeros_like(conditions[name]) for name in ("shown", "text")})
