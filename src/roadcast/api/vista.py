"""Vista's published checkpoint."""

from pathlib import Path

from roadcast.api.arguments import File, require_extra


def convert_vista(file: File, /, *, out: File, config: File | None = None, overwrite: bool = False) -> Path:
    """Turn Vista's checkpoint into a model folder for `generate --model`.

    Args:
        file: vista.safetensors, a folder that holds it, or its name on the Hugging Face hub: OpenDriveLab/Vista.
        out: The model's folder. It appears only when it is complete.
        config: The authors' YAML, or a JSON file of sizes. Needed only for a model of another size.
        overwrite: Replace an earlier model in the same folder.
    """
    require_extra("transformers", "video")
    from roadcast.checkpoints.vista import convert

    convert(file, Path(config) if config else None, Path(out), overwrite)
    return Path(out)
