"""GenScene's recipe, from Stable Video Diffusion or from Vista."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from roadcast.checkpoints.svd_folder import IMAGE_ENCODER, UNET
from roadcast.checkpoints.tuned_svd import GenSceneInfo
from roadcast.checkpoints.vista import VistaInfo
from roadcast.errors import InputError
from roadcast.models import vista
from roadcast.models.genscene import GenSceneConfig
from roadcast.models.svd import embed_images, to_images
from roadcast.models.svd_unet import Video
from roadcast.sampling.diffusion import Conditioning
from roadcast.sampling.tuned_svd import draft_channels, genscene_conditioning
from roadcast.training.full_size.cache import Batch, Encoder
from roadcast.training.full_size.settings import Shape
from roadcast.training.full_size.svd import SvdRecipe
from roadcast.training.full_size.takes import Take
from roadcast.training.full_size.vista_losses import dynamics_loss, structure_loss


class GenSceneRecipe(SvdRecipe):
    optimiser: ClassVar = {
        "warm_up": 1000, "cosine": False, "weight_decay": 0.01, "betas": (0.9, 0.999), "max_gradient_norm": 0.3
    }  # fmt: skip
    added = r"given_embedding|unet\.conv_in|.*\.attn2\.to_v"
    offset_noise = 0.02

    def __init__(self, shape: Shape, licence: str | None, base: str, gam: bool, wem_window: int, draft: bool) -> None:
        if len(shape.cameras) > 1:
            raise InputError("GenScene draws one camera; name one in --cameras, or train drivedreamer2")
        super().__init__(shape, licence, base)
        if not self.base.image_encoder:
            raise InputError(f"{base}: has no image encoder; start from SVD, Vista or a GenScene model")
        channels = self.base.vae.latent_channels
        unet = GenSceneConfig(
            **dict(self.base.unet),
            in_channels=2 * channels + 1 if draft else channels,
            reference_channels=channels,
            out_channels=channels,
            gam=gam,
            wem_window=wem_window or None,
        )
        self.describe(GenSceneInfo, unet=unet, image_encoder=self.base.image_encoder)
        self.options = {"name": "genscene", "base": self.base.name, "network": unet.model_dump(mode="json")}
        self.encoding = ["genscene", self.base.stamp(), draft]

    def from_base(self) -> nn.Module:
        network: Any = super().from_base()
        if isinstance(self.base.info, VistaInfo):
            _inherit_from_vista(network, self.base.tensors(UNET), self.base.unet.image_context)
        return network

    def encoder(self, device: torch.device) -> Encoder:
        to_latents, clip = self.latent_encoder(device), self.base.load(IMAGE_ENCODER).to(device)

        def encode(take: Take) -> dict[str, Any]:
            images = to_images(take.pictures[:, 0])
            encoded = {"latents": to_latents(images), "embedding": embed_images(clip, images[:1])[0], "path": take.path}
            if self.info.reads_draft:
                views = [frame.views[0] for _, frame in take.rendered(reprojected=True)]
                encoded["draft"] = draft_channels(views, to_latents)
            return encoded

        return encode

    def conditioned(self, batch: Batch, generator: torch.Generator) -> tuple[Video, Conditioning]:
        return batch["latents"], genscene_conditioning(self.info, batch)

    def losses(self, model: nn.Module, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        miss = self.miss(model, batch, generator)
        return {"dynamics": dynamics_loss(miss), "structure": structure_loss(miss)}


@torch.no_grad()
def _inherit_from_vista(network: nn.Module, stored: dict[str, Tensor], image_width: int) -> None:
    """Its embedding of given frames, and its columns for the trajectory's four points after the first."""
    start = image_width + vista.SINUSOID * vista.ACTIONS["command"]
    width = vista.SINUSOID * vista.ACTIONS["trajectory"]
    for name, weight in network.named_parameters():
        if name.startswith("given_embedding."):
            weight.copy_(stored[name])
        elif name.endswith("attn2.to_v.weight"):
            weight[:, -width:] = stored[name][:, start : start + width]
