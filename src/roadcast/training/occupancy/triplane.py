"""The first of GenieDrive's stages: the tri-plane VAE, by cross-entropy + Lovasz + 0.005 KL."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from roadcast.checkpoints.folder import save_folder
from roadcast.evaluation.occupancy import Confusion
from roadcast.geometry.camera import Record
from roadcast.models.occupancy.geniedrive import GenieDriveConfig
from roadcast.models.occupancy.triplane import Grids, TriPlaneVAE
from roadcast.occupancy.sequence import GridSequence, Labels
from roadcast.render.grid_views import from_above
from roadcast.training.occupancy.losses import lovasz_softmax
from roadcast.training.trainer import Recipe, Validation

_KL_WEIGHT, _VALIDATED = 0.005, 32


class _StageInfo(Record):
    format: Literal[1] = 1
    kind: Literal["tri-plane-vae"] = "tri-plane-vae"


def stack_grids(grids: Iterable[Labels], config: GenieDriveConfig, device: torch.device) -> Grids:
    return torch.from_numpy(np.stack([config.thin(labels) for labels in grids])).to(device)


def voxel_losses(
    logits: Float[Tensor, "batch x y z classes"], truth: Grids, class_weights: Tensor | None = None
) -> dict[str, Tensor]:
    logits, labels = logits.flatten(0, -2), truth.flatten().long()
    by_class = logits.T.contiguous().float()  # a softmax is several times quicker across rows than along short ones
    return {
        "cross_entropy": cross_entropy(by_class[None], labels[None], class_weights),
        "lovasz": lovasz_softmax(by_class.T, labels),
    }


class _Reconstruction(nn.Module):
    def __init__(self, vae: TriPlaneVAE) -> None:
        super().__init__()
        self.vae = vae

    def forward(self, grids: Grids) -> dict[str, Tensor]:
        mean, log_variance = self.vae.planes(self.vae.down(grids))
        logits = self.vae.decode(mean + torch.randn_like(mean) * (log_variance / 2).exp())
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).mean() / 2
        return voxel_losses(logits, grids) | {"kl": _KL_WEIGHT * divergence}


class TriPlaneRecipe(Recipe):
    def __init__(
        self,
        config: GenieDriveConfig,
        dropout: float,
        train: Sequence[GridSequence],
        validation: Sequence[GridSequence],
        batch: int,
    ) -> None:
        self.config, self.dropout, self.train, self.validation, self.batch = config, dropout, train, validation, batch

    def build(self) -> _Reconstruction:
        return _Reconstruction(TriPlaneVAE(self.config.shape, self.config.width, self.dropout))

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        drawn = [self.train[int(index)].grids for index in rng.integers(len(self.train), size=self.batch)]
        return model(stack_grids((grids[int(rng.integers(len(grids)))] for grids in drawn), self.config, device))

    @torch.no_grad()
    def validate(self, model: _Reconstruction) -> Validation:
        vae, confusion = model.vae, Confusion()
        for index in range(0, len(self.validation), -(-len(self.validation) // _VALIDATED)):
            truth = self.validation[index].grids[0]
            logits = vae.decode(vae.encode(stack_grids([truth], self.config, vae.positions.device)))
            labels = self.config.thicken(logits[0].argmax(-1).byte().numpy(force=True))
            confusion.add(truth, labels)
        figures = {"reconstruction_miou": confusion.miou(), "reconstruction_iou": confusion.iou()}
        picture = np.hstack([from_above(shown, np.zeros((1, 3))) for shown in (labels, truth)])
        return Validation(confusion.miou(), figures, picture)

    def export(self, model: _Reconstruction, folder: Path) -> None:
        save_folder(model.vae, _StageInfo(), folder, torch.float32)
