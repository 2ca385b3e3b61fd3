"""AdamW, with Muon (Jordan et al. 2024) for chosen convolutions. Torch's own Muon takes only matrices."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

_MOMENTUM, _DECAY = 0.92, 0.02


def suits_muon(weight: Tensor) -> bool:
    """Not a head with a few outputs."""
    return weight.ndim == 4 and len(weight) >= 16


class MuonAndAdamW(torch.optim.AdamW):
    """A group with `muon` steps along its momentum made orthogonal, at that multiple of its rate."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            rate = group["lr"] * group["muon"]
            for weight in group["params"] if group["muon"] else ():
                if "exp_avg" not in self.state[weight]:
                    self.state[weight]["exp_avg"] = torch.zeros_like(weight)
                momentum = self.state[weight]["exp_avg"].lerp_(weight.grad, 1 - _MOMENTUM)
                direction = _orthogonal(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                weight.mul_(1 - rate * _DECAY).sub_(direction.view_as(weight), alpha=rate)
                weight.grad = None  # so that AdamW passes over it
        return super().step(closure)


def _orthogonal(matrix: Float[Tensor, "outputs inputs"]) -> Float[Tensor, "outputs inputs"]:
    """Five Newton-Schulz steps bring its singular values near 1."""
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
