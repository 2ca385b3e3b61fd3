"""The video models that `generate` can run. Each kind's module, and torch, is imported only when it is asked for."""

import importlib
from pathlib import Path

from roadcast.errors import InputError, require_extra
from roadcast.formats.files import PathLike, read_json
from roadcast.pipeline.video_models.base import Draft, Options, VideoModel

DRAFT = "draft"
# For each `kind` of a folder's config.json, the module whose `Model` runs it.
_MODULES = {
    "draft-corrector": "corrector",
    "vista": "vista",
    "geniedrive-video": "geniedrive",
    "genscene": "genscene",
    "drivedreamer2": "drivedreamer2",
}


def open_model(name: PathLike, options: Options) -> VideoModel:
    """Reads the model's config and refuses options that it cannot use. No weights are loaded yet."""
    if name == DRAFT:
        return Draft(DRAFT, Path(), options)
    from roadcast.checkpoints.folder import CONFIG, find_folder
    from roadcast.checkpoints.painter_folder import SHIPPED

    folder = find_folder(name, SHIPPED, DRAFT)
    kind = str(read_json(folder / CONFIG, dict, 1).get("kind", "draft-corrector"))
    if kind not in _MODULES:
        raise InputError(f"{folder}: holds a model of the kind {kind!r}, but this needs {' or '.join(_MODULES)}")
    if kind != "draft-corrector":
        require_extra("transformers", "video")
    return importlib.import_module(f"{__name__}.{_MODULES[kind]}").Model(str(name), folder, options)
