"""How a full-size video model's latents are noised, and the settings with which its folder is sampled.

Every network reads `signal * clean + spread * noise`. A noise level is always the ratio `sigma = spread / signal`.

    edm (SVD, Vista):  signal^2 + spread^2 = 1, timestep ln(sigma) / 4, output signal * noise - spread * clean
    flow (Wan):        signal + spread = 1, timestep 1000 * spread, output noise - clean
"""

import math
from itertools import pairwise
from typing import Annotated, Literal, Self

import torch
from jaxtyping import Float
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator
from torch import Tensor

from roadcast.errors import InputError
from roadcast.formats.files import validating
from roadcast.geometry.camera import Record

Scale = Annotated[float, Field(ge=0, le=30)]
PURE_NOISE = 1e6
"""Stands for flow matching's first level, which is infinite."""
# A multistep solver needs levels that are nearly even in their logarithm. The papers' end in leaps that upset it.
_FAST = {"solver": "unipc", "sigma_min": 0.02, "rho": 15.0, "shift": 0.0, "cache": 0.0}
_FAST_STEPS, _GUIDED_ABOVE = 20, 0.03


class Guidance(Record):
    """Classifier-free: unguided + scale * (conditioned - unguided). At 1 it is off."""

    scale: Scale = 1.0
    shape: Literal["constant", "ramp", "triangle"] = "constant"
    """Over the frames. A ramp rises from `start` to `scale`; a triangle reaches it in the middle and falls back."""
    start: Scale = 1.0
    between: tuple[NonNegativeFloat, PositiveFloat] = (0.0, PURE_NOISE)
    """The noise levels at which it applies. Other steps cost one pass."""

    def scales(self, frames: int) -> Float[Tensor, "frames"]:
        along = torch.linspace(0, 1, frames)
        share = {"constant": torch.ones(frames), "ramp": along, "triangle": 1 - (2 * along - 1).abs()}[self.shape]
        return self.start + share * (self.scale - self.start)


class Sampling(Record):
    """The defaults are those of SVD's scheduler."""

    noise: Literal["edm", "flow"] = "edm"
    solver: Literal["euler", "dpm++", "unipc"] = "euler"
    """Euler's step in the noise level is also DDIM's. The other two are of second order, for no more passes."""
    steps: Annotated[int, Field(ge=1, le=1000)] = 50
    guidance: Guidance = Guidance()
    sigma_min: PositiveFloat = 0.002
    sigma_max: PositiveFloat = 700.0
    rho: Annotated[float, Field(ge=1, le=100)] = 7.0
    """These three place edm's levels (Karras et al. 2022)."""
    shift: Annotated[float, Field(ge=0, le=100)] = 5.0
    """Places flow's levels. At 0 they are placed as edm's."""
    distilled: tuple[PositiveFloat, ...] | None = None
    """The only levels that a distilled model knows."""
    cache: Annotated[float, Field(ge=0, le=1)] = 0.0
    """A step reuses the last output while that is expected to be off by less than this share."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sigma_min >= self.sigma_max or self.guidance.between[0] > self.guidance.between[1]:
            raise ValueError("a range of noise levels must run from the lower to the higher")
        if (levels := self.distilled) and (len(levels) != self.steps or any(a <= b for a, b in pairwise(levels))):
            raise ValueError("`distilled` needs one level for each step, in falling order")
        return self

    def adjusted(self, fast: bool = False, steps: int | None = None, guidance: float | None = None) -> "Sampling":
        """With a user's options applied. `fast` turns the authors' sampler into ours."""
        if self.distilled:
            if steps not in (None, self.steps) or guidance not in (None, 1):
                raise InputError(
                    f"this model was distilled to {self.steps} steps with its guidance built in; set neither"
                )
            return self
        fields = self.model_dump()
        if fast:
            fields |= _FAST | {"steps": min(math.ceil(self.steps / 2), _FAST_STEPS)}
            fields["guidance"]["between"] = [max(level, _GUIDED_ABOVE) for level in self.guidance.between]
        if steps is not None:
            fields["steps"] = steps
        if guidance is not None:
            fields["guidance"] |= {"scale": guidance, "start": min(guidance, self.guidance.start)}
        with validating("sampling"):
            return Sampling.model_validate(fields)

    def levels(self) -> Float[Tensor, "steps"]:
        """Falling. The last step goes from the last of them to 0."""
        if self.distilled:
            return torch.tensor(self.distilled, dtype=torch.float64)
        along = torch.linspace(0, 1, self.steps, dtype=torch.float64)
        if self.noise == "edm" or not self.shift:
            high, low = self.sigma_max ** (1 / self.rho), self.sigma_min ** (1 / self.rho)
            return (high + along * (low - high)) ** self.rho
        time = 1 - along * (1 - self.shift / (999 + self.shift))
        return (self.shift * time / (1 - time)).clamp(max=PURE_NOISE)

    def mix(self, sigma: Tensor) -> tuple[Tensor, Tensor]:
        """The signal and the spread."""
        signal = (1 + sigma**2).rsqrt() if self.noise == "edm" else 1 / (1 + sigma)
        return signal, sigma * signal

    def timestep(self, sigma: Tensor) -> Tensor:
        return sigma.log() / 4 if self.noise == "edm" else 1000 * self.mix(sigma)[1]

    def denoised(self, noisy: Tensor, output: Tensor, sigma: Tensor) -> Tensor:
        signal, spread = self.mix(sigma)
        return (signal * noisy if self.noise == "edm" else noisy) - spread * output
