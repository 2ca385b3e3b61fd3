"""Converting GenieDrive's published occupancy model."""

from pathlib import Path

from roadcast.api.arguments import File


def convert_geniedrive_occupancy(file: File, /, *, out: File, overwrite: bool = False) -> Path:
    """Turn the authors' occupancy checkpoint into a model folder for `roadcast forecast`.

    Args:
        file: Their genie_occ.pth, the same tensors as safetensors, or the hub name ANIYA673/GenieDrive.
        out: The model folder to write.
        overwrite: Replace the model that is in `out`.
    """
    from roadcast.checkpoints.folder import CONFIG, WEIGHTS
    from roadcast.checkpoints.geniedrive_occupancy import PUBLISHED_FILE, convert
    from roadcast.checkpoints.published import find_file
    from roadcast.formats.files import staged_folder

    with staged_folder(Path(out), overwrite, (CONFIG, WEIGHTS)) as staging:
        convert(find_file(file, PUBLISHED_FILE), staging)
    return Path(out)
