"""GenieDrive's video model."""

from pathlib import Path

from roadcast.api.arguments import File, require_extra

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
