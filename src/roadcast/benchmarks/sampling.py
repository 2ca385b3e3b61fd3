"""Samplers against each other: their time, and how far they end from a solution in very many steps."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, validating
from roadcast.sampling.diffusion import Conditioning, Latents, draw_noise, sample
from roadcast.sampling.hardware import prefers_bfloat16
from roadcast.training.full_size.settings import Shape, Sources
from roadcast.training.full_size.sources import list_recordings
from roadcast.training.full_size.takes import cut, open_takes
from roadcast.training.full_size.teachers import Teacher, conditioner

EXACT_STEPS = 500
Sampler = Callable[..., Latents]
"""Called as `sampler(noise, conditioning)`."""


@dataclass(frozen=True)
class Case:
    noise: Latents
    conditioning: Conditioning
    exact: Latents
    real: Latents


@dataclass(frozen=True)
class Score:
    """Distances are root mean squares of latents, one for each case."""

    name: str
    seconds: float
    from_exact: list[float]
    from_real: list[float]

    def __str__(self) -> str:
        exact, real = (sum(distances) / len(distances) for distances in (self.from_exact, self.from_real))
        return (
            f"{self.name}: {self.seconds:.2f} s a clip; {exact:.4f} from the many-step solution "
            f"({min(self.from_exact):.4f} to {max(self.from_exact):.4f}), {real:.3f} from the real clip."
        )


def compare(
    samplers: Mapping[str, Sampler], cases: Sequence[Case], clock: Callable[[], float] = time.perf_counter
) -> list[Score]:
    """They take turns, so that load affects all alike. Making the exact solutions has warmed the device up."""
    rows: dict[str, list[tuple[float, float, float]]] = {name: [] for name in samplers}
    for case in cases:
        for name, sampler in samplers.items():
            start = clock()
            latents = sampler(case.noise, case.conditioning)
            exact, real = (float((latents - other).square().mean().sqrt()) for other in (case.exact, case.real))
            rows[name].append((clock() - start, exact, real))
    tables = {name: torch.tensor(row) for name, row in rows.items()}
    return [Score(name, float(table[:, 0].median()), *table.T[1:].tolist()) for name, table in tables.items()]


@torch.no_grad()
def compare_on_model(
    model: PathLike,
    footage: PathLike,
    device: torch.device,
    surround: tuple[str, ...],
    clips: int = 3,
    exact_steps: int = EXACT_STEPS,
) -> list[Score]:
    """A model's own sampler against `--fast`, on clips of a video, a folder of frames, a scene or a run."""
    teacher, path = Teacher(model), Path(footage).absolute()
    is_scene = path.suffix == ".json" or (path / "scene.json").is_file()
    with validating("the benchmark"):
        shape = Shape.model_validate(teacher.footage(surround))
        sources = Sources.model_validate({"scenes": [str(path)]} if is_scene else {"clips": [{"path": str(path)}]})
    cuts = [each for recording in list_recordings(sources, shape) for each in cut(recording, shape)]
    if not cuts:
        raise InputError(f"{footage}: has no {shape.frames} frames of {', '.join(shape.cameras)} at {shape.fps:g} fps")
    recipe, own, generator = teacher.recipe(shape), teacher.info.sampling, torch.Generator().manual_seed(0)
    condition, network = conditioner(recipe, device), recipe.build().to(device).eval()
    exact, cases = own.model_copy(update={"solver": "euler", "steps": exact_steps, "cache": 0.0}), []
    with torch.autocast(device.type, torch.bfloat16, device.type == "cuda" and prefers_bfloat16(device)):
        for take in open_takes(cuts[:: -(-len(cuts) // clips)], shape):
            real, conditioning = condition(take, generator)
            noise = draw_noise(real.shape, generator, device)
            cases.append(Case(noise, conditioning, sample(network, noise, conditioning, exact), real))
        rivals = {"The model's own sampler": own, "With --fast": own.adjusted(fast=True)}
        return compare(
            {name: functools.partial(sample, network, settings=each) for name, each in rivals.items()}, cases
        )
