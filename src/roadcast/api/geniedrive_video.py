"""GenieDrive's video model."""

from pathlib import Path
from typing import Literal

from roadcast.api.arguments import File, require_extra
from roadcast.api.full_size import Shared, full_size_command

WAN = "alibaba-pai/Wan2.1-Fun-V1.1-1.3B-Control"


def convert_geniedrive_video(
    file: File, /, *, out: File, config: File | None = None, base: File = WAN, overwrite: bool = False
) -> Path:
    """Turn GenieDrive's published video transformer into a model folder for `generate`.

    Args:
        file: Its diffusion_pytorch_model.safetensors, a folder that holds it, or the hub name ANIYA673/GenieDrive.
        out: The model folder. It needs nothing else afterwards.
        config: The authors' config.json. By default the one beside the file, or else the published model's.
        base: The hub name or folder of the Wan model whose VAE, CLIP and umT5 it uses. About 17 GB to download.
        overwrite: Replace an earlier model in the same folder.
    """
    require_extra("transformers", "video")
    from roadcast.checkpoints.wan_folder import convert

    convert(file, config, base, Path(out), overwrite)
    return Path(out)


@full_size_command(size="512x288", frames=37, fps=12.0, steps=8750, batch=8, learning_rate=2e-5)
def train_geniedrive_video(
    shared: Shared,
    *,
    base: File = WAN,
    multi_view: Literal["normalised", "plain", "none"] = "normalised",
    map_rate: float = 2.0,
) -> Path | str:
    """Fine-tune Wan2.1-Fun into GenieDrive's video model, which paints semantic maps.

    Args:
        base: The hub name or folder of a Wan2.1-Fun V1.1 Control model, or a converted or trained model folder.
        multi_view: The attention across views: the paper's, or its ablations without normalisation and without it.
        map_rate: Semantic maps a second. The paper holds each for six frames; at the frame rate, each has its own.
    """
    require_extra("transformers", "train")
    from roadcast.training.full_size.geniedrive import GenieDriveRecipe

    return shared.train(GenieDriveRecipe, base=str(base), multi_view=multi_view, map_rate=map_rate)
