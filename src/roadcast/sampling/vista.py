"""Vista's rollout: rounds of 25 frames, each of which is given the last three of the one before."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from roadcast.checkpoints.svd_folder import IMAGE_ENCODER, UNET, VAE
from roadcast.checkpoints.vista import VistaInfo
from roadcast.checkpoints.vista_names import REFERENCE_ENCODER
from roadcast.models.noise import Sampling
from roadcast.models.svd import Images, Latents, embed_images, encode_images
from roadcast.models.vista import ACTION_WIDTH, FRAMES, GIVEN, Action, Vista, encode_action
from roadcast.sampling.diffusion import Conditioning, draw_noise, sample
from roadcast.sampling.memory import Part, Placement
from roadcast.sampling.svd import decode, decoder_part, image_encoder_part, joined


def vista_parts(info: VistaInfo, size: tuple[int, int]) -> dict[str, Part]:
    """For `plan_memory`."""
    builders, (width, height) = info.builders(), size
    latent = (info.vae.latent_channels, height // info.vae.reduction, width // info.vae.reduction)

    def denoise(unet: Vista, _: int) -> object:
        context = torch.empty(1, info.unet.cross_attention_dim + ACTION_WIDTH)
        is_given = torch.empty(1, FRAMES, dtype=torch.bool)
        return unet(torch.empty(1, FRAMES, *latent), torch.empty(1), torch.empty(1, *latent), context, is_given)

    return {
        UNET: Part(builders[UNET], denoise, half=torch.float16),
        VAE: decoder_part(info.vae, size, FRAMES),
        REFERENCE_ENCODER: Part(
            builders[REFERENCE_ENCODER], lambda vae, _: encode_images(vae, torch.empty(1, 3, height, width))
        ),
        IMAGE_ENCODER: image_encoder_part(info.image_encoder),
    }


def conditioning_of(
    reference: Float[Tensor, "clips 4 rows columns"],
    context: Float[Tensor, "clips context"],
    given: Float[Tensor, "clips given 4 rows columns"],
) -> Conditioning:
    """Guidance's other branch has no reference, image or action, but it does see the given frames."""
    clips, count = given.shape[:2]
    is_given = (torch.arange(FRAMES, device=given.device) < count).expand(clips, -1)
    return Conditioning(
        inputs={"reference": reference, "context": context, "is_given": is_given},
        unguided={"reference": torch.zeros_like(reference), "context": torch.zeros_like(context)},
        given=torch.cat([given, given.new_zeros(clips, FRAMES - count, *given.shape[2:])], dim=1),
        held=is_given[..., None, None, None],
    )


def between_joins(settings: Sampling) -> Sampling:
    """Over several rounds, the authors' guidance rises from 1 and falls back in each."""
    if settings.distilled:
        return settings
    return settings.model_copy(update={"guidance": settings.guidance.model_copy(update={"shape": "triangle"})})


class Rollout:
    """Holds the networks, and nothing of any one video."""

    def __init__(self, folder: Path, info: VistaInfo, placement: Placement) -> None:
        self.placement, self.scale = placement, info.vae.scaling_factor
        self.parts: dict[str, Any] = {
            name: placement.load(folder, name, build) for name, build in info.builders().items()
        }

    def frames(
        self, image: Images, actions: Iterable[Action], settings: Sampling, seed: int
    ) -> Iterator[Float[Tensor, "3 height width"]]:
        """25 frames for the first action and 22 more for each other, beginning with the one `image`."""
        generator = torch.Generator().manual_seed(seed)
        with self.placement.using(vae := self.parts[VAE]):
            given = self.scale * encode_images(vae, image, generator)
        noises = (draw_noise((FRAMES, *given.shape[1:]), generator, given.device) for _ in itertools.count())
        return joined(self.rounds(image, given, zip(actions, noises, strict=False), settings), GIVEN)

    def rounds(
        self, image: Images, given: Latents, inputs: Iterable[tuple[Action, Latents]], settings: Sampling
    ) -> Iterator[Images]:
        """Each round's images, from its action and its noise.

        The authors decode a round's end for the next one's image, and then the whole video again. Their chunks fall
        on the same frames in every round, so decoding each round once gives the same result.
        """
        using = self.placement.using
        with using(encoder := self.parts[REFERENCE_ENCODER]):
            reference = encode_images(encoder, image)
        for action, noise in inputs:
            with using(clip := self.parts[IMAGE_ENCODER]):
                context = torch.cat([embed_images(clip, image), encode_action(action)[None].to(noise.device)], dim=1)
            with using(unet := self.parts[UNET]):
                conditioning = conditioning_of(reference, context, given[None])
                latents = sample(unet, noise[None], conditioning, settings, self.placement.batches(UNET))[0]
            with using(vae := self.parts[VAE]):
                images = decode(vae, latents, self.placement.parts[VAE].chunk)
            given, reference, image = latents[-GIVEN:], latents[-GIVEN, None] / self.scale, images[-GIVEN, None].clone()
            yield images
            del images
