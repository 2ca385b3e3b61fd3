"""Distillation by regression on the teacher's trajectories.

The teacher samples once, with guidance, and its latents are kept at the few levels that the student will visit.
The student, which starts as the teacher, learns the unguided output whose Euler step leads from each to the next.
The targets never move and nothing is adversarial, so training is stable, and the teacher is gone before it starts.
"""

from collections.abc import Mapping

import torch
from jaxtyping import Float
from torch import Tensor

from roadcast.errors import InputError
from roadcast.models.noise import Guidance, Sampling
from roadcast.sampling.diffusion import Conditioning, Latents, Network, trajectory

MAX_STEPS = 4
Lesson = Float[Tensor, "batch steps+1 *video"]
"""The latents at each of the student's levels, and the clean result."""


def _stops(teacher: Sampling, steps: int) -> list[int]:
    """The teacher's steps at which the student's begin."""
    if not 1 <= steps <= min(MAX_STEPS, teacher.steps):
        raise InputError(f"a student of this model takes 1 to {min(MAX_STEPS, teacher.steps)} steps, not {steps}")
    levels = teacher.levels()
    # Above these levels the picture is hardly begun, and below them it is all but finished.
    useful = ((levels > 0.1) & (levels < 30)).nonzero().flatten().tolist()
    stops = [0, *(useful[step * len(useful) // steps] for step in range(1, steps))] if useful else []
    return stops if len(set(stops)) == steps else list(range(steps))


def student_sampling(teacher: Sampling, steps: int) -> Sampling:
    levels = tuple(teacher.levels()[_stops(teacher, steps)].tolist())
    changes = {"solver": "euler", "steps": steps, "guidance": Guidance(), "distilled": levels, "cache": 0.0}
    return teacher.model_copy(update=changes)


def demonstrate(network: Network, noise: Latents, conditioning: Conditioning, teacher: Sampling, steps: int) -> Lesson:
    start = conditioning.hold(noise, float(teacher.mix(teacher.levels()[0])[0]))
    kept = {*_stops(teacher, steps), teacher.steps}
    later = (x for step, x in enumerate(trajectory(network, noise, conditioning, teacher), 1) if step in kept)
    return torch.stack([start, *later], dim=1)


def imitation_loss(
    network: Network,
    lesson: Lesson,
    inputs: Mapping[str, Tensor],
    free: Tensor | float,
    student: Sampling,
    generator: torch.Generator,
) -> Tensor:
    """At one step of each lesson, the error of the estimated clean latents over the spread. `free` is 0 where held."""
    clips = torch.arange(len(lesson))
    step = torch.randint(student.steps, (len(lesson),), generator=generator)
    noisy, following = lesson[clips, step], lesson[clips, step + 1]
    levels = torch.cat([student.levels().float(), torch.zeros(1)]).view(-1, *[1] * (noisy.ndim - 1))
    sigma, lower = levels[step].to(noisy.device), levels[step + 1].to(noisy.device)
    (signal, spread), (next_signal, next_spread) = student.mix(sigma), student.mix(lower)
    kept = next_spread / spread
    target = (following - kept * noisy) / (next_signal - kept * signal)
    estimate = student.denoised(noisy, network(noisy, student.timestep(sigma).flatten(), **inputs), sigma)
    return (free * (estimate - target) / spread).square().mean()
