"""The restorer's recipe. The decoder learns on beside it, so that it hedges only where that does not show."""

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
from roadcast.training.batches import Pictures, draw_pictures, stacked
from roadcast.training.examples import Example
from roadcast.training.library import Library
from roadcast.training.look.teacher import Sight, Teacher, glance
from roadcast.training.losses import LossWeights, look_losses
from roadcast.training.trainer import Validation
from roadcast.training.validation import against_draft

RESTORER = PainterConfig(widths=(24, 48, 64))
_MAPPED = 0.5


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
        """The teacher costs more than all else, so it sees one picture in a step."""
        model, (draft, reference, cues, *_, seconds) = self.corrector, pictures
        decoded = model.decode(draft, reference, cues, model.patches(draft, cues), seconds, mapped)
        ours, truth = glance(torch.cat([decoded.picture[:1], pictures.truth[:1]]), rng).split(1)
        seen, real = recipe.teacher(ours), recipe.teacher(truth.detach())
        gap = torch.cat([seen.whole - real.whole, (seen.patches - real.patches).mean(dim=1)], dim=1)[0]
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


class RestorerRecipe:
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

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        mapped = rng.random() < _MAPPED
        return model(draw_pictures(self.library, {"footage": 1}, self.batch, mapped, rng, device), mapped, self, rng)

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
