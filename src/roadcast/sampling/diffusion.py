"""The one denoising loop of the full-size video models."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from diffusers import DPMSolverMultistepScheduler, UniPCMultistepScheduler
from jaxtyping import Bool, Float
from torch import Tensor

from roadcast.models.finite import require_finite
from roadcast.models.noise import Guidance, Sampling
from roadcast.progress import track
from roadcast.sampling.cache import StepCache

Latents = Float[Tensor, "batch *video"]
Network = Callable[..., Tensor]
"""Called as `network(noisy, timestep, **inputs)`, in float32, with a timestep for each of the batch."""


@dataclass(frozen=True)
class Conditioning:
    inputs: Mapping[str, Any]
    """The network's keyword arguments. Tensors have the batch's axis first."""
    unguided: Mapping[str, Any] = field(default_factory=dict)
    """Those that differ in guidance's other branch."""
    given: Latents | None = None
    held: Bool[Tensor, "#batch *#video"] | None = None
    """Where the clean `given` latents stand in for the noisy ones, at every step and in the result."""
    frame_axis: int = 1

    def hold(self, latents: Latents, signal: Tensor | float = 1.0) -> Latents:
        if self.given is None or self.held is None:
            return latents
        return torch.where(self.held, signal * self.given.float(), latents)


def draw_noise(shape: tuple[int, ...], generator: torch.Generator, device: torch.device) -> Latents:
    """Drawn on the CPU, so that a seed means the same on every device."""
    return torch.randn(shape, generator=generator, device="cpu").to(device)


def sample(
    network: Network, noise: Latents, conditioning: Conditioning, settings: Sampling, batched: bool = False
) -> Latents:
    """Clean latents from unit noise. `batched` runs both branches of guidance in one pass, in twice the memory."""
    for latents in track(trajectory(network, noise, conditioning, settings, batched), "Denoising", settings.steps):
        result = latents
    return result


@torch.no_grad()
def trajectory(
    network: Network, noise: Latents, conditioning: Conditioning, settings: Sampling, batched: bool = False
) -> Iterator[Latents]:
    """The latents after each step, scaled as the network reads them."""
    levels = settings.levels()
    signals = [*settings.mix(levels)[0].tolist(), 1.0]
    solver, cache = _solver(settings), StepCache(settings.cache)
    latents = conditioning.hold(noise.float(), signals[0])
    for step, sigma in enumerate(levels):
        output = cache.reuse(latents) if step + 1 < len(levels) else None
        if output is None:
            output = cache.store(latents, predict(network, latents, sigma, conditioning, settings, batched))
        clean = conditioning.hold(settings.denoised(latents, output, sigma))
        require_finite(clean, f"at step {step + 1}")
        latents = solver.step(clean, solver.timesteps[step], latents).prev_sample
        latents = conditioning.hold(latents, signals[step + 1])
        yield latents


def predict(
    network: Network, noisy: Latents, sigma: Tensor, conditioning: Conditioning, settings: Sampling, batched: bool
) -> Latents:
    """The network's guided output at one noise level."""
    timestep = noisy.new_full((len(noisy),), float(settings.timestep(sigma)))
    inputs, unguided = conditioning.inputs, {**conditioning.inputs, **conditioning.unguided}
    scales = _scales(settings.guidance, sigma, noisy, conditioning.frame_axis) if conditioning.unguided else None
    if scales is None:
        return network(noisy, timestep, **inputs).float()
    if batched:
        both = {name: torch.cat([unguided[name], x]) if isinstance(x, Tensor) else x for name, x in inputs.items()}
        without, conditioned = network(torch.cat([noisy, noisy]), timestep.repeat(2), **both).chunk(2)
    else:
        without, conditioned = network(noisy, timestep, **unguided), network(noisy, timestep, **inputs)
    return torch.lerp(without.float(), conditioned.float(), scales)


def _scales(guidance: Guidance, sigma: Tensor, noisy: Latents, frame_axis: int) -> Tensor | None:
    scales = guidance.scales(noisy.shape[frame_axis])
    if (scales == 1).all() or not guidance.between[0] <= sigma <= guidance.between[1]:
        return None
    return scales.to(noisy.device).view(-1, *[1] * (noisy.ndim - 1 - frame_axis))


def _solver(settings: Sampling) -> DPMSolverMultistepScheduler | UniPCMultistepScheduler:
    """A fresh scheduler on our levels, fed with estimates of the clean latents. At first order it is Euler's."""
    kind = UniPCMultistepScheduler if settings.solver == "unipc" else DPMSolverMultistepScheduler
    flow, levels = settings.noise == "flow", settings.levels()
    solver = kind(solver_order=1 if settings.solver == "euler" else 2, prediction_type="sample", use_flow_sigmas=flow)
    solver.set_timesteps(settings.steps)
    solver.set_begin_index(0)
    solver.sigmas = torch.cat([settings.mix(levels)[1] if flow else levels, levels.new_zeros(1)]).float()
    return solver
