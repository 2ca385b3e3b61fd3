"""The recipes of the small road model and of the ControlNet: their batches, losses and validation."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from roadcast.checkpoints.folder import save_folder
from roadcast.checkpoints.road_folder import ControlNetInfo, RoadUNetInfo, load_base
from roadcast.evaluation.roads import score_painter, summarise
from roadcast.models.road_unet import RoadUNet, road_noise, road_scheduler
from roadcast.pipeline.roads import Painter
from roadcast.sampling.hardware import prefers_bfloat16
from roadcast.sampling.roads import sample_fields, sample_picture_fields
from roadcast.scene.scene import Scene
from roadcast.traffic.bev.conditions import DOMAIN, GUIDE_X, GUIDE_Y, UNDER_MOVING, UNDER_STANDING
from roadcast.training.roads.examples import Example, Examples
from roadcast.training.trainer import Recipe, Validation

_FIELD_WEIGHTS = (1.0, 3.0, 1.0, 3.0, 3.0)  # lanes, and their small angles to the guide, would otherwise count least


class _RoadRecipe(Recipe):
    def __init__(
        self, info: RoadUNetInfo | ControlNetInfo, examples: Examples, batch: int, validation: Sequence[Scene]
    ) -> None:
        self.info, self.examples, self.batch, self.validation = info, examples, batch, validation

    def export(self, model: nn.Module, folder: Path) -> None:
        save_folder(model, self.info, folder)

    def _validate(self, painter: Painter) -> Validation:
        """The score adds the shares on the road, in a lane, of usual widths and of usual areas, and the overlap."""
        scores, sheet = score_painter(painter, self.validation, seeds=2, rows=6)
        figures = summarise([score for scene in scores for score in scene])
        kept = {
            name: figures[name] or 0.0
            for name in ("on_road", "in_lane", "lane_width_within", "area_ratio_within", "overlap")
        }
        return Validation(sum(kept.values()), kept, np.vstack(sheet))


class RoadUNetRecipe(_RoadRecipe):
    def __init__(self, info: RoadUNetInfo, examples: Examples, batch: int, validation: Sequence[Scene]) -> None:
        super().__init__(info, examples, batch, validation)
        self.network, self.scheduler = info.network, road_scheduler()

    def build(self) -> RoadUNet:
        return RoadUNet(self.network)

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        batch = _stacked(
            [turned(example, int(rng.integers(4))) for example in self.examples.draw(self.batch, rng)], device
        )
        given, clean, strips = batch["given"] / 127, batch["target"] / 127, batch["strips"].long()
        timesteps = _spread_timesteps(self.batch, len(self.scheduler), rng).to(device)
        noisy = self.scheduler.add_noise(clean, road_noise(strips, _generator(rng)), timesteps)
        errors = (model(noisy, timesteps, given, strips) - clean).square() * given[:, DOMAIN, None]
        under_vehicles = 1 + given[:, UNDER_MOVING, None] + 12 * given[:, UNDER_STANDING, None]  # these are few pixels
        errors = torch.cat([errors[:, :1] * under_vehicles, errors[:, 1:]], dim=1)
        care = 2 - 1.5 * timesteps / len(self.scheduler)  # errors are smaller at low noise, and it is those that show
        return {"fields": (errors.mean(dim=(2, 3)) * care[:, None] * errors.new_tensor(_FIELD_WEIGHTS)).mean()}

    def validate(self, model: RoadUNet) -> Validation:
        return self._validate(partial(sample_fields, model))


class ControlNetRecipe(_RoadRecipe):
    def __init__(
        self, info: ControlNetInfo, examples: Examples, batch: int, validation: Sequence[Scene], device: torch.device
    ) -> None:
        super().__init__(info, examples, batch, validation)
        self.size, self.base = info.size, load_base(info, device)

    def build(self) -> nn.Module:
        controlnet = self.base.new_controlnet(copy_weights=True).train()
        for part in (controlnet, self.base.unet):
            part.enable_gradient_checkpointing()
        return controlnet

    def losses(self, model: nn.Module, rng: np.random.Generator, device: torch.device) -> dict[str, Tensor]:
        batch, scheduler, generator = (
            _stacked(list(self.examples.draw(self.batch, rng)), device),
            self.base.scheduler,
            _generator(rng),
        )
        timesteps = _spread_timesteps(self.batch, len(scheduler), rng).to(device)
        with torch.autocast(device.type, torch.bfloat16, prefers_bfloat16(device)):
            clean = self.base.encode(batch["map"], generator).float()
            noise = torch.randn(clean.shape, generator=generator).to(device)
            estimate = self.base.predict(
                model, scheduler.add_noise(clean, noise, timesteps), timesteps, batch["trajectories"]
            )
        velocity = scheduler.config.prediction_type == "v_prediction"
        return {
            "noise": (estimate - (scheduler.get_velocity(clean, noise, timesteps) if velocity else noise))
            .square()
            .mean()
        }

    def validate(self, model: nn.Module) -> Validation:
        return self._validate(partial(sample_picture_fields, model, self.base, self.size))


def _generator(rng: np.random.Generator) -> torch.Generator:
    return torch.Generator().manual_seed(int(rng.integers(2**62)))


def _spread_timesteps(count: int, levels: int, rng: np.random.Generator) -> Tensor:
    """One from each equal part of the range, which steadies the gradient."""
    return torch.from_numpy((np.arange(count) + rng.random(count)) * levels / count).long()


def _stacked(examples: Sequence[Example], device: torch.device) -> dict[str, Tensor]:
    return {
        name: torch.from_numpy(np.stack([example[name] for example in examples])).to(device) for name in examples[0]
    }


def turned(example: Example, quarters: int) -> Example:
    result = {name: np.rot90(array, quarters, axes=(-1, -2)) for name, array in example.items()}
    given = result["given"].copy()
    for _ in range(quarters):
        given[[GUIDE_X, GUIDE_Y]] = np.stack([-given[GUIDE_Y], given[GUIDE_X]])
    return result | {"given": given}
