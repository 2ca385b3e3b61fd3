"""The first tables of docs/ablations.md: GAM, WEM, the draft, UniMVM and NMVA, at a scale that suits one core.

    python recipes/ablations.py DDAD OUT

DDAD holds scene.json and a folder of three frames for each camera. Run again, it skips the trainings that are done.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ablation_clips as clips
import torch
import tyro
from ablation_clips import FRONT, Task, Video
from ablation_training import SCORES, Denoising, UNet, Wan, psnr, score
from accelerate import Accelerator
from scipy.ndimage import gaussian_filter
from spreads import Seeds, table
from torch import nn

from roadcast.training.trainer import Schedule, fit

MODULES = {
    "Baseline": {},
    "GAM": {"gam": True},
    "WEM, window 3": {"wem_window": 3},
    "WEM, window 5": {"wem_window": 5},
    "GAM and WEM, window 5": {"gam": True, "wem_window": 5},
}
LAYOUTS = {"Views apart": "apart", "UniMVM, a strip": "strip", "UniMVM, a ring": "ring"}
ACROSS_VIEWS = {"No attention across views": "none", "Without normalisation": "plain", "NMVA": "normalised"}
LEARNING_RATE = 3e-3
_FIRST_TEST_SEED = 50_000


@dataclass(frozen=True)
class Study:
    """Trainings on one task, with one budget."""

    folder: Path
    train: Task
    tests: Mapping[str, Task]
    batch: int
    steps: int
    seeds: range

    def model(self, name: str, seed: int) -> Path:
        return self.folder / re.sub(r"\W+", "-", f"{name} {seed}".lower()) / "model"

    def run(self, name: str, build: Callable[[], nn.Module], seed: int) -> dict[str, float]:
        """A seed fixes the batches, the noise and the first weights."""
        if not (file := self.model(name, seed) / SCORES).exists():
            recipe = Denoising(build, self.train, self.tests, self.batch)
            fields = {"steps": self.steps, "validate_every": self.steps, "ema_decay": 0, "seed": seed}
            # At this size bfloat16 is no faster, and a GPU would idle.
            fit(recipe, Schedule(learning_rate=LEARNING_RATE, **fields), file.parents[1], Accelerator(cpu=True))
        return json.loads(file.read_text())

    def over_seeds(self, name: str, build: Callable[[], nn.Module]) -> Seeds:
        return [self.run(name, build, seed) for seed in self.seeds]

    def untrained(self) -> Seeds:
        return [score(lambda seen, *_: torch.zeros_like(seen), self.tests)]

    def by_rule(self, rule: Callable[[Task], Video]) -> Seeds:
        return [{name: psnr(rule(task), task) for name, task in self.tests.items()}]


def blurred(task: Task, pixels: float) -> Video:
    return torch.from_numpy(gaussian_filter(task.base.numpy(), pixels, axes=(-2, -1)))


def tinted(task: Task) -> Video:
    """Every view takes on the front video's mean colour."""
    means = task.base.mean(dim=(2, 4, 5), keepdim=True)
    return task.base - means + means[:, FRONT, None]


def attention_modules(study: Study, base: str) -> dict[str, Seeds]:
    blur = max((0.5, 0.75, 1, 1.5, 2), key=lambda pixels: psnr(blurred(study.train, pixels), study.train))
    rows = {base: study.untrained(), f"{base}, blurred": study.by_rule(partial(blurred, pixels=blur))}
    return rows | {name: study.over_seeds(name, partial(UNet, **changes)) for name, changes in MODULES.items()}


def view_layouts(study: Study) -> dict[str, Seeds]:
    rows = {"Class colours": study.untrained(), "Class colours, tinted": study.by_rule(tinted)}
    return rows | {
        name: study.over_seeds(name, partial(UNet, views, attention=(False,))) for name, views in LAYOUTS.items()
    }


def attention_across_views(study: Study) -> dict[str, Seeds]:
    """Every variant goes on from one network that has learned single views."""

    def added(name: str, seed: int) -> dict[str, float]:
        build = partial(Wan, ACROSS_VIEWS[name], study.model("First stage", seed))
        torch.manual_seed(seed)
        return {"On adding": score(build(), study.tests)["Rendered"]} | study.run(name, build, seed)

    rows = {"First stage": study.over_seeds("First stage", Wan)}
    return rows | {name: [added(name, seed) for seed in study.seeds] for name in ACROSS_VIEWS}


def main(ddad: Path, out: Path, /, seeds: int = 3, steps: int = 300, scenes: int = 240, test_scenes: int = 40) -> None:
    """Prints the tables, of PSNR in dB."""
    real, train = clips.ddad(ddad), clips.rendered(range(scenes), out)
    test = clips.rendered(range(_FIRST_TEST_SEED, _FIRST_TEST_SEED + test_scenes), out)
    folder = out / f"{steps}-steps-{scenes}-scenes-{test_scenes}-tests"
    study = partial(Study, steps=steps, seeds=range(seeds))

    for title, base, draft in (
        ("Without the draft", "Holding the frame", False),
        ("With the draft", "The draft", True),
    ):
        task = partial(clips.prediction, draft=draft)
        tests = {name: task(held_out) for name, held_out in ({"Rendered": test} | real).items()}
        rows = attention_modules(study(folder / ("draft" if draft else "no-draft"), task(train), tests, 8), base)
        print(table(title, rows, "Baseline"), flush=True)

    task = partial(clips.outpainting, colours=clips.class_colours(train))
    views = study(folder / "views", task(train), {"Rendered": task(test)}, 2)
    print(table("U-Net", view_layouts(views), "Views apart"), flush=True)
    print(table("Transformer", attention_across_views(views), "No attention across views"))


if __name__ == "__main__":
    tyro.cli(main)
