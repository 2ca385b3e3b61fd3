"""The restorer's recipe. The decoder learns on beside it, so that it hedges only where that does not show."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from roadcast.models.corrector import DraftCorrector, to_images
from roadcast.models.filters import Images, to_unit
from roadcast.models.painter import PainterConfig
from roadcast.sampling.sampler import sample_difference
from roadcast.training.batches import Pictures, Singles, draw_singles, stacked
from roadcast.training.examples import Example
from roadcast.training.library import Library
from roadcast.training.look.teacher import Sight, Teacher, glance
from roadcast.training.losses import LossWeights, look_losses
from roadcast.training.trainer import Recipe, Validation
from roadcast.training.validation import against_draft

RESTORER = PainterConfig(widths=(24, 48, 64))
SHARES = {"footage": 0.2, "diorama": 0.72}
_KINDS = {"footage": 4, "diorama": 1}
_MAPPED = 0.5
_Batch = tuple[Singles, np.random.Generator]


class Retouch(nn.Module):
    """The corrector on single pictures, without its U-Net, and a critic of what the teacher sees in them."""

    def __init__(self, corrector: DraftCorrector, features: int) -> None:
        super().__init__()
        self.corrector = corrector.train().requires_grad_(False)
        for part in (corrector.decoder, corrector.restorer):
            part.requires_grad_(True)  # type: ignore[union-attr]
        # Linear, so that it finds what all predictions have in common and cannot learn the few drives by heart.
        self.critic = nn.Parameter(torch.zeros(3 * features))

    def forward(
        self, pictures: Pictures, mapped: bool, recipe: "RestorerRecipe", rng: np.random.Generator
    ) -> dict[str, Tensor]:
        """The teacher costs more than all else, so it sees a third of the pictures."""
        model, (draft, reference, cues, *_, seconds) = self.corrector, pictures
        decoded = model.decode(draft, reference, cues, model.encode(draft, cues, mapped), seconds, mapped)
        shown = math.ceil(len(draft) / 3)
        ours, truth = glance(torch.cat([decoded.picture[:shown], pictures.truth[:shown]]), rng).split(shown)
        seen, real = recipe.teacher(ours), recipe.teacher(truth.detach())
        gap = torch.cat([seen.whole - real.whole, (seen.patches - real.patches).mean(dim=1)], dim=1).mean(dim=0)
        telling = functional.normalize(self.critic.detach(), dim=0) / len(gap) ** 0.5
        return look_losses(decoded, pictures, recipe.weights) | {
            "critic": (self.critic - gap.detach()).square().mean(),
            "telltale": recipe.likeness * (gap * telling).sum(),
            "unlikeness": recipe.likeness * _apart(seen, real),
        }


def _apart(ours: Sight, truth: Sight) -> Tensor:
    """The cosine distance, as a whole and patch by patch."""
    return torch.stack(
        [1 - functional.cosine_similarity(*pair, dim=-1).mean() for pair in zip(ours, truth, strict=True)]
    ).mean()


class RestorerRecipe(Recipe):
    def __init__(
        self,
        start: Callable[[], DraftCorrector],
        export: Callable[[DraftCorrector, Path], None],
        library: Library,
        teacher: Teacher,
        batch: int,
        weights: LossWeights,
        likeness: float,
    ) -> None:
        self._start, self._export, self.library, self.teacher = start, export, library, teacher
        self.batch, self.weights, self.likeness = batch, weights, likeness

    def build(self) -> Retouch:
        return Retouch(self._start(), self.teacher.features)

    def pace(self, parameter: str) -> float:
        return 20.0 if parameter == "critic" else 0.5 if ".decoder." in parameter else 1.0

    def export(self, model: Retouch, folder: Path) -> None:
        self._export(model.corrector, folder)

    def prepare(self, rng: np.random.Generator) -> _Batch:
        return draw_singles(self.library, _KINDS, self.batch, rng.random() < _MAPPED, rng), rng

    def losses(self, model: nn.Module, batch: _Batch, device: torch.device) -> dict[str, Tensor]:
        singles, rng = batch
        return model(singles.pictures(device), singles.mapped, self, rng)

    @torch.inference_mode()
    def validate(self, model: Retouch) -> Validation:
        """Every other example is treated as a scene with a map. A distance above the draft's lowers the score."""
        seen: list[Tensor] = []

        def correct(example: Example) -> Images:
            conditions, target, _ = stacked([example], torch.device("cpu"))
            conditions = conditions._replace(mapped=len(seen) % 2 == 1)
            difference = sample_difference(model.corrector, conditions, 1, torch.Generator()).cpu()
            draft = to_unit(conditions.draft)
            ours, *others = map(to_images, (draft + difference, draft, to_unit(target)))
            seen.append(self.teacher(glance(torch.stack([x[-1] for x in (ours, *others)]))).whole.cpu())
            return ours

        gain, figures, samples = against_draft(self.library, correct)
        ours, draft, truth = torch.stack(seen, dim=1)
        ratio = float((ours - truth).mean(dim=0).square().sum() / (draft - truth).mean(dim=0).square().sum())
        return Validation((gain or 0) - max(0, ratio - 0.8), figures | {"distance_ratio": ratio}, samples)
