"""The painter's recipe. No real picture shows a simulated street, so it has no targets: it plays against a critic."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn
from torch.nn import functional

from roadcast.evaluation.video.distances import kernel_distance
from roadcast.models.filters import Images, to_unit
from roadcast.models.painter import Painter, PainterConfig
from roadcast.training.look.charges import Sheets, faithfulness, unsteadiness
from roadcast.training.look.critic import Critic
from roadcast.training.look.streets import VIEWS, Real, Simulated
from roadcast.training.look.teacher import Teacher, Textures, glance
from roadcast.training.trainer import Recipe, Validation

PAINTER = PainterConfig(widths=(32, 64, 96, 128))
_SWATCH = (128, 160)
_NEIGHBOURS = 32
_IN_WEATHER = 0.4  # the critic's say where it is not a clear day
_Batch = tuple[list[Tensor], np.random.Generator]


class Contest(nn.Module):
    def __init__(self, painter: Painter, features: int) -> None:
        super().__init__()
        self.painter, self.critic = painter, Critic(features)

    def forward(
        self,
        sheets: Sheets,
        plain: Float[Tensor, "images"],
        swatches: UInt8[Tensor, "images 3 rows columns"],
        tokens: Float[Tensor, "pictures tokens twice_features"],
        recipe: "PainterRecipe",
        rng: np.random.Generator,
    ) -> dict[str, Tensor]:
        """Both sides' least-squares losses. Each reaches only its own side's weights, so one optimiser serves.

        `swatches` and `tokens` are of real pictures.
        """
        say = _IN_WEATHER + (1 - _IN_WEATHER) * plain
        painted = self.painter(sheets)
        textures = recipe.textures(torch.cat([_swatch(picture[None], rng) for picture in painted]))
        whole, patches = recipe.teacher(torch.cat([glance(picture[None], rng) for picture in painted]))
        fixed = {name: weight.detach() for name, weight in self.critic.named_parameters()}
        fooled = torch.func.functional_call(self.critic, fixed, (textures, patches))

        on_real = self.critic(recipe.textures(to_unit(swatches)), tokens.to(patches))
        on_ours = self.critic([texture.detach() for texture in textures], patches.detach())
        return {
            "critic": 0.1 * torch.stack([x.square().mean() for x in (*on_ours, *(1 - x for x in on_real))]).sum(),
            "fooling": 0.1 * torch.stack([((1 - x).square().mean(dim=1) * say).mean() for x in fooled]).sum(),
            "likeness": 0.3 * (_from_nearest(whole, recipe.real.whole.to(whole)) * say).mean(),
            "unsteadiness": unsteadiness(self.painter, sheets, painted, rng),
            **faithfulness(painted, sheets, plain),
        }


class PainterRecipe(Recipe):
    def __init__(
        self,
        start: Callable[[], Painter],
        export: Callable[[Painter, Path], None],
        simulated: Simulated,
        real: Real,
        teacher: Teacher,
        textures: Textures,
        batch: int,
    ) -> None:
        self._start, self._export, self.simulated, self.real = start, export, simulated, real
        self.teacher, self.textures, self.batch = teacher, textures, batch

    def build(self) -> Contest:
        return Contest(self._start(), self.real.whole.shape[1])

    def export(self, model: Contest, folder: Path) -> None:
        self._export(model.painter, folder)

    def prepare(self, rng: np.random.Generator) -> _Batch:
        real, scenes = self.real, rng.choice(self.simulated.training, self.batch)
        views, plain = zip(
            *(
                self.simulated.load(scene, view, view + 1)
                for scene, view in zip(scenes, rng.integers(VIEWS, size=self.batch), strict=True)
            ),
            strict=True,
        )
        sheets = torch.cat([view.flip(2) if rng.random() < 0.5 else view for view in views])
        swatches = [_swatch(real.pictures[index, None], rng) for index in rng.choice(len(real.whole), self.batch)]
        pictures = rng.choice(len(real.whole), (max(8, 2 * self.batch), 1))
        tokens = real.patches[pictures, rng.choice(real.patches.shape[1], 64)]
        return [sheets, torch.cat(plain).float(), torch.cat(swatches), tokens], rng

    def losses(self, model: nn.Module, batch: _Batch, device: torch.device) -> dict[str, Tensor]:
        tensors, rng = batch
        return model(*(tensor.to(device, non_blocking=True) for tensor in tensors), self, rng)

    @torch.inference_mode()
    def validate(self, model: Contest) -> Validation:
        """The score is the share of the drafts' distance from the real pictures that it removes, less its flicker."""
        device = next(model.parameters()).device
        sheets = [self.simulated.load(scene, 0, 2)[0] for scene in self.simulated.held_out]
        drafts = to_unit(torch.cat(sheets)[..., :3].permute(0, 3, 1, 2))
        painted = torch.cat([model.painter(pair.to(device)).cpu() for pair in sheets]).clamp(-1, 1)
        before, after = (
            kernel_distance(self.teacher(glance(pictures)).whole.cpu().numpy(), self.real.whole.float().numpy())
            for pictures in (drafts, painted)
        )
        unsteady = float(
            unsteadiness(model.painter, torch.cat(sheets).to(device), painted.to(device), np.random.default_rng(0))
        )
        figures = {"distance": after, "drafts_distance": before, "unsteadiness": unsteady}
        samples = (127.5 * torch.cat([drafts, painted], dim=3)[:20:2] + 128).byte().permute(0, 2, 3, 1).flatten(0, 1)
        return Validation(1 - after / before - 3 * unsteady, figures, samples.numpy())


def _swatch(pictures: Images, rng: np.random.Generator) -> Images:
    room = np.subtract(pictures.shape[2:], _SWATCH)
    top, left = np.minimum(rng.uniform(0, (1.2, 1)) * room, room).astype(int)  # more often of the road than of the sky
    return pictures[..., top : top + _SWATCH[0], left : left + _SWATCH[1]]


def _from_nearest(ours: Float[Tensor, "images features"], real: Float[Tensor, "real features"]) -> Tensor:
    """The mean cosine distance from the nearest real pictures."""
    likeness = functional.normalize(ours, dim=-1) @ functional.normalize(real, dim=-1).T
    return 1 - likeness.float().topk(min(_NEIGHBOURS, len(real))).values.mean(dim=1)
