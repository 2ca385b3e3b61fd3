"""Losses on voxel labels."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

_LEVELS = 1024


def lovasz_softmax(logits: Float[Tensor, "voxels classes"], labels: Int[Tensor, " voxels"]) -> Float[Tensor, ""]:
    """Berman et al.'s convex stand-in for 1 - IoU, averaged over the classes that the labels hold.

    It weights each error by how much the IoU falls when that voxel joins those with larger errors. Counting the errors
    into 1,024 levels replaces the sort: like voxels of a level share a weight, which moves the loss by under 0.001.
    """
    labels, classes = labels.long(), logits.shape[1]
    present = torch.bincount(labels, minlength=classes).nonzero()[:, 0]
    chances = logits.T.float().contiguous().softmax(0)[present]
    with torch.no_grad():
        truth = labels == present[:, None]
        errors = (chances - truth.float()).abs_().nan_to_num_()
        first = (torch.arange(len(present), device=labels.device, dtype=torch.int32)[:, None] + 1) * _LEVELS - 1
        levels = first - errors.mul_(_LEVELS).clamp_(max=_LEVELS - 1).int()  # each class's largest errors come first
        bins = levels.mul_(2).add_(truth).flatten()
        counts = torch.bincount(bins, minlength=len(present) * _LEVELS * 2).view(-1, _LEVELS, 2)
        by_kind = counts[..., None] * torch.eye(2).to(counts)  # in a level, the false voxels come first
        false, missed = by_kind.flatten(1, 2).cumsum(1).double().unbind(-1)
        total = missed[:, -1:]
        lost = 1 - (total - missed) / (total + false)
        shares = lost.diff(prepend=torch.zeros_like(total)).view_as(counts).float() / counts.clamp(min=1)
        slopes = (shares * shares.new_tensor([1, -1])).flatten().index_select(0, bins).view_as(chances)
        constant = (shares * counts)[..., 1].sum()  # a true voxel's error is 1 - chance
    return ((chances * slopes).sum() + constant) / len(present)
