"""A many-step model folder of any full-size kind, with the means to condition it on recorded clips."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from roadcast.checkpoints.folder import find_folder, read_info
from roadcast.checkpoints.svd_folder import IMAGE_ENCODER, UNET
from roadcast.checkpoints.tuned_svd import DriveDreamer2Info, GenSceneInfo
from roadcast.checkpoints.vista import VistaInfo
from roadcast.checkpoints.vista_names import REFERENCE_ENCODER
from roadcast.checkpoints.wan_folder import TRANSFORMER, WanInfo
from roadcast.errors import InputError
from roadcast.formats.files import PathLike
from roadcast.models import vista
from roadcast.models.noise import Sampling
from roadcast.models.svd import embed_images, encode_images, to_images
from roadcast.pipeline.video_models.vista import COMMANDS, WAYPOINTS
from roadcast.sampling import wan
from roadcast.sampling.diffusion import Conditioning
from roadcast.sampling.vista import between_joins, conditioning_of
from roadcast.training.full_size.cache import Batch, Encoder
from roadcast.training.full_size.drivedreamer2 import DriveDreamer2Recipe
from roadcast.training.full_size.geniedrive import GenieDriveRecipe
from roadcast.training.full_size.genscene import GenSceneRecipe
from roadcast.training.full_size.settings import Shape
from roadcast.training.full_size.svd import SvdRecipe
from roadcast.training.full_size.takes import Take

Info = VistaInfo | GenSceneInfo | DriveDreamer2Info | WanInfo
_TURN = 2.0  # metres within a round that make a command of Vista's


class _VistaRecipe(SvdRecipe):
    """Vista as it is, with each kind of action that a path implies."""

    def __init__(self, shape: Shape, base: str) -> None:
        super().__init__(shape, None, base)
        self.info, self.continued, self.encoding = self.base.info, True, self.base.stamp()
        multiple = self.base.vae.reduction * 2 ** (len(self.base.unet.widths) - 1)
        if shape.frames != vista.FRAMES or len(shape.cameras) > 1 or any(side % multiple for side in shape.size):
            raise InputError(
                f"Vista takes {vista.FRAMES} frames of one camera, with sides that are multiples of {multiple}"
            )
        self.base.builders[REFERENCE_ENCODER] = self.info.builders()[REFERENCE_ENCODER]

    def skeleton(self) -> nn.Module:
        return vista.Vista(self.info.unet)

    def encoder(self, device: torch.device) -> Encoder:
        to_latents = self.latent_encoder(device)
        second, clip = (self.base.load(part).to(device) for part in (REFERENCE_ENCODER, IMAGE_ENCODER))

        def encode(take: Take) -> dict[str, Tensor]:
            images = to_images(take.pictures[:, 0])
            return {
                "latents": to_latents(images),
                "reference": encode_images(second, images[:1])[0],
                "embedding": embed_images(clip, images[:1])[0],
                "actions": torch.stack([vista.encode_action(each) for each in _actions(take.path, self.shape.fps)]),
            }

        return encode

    def conditioned(self, batch: Batch, generator: torch.Generator) -> tuple[Tensor, Conditioning]:
        action, later = (int(torch.randint(count, (), generator=generator)) for count in (batch["actions"].shape[1], 2))
        context = torch.cat([batch["embedding"], batch["actions"][:, action]], dim=1)
        given = batch["latents"][:, : vista.GIVEN if later else 1]
        return batch["latents"], conditioning_of(batch["reference"], context, given)

    def losses(self, model: nn.Module, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        return {"denoising": self.miss(model, batch, generator).square().mean()}


def _actions(path: Float[np.ndarray, "frames 2"], fps: float) -> list[vista.Action]:
    """The trajectory counts twice, being the most used."""
    forward, left = path[WAYPOINTS].T
    trajectory = {"trajectory": np.column_stack([-left, forward]).ravel().tolist()}
    ahead = "straight" if forward[-1] > _TURN else "stop"
    command = ahead if abs(left[-1]) < _TURN else "left" if left[-1] > 0 else "right"
    speeds = 3.6 * fps * np.linalg.norm(path[WAYPOINTS] - path[WAYPOINTS - 1], axis=1)
    return [trajectory, trajectory, {"command": [COMMANDS[command]]}, {"speed": speeds.tolist(), "angle": [0] * 4}, {}]


class Teacher:
    """Making one reads only its config."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = find_folder(folder, {}, "a converted model").absolute()
        self.info: Info = read_info(self.folder, VistaInfo, GenSceneInfo, DriveDreamer2Info, WanInfo)
        self.part = TRANSFORMER if isinstance(self.info, WanInfo) else UNET
        if self.info.sampling.distilled:
            raise InputError(f"{folder}: is distilled already; give the model that it was distilled from")

    def footage(self, surround: tuple[str, ...]) -> dict[str, Any]:
        """The clips that it is used to, as fields of `Shape`."""
        info, front = self.info, ("CAM_FRONT",)
        if isinstance(info, VistaInfo):
            size = (128 * info.vae.reduction, 72 * info.vae.reduction)
            return {"size": size, "frames": vista.FRAMES, "fps": 12.0, "cameras": front}
        if isinstance(info, WanInfo):
            cameras = surround if info.footage.views > 1 else front
            return {"size": info.footage.picture_size, "cameras": cameras} | info.footage.model_dump(
                include={"frames", "fps"}
            )
        return info.model_dump(include={"size", "frames", "fps", "cameras"})

    def recipe(self, shape: Shape) -> SvdRecipe | GenieDriveRecipe:
        """The one that would train it further, unchanged."""
        info, base = self.info, str(self.folder)
        if isinstance(info, VistaInfo):
            return _VistaRecipe(shape, base)
        if isinstance(info, GenSceneInfo):
            return GenSceneRecipe(shape, None, base, info.unet.gam, info.unet.wem_window or 0, info.reads_draft)
        if isinstance(info, DriveDreamer2Info):
            return DriveDreamer2Recipe(shape, None, base, base, info.unet.ring)
        return GenieDriveRecipe(shape, None, base, info.network.multi_view, info.footage.map_rate)

    def sampling(self, conditioning: Conditioning) -> Sampling:
        """As `generate` has it: the later rounds of Vista are guided by a triangle."""
        settings, held = self.info.sampling, conditioning.held
        later = isinstance(self.info, VistaInfo) and held is not None and held.sum() > 1
        return between_joins(settings) if later else settings


def conditioner(
    recipe: SvdRecipe | GenieDriveRecipe, device: torch.device
) -> Callable[[Take, torch.Generator], tuple[Tensor, Conditioning]]:
    """Loads the encoders. The call gives a take's clean latents and its conditioning, as a batch of one."""
    encode = recipe.encoder(device)

    def condition(take: Take, generator: torch.Generator) -> tuple[Tensor, Conditioning]:
        batch = {name: torch.as_tensor(x)[None].to(device) for name, x in encode(take).items()}
        if isinstance(recipe, GenieDriveRecipe):
            return batch["latents"], wan.conditioning(batch, recipe.codec[1]["prompts"])
        return recipe.conditioned(batch, generator)

    return condition
