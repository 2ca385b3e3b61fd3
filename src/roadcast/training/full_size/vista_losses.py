"""Vista's dynamics and structure losses, which GenScene keeps.

Both are linear in the latents before squaring, so they need only the miss: the estimate less the truth, times the
root of the noise level's weight.
"""

import torch
from torch import Tensor
from torch.nn import functional

from roadcast.models.svd_unet import Video

STRUCTURE_WEIGHT = 0.1


def dynamics_loss(miss: Video) -> Tensor:
    """The squared error, weighted up where the change from the frame before is missed most."""
    motion = miss.detach().diff(dim=1).square()
    share = motion / torch.linalg.vector_norm(motion, dim=(1, 3, 4), keepdim=True).clamp(min=1e-12)
    return (miss.square() * (1 + functional.pad(share, (0, 0, 0, 0, 0, 0, 1, 0)))).mean()


def structure_loss(miss: Video) -> Tensor:
    """The squared error of the high spatial frequencies."""
    rows, columns = ((2 * torch.arange(side, device=miss.device) / side - 1) ** 2 for side in miss.shape[-2:])
    high = torch.fft.ifftshift(rows[:, None] + columns > 0.5)
    return STRUCTURE_WEIGHT * torch.fft.ifft2(torch.fft.fft2(miss) * high).real.square().mean()
