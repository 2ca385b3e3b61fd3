"""A forecaster from its name or its model folder."""

from typing import Any, Literal, NamedTuple

from roadcast.errors import InputError
from roadcast.formats.files import PathLike
from roadcast.occupancy.baselines import BASELINES
from roadcast.occupancy.sequence import Forecaster

Precision = Literal["auto", "float32", "bfloat16"]


class Loaded(NamedTuple):
    forecaster: Forecaster
    description: dict[str, Any]
    reads_commands: bool
    """Even when the future poses are given."""


def load_forecaster(model: PathLike, device: str = "auto", precision: Precision = "auto") -> Loaded:
    """Imports torch only for a trained model. The paper's model stays in float32 unless told otherwise."""
    if precision not in ("auto", "float32", "bfloat16"):
        raise InputError(f"unknown precision {precision!r}: give auto, float32 or bfloat16")
    if model in BASELINES:
        return Loaded(BASELINES[str(model)], {"name": model, "licence": None}, False)
    from roadcast.checkpoints.folder import find_folder, load_network, read_info
    from roadcast.checkpoints.geniedrive_occupancy import GenieDriveInfo, load_geniedrive
    from roadcast.checkpoints.warped_occupancy import SHIPPED, WarpedInfo
    from roadcast.models.occupancy.warped import WarpedForecaster
    from roadcast.sampling.geniedrive_occupancy import GenieDriveForecaster
    from roadcast.sampling.hardware import pick_device, prefers_bfloat16
    from roadcast.sampling.warped_occupancy import WarpedRollout

    folder, where = find_folder(model, SHIPPED, *BASELINES), pick_device(device)
    info = read_info(folder, WarpedInfo, GenieDriveInfo)
    ours = isinstance(info, WarpedInfo)
    halved = precision == "bfloat16" or (precision == "auto" and ours and prefers_bfloat16(where))
    chosen: Literal["float32", "bfloat16"] = "bfloat16" if halved else "float32"
    forecaster: Forecaster = (
        WarpedRollout(load_network(folder, lambda: WarpedForecaster(info.network)).to(where), halved)
        if ours
        else GenieDriveForecaster(load_geniedrive(folder)[0], where, chosen)
    )
    description = {"name": str(model), "licence": info.licence, "device": str(where), "precision": chosen}
    return Loaded(forecaster, description, not ours)
