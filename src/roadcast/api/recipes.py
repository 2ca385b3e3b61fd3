"""Fine-tuning Stable Video Diffusion as in the papers."""

from pathlib import Path

from roadcast.api.arguments import File
from roadcast.api.full_size import Shared, full_size_command


@full_size_command(
    size="576x320", frames=25, fps=10.0, cameras=("CAM_FRONT",), steps=100_000, batch=8, learning_rate=5e-5, ema=0.9999
)
def train_genscene(
    shared: Shared,
    *,
    base: File = "stabilityai/stable-video-diffusion-img2vid-xt",
    gam: bool = True,
    wem_window: int = 5,
    draft: bool = False,
) -> Path | str:
    """Fine-tune SVD or Vista into GenScene, which drives on from a photo along a trajectory.

    Args:
        base: SVD's hub name or diffusers folder, a converted Vista, or a GenScene model to train further.
        gam: Use the Global Attention Module in place of temporal attention.
        wem_window: The window of the Window-enhanced Module; 0 keeps plain self-attention.
        draft: Also condition on the first frame reprojected along the trajectory, which the paper does not.
    """
    from roadcast.training.full_size.genscene import GenSceneRecipe

    return shared.train(GenSceneRecipe, base=str(base), gam=gam, wem_window=wem_window, draft=draft)


@full_size_command(size="448x256", frames=8, fps=4.0, steps=200_000, batch=1, learning_rate=5e-5)
def train_drivedreamer2(
    shared: Shared,
    *,
    base: File = "stabilityai/stable-video-diffusion-img2vid-xt-1-1",
    text_encoder: File = "cerspense/zeroscope_v2_576w",
    ring: bool = False,
) -> Path | str:
    """Fine-tune SVD into DriveDreamer-2, which draws all views from the map, the boxes and a prompt.

    Args:
        base: SVD's hub name or diffusers folder, a converted Vista, or a DriveDreamer-2 model to train further.
        text_encoder: The hub name or folder of a diffusers pipeline whose text encoder is CLIP's.
        ring: Let the last view border the first, which the paper does not. The cameras must see all round.
    """
    from roadcast.training.full_size.drivedreamer2 import DriveDreamer2Recipe

    return shared.train(DriveDreamer2Recipe, base=str(base), text_encoder=str(text_encoder), ring=ring)
