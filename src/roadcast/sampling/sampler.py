"""Running the draft corrector over a video of any length, in bounded memory."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from diffusers import EDMEulerScheduler
from jaxtyping import UInt8

from roadcast.models.conditions import GIVEN, Conditions, Strip, conditions_of
from roadcast.models.corrector import SIGMA_MAX, SIGMA_MIN, DraftCorrector, Video, denoised
from roadcast.models.finite import require_finite
from roadcast.sampling.hardware import prefers_bfloat16


def noise_levels(steps: int) -> list[float]:
    scheduler = EDMEulerScheduler(sigma_min=SIGMA_MIN, sigma_max=SIGMA_MAX)
    scheduler.set_timesteps(steps)
    return scheduler.sigmas.tolist()


@torch.inference_mode()
def sample_difference(model: DraftCorrector, conditions: Conditions, steps: int, generator: torch.Generator) -> Video:
    """Euler steps from noise to the video's difference from its draft."""
    device = next(model.parameters()).device
    conditions = conditions.to(device)
    free = 1 - conditions.cues[..., :1, :1, GIVEN, None]
    x = torch.zeros(conditions.draft.shape, device=device)
    if steps > 1:  # the first step is blind to its noise
        x = SIGMA_MAX * torch.randn(x.shape, generator=generator).to(device) * free
    for sigma, following in itertools.pairwise(noise_levels(steps)):
        with torch.autocast(device.type, torch.bfloat16, enabled=prefers_bfloat16(device)):
            estimate = model(x, torch.full((len(x),), sigma, device=device), conditions).difference
        x = estimate if steps == 1 else torch.lerp(denoised(estimate, x, sigma), x, following / sigma)
    require_finite(x)
    if (conditions.draft[..., ::8, ::8, :].diff() == 0).all():  # a grey photo stays grey
        return x.mean(dim=-1, keepdim=True).expand_as(x)
    return x


def correct(
    model: DraftCorrector, strips: Iterable[Strip], ring: bool, steps: int = 1, seed: int = 0, mapped: bool = False
) -> Iterator[UInt8[np.ndarray, "views height width 3"]]:
    """The finished frame for each strip, in order. The first strip is the reference of every window.

    Neighbouring windows share a frame and average it, so that no seam shows between them.
    """
    generator = torch.Generator().manual_seed(seed)
    pending = iter(strips)
    reference, size = next(pending), model.config.window
    window = list(itertools.islice(pending, size))
    carried = None
    while True:
        filled = window + (window or [reference])[-1:] * (size - len(window))
        difference = sample_difference(model, conditions_of([reference, *filled], ring, mapped), steps, generator)[0]
        if carried is None:
            yield _finish(reference, difference[0])
        else:
            difference = torch.cat([difference[:1], (difference[1:2] + carried) / 2, difference[2:]])
        fresh = list(itertools.islice(pending, size - 1))
        yield from map(_finish, window[:-1] if fresh else window, difference[1:])
        if not fresh:
            return
        window, carried = window[-1:] + fresh, difference[-1]


def _finish(strip: Strip, difference: torch.Tensor) -> UInt8[np.ndarray, "views height width 3"]:
    return (127.5 * difference.cpu() + 0.5).add_(torch.from_numpy(strip.draft)).clamp_(0, 255).byte().numpy()
