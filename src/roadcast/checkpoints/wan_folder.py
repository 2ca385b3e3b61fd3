"""The folder of GenieDrive's video model, converted or trained. It needs nothing from elsewhere."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat

from roadcast.checkpoints import wan_published
from roadcast.checkpoints.folder import CONFIG
from roadcast.checkpoints.parts import load_part, part_file, save_parts
from roadcast.checkpoints.published import find_file
from roadcast.formats.files import PathLike, staged_folder
from roadcast.formats.nuscenes.occ3d import LICENCE
from roadcast.geometry.camera import Record
from roadcast.geometry.rig import MAX_CAMERAS
from roadcast.models.noise import Guidance, Sampling
from roadcast.models.wan import PATCH, MultiViewWan, WanConfig
from roadcast.models.wan_codec import FRAME_STRIDE, PIXEL_STRIDE, CodecConfig

TRANSFORMER, CODEC = "transformer", "codec"
"""Its parts, for `parts.py`."""
SAMPLING = Sampling(noise="flow", shift=5, guidance=Guidance(scale=6))
"""The authors', without their TeaCache."""


def _whole_latents(frames: int) -> int:
    if frames % FRAME_STRIDE != 1:
        raise ValueError(f"must be 4n + 1, such as 9, 37 or 81, not {frames}")
    return frames


Side = Annotated[int, Field(ge=32, le=4096, multiple_of=PIXEL_STRIDE * PATCH)]
Frames = Annotated[int, Field(ge=5, le=1001), AfterValidator(_whole_latents)]


class Footage(Record):
    """What the model learned from. The defaults are the published model's."""

    views: Annotated[int, Field(ge=1, le=MAX_CAMERAS)] = 6
    size: tuple[Side, Side] = (512, 256)
    """Of a view, in the network."""
    aspect: Annotated[float, Field(ge=0.25, le=4)] = 16 / 9
    """Of the pictures that were squeezed to that size."""
    frames: Frames = 81
    """Of one round."""
    fps: Annotated[float, Field(ge=0.1, le=240)] = 12.0
    map_rate: PositiveFloat = 2.0
    """Semantic maps a second. Each is held until the next."""

    @property
    def picture_size(self) -> tuple[int, int]:
        """With square pixels."""
        return self.size[0], 2 * round(self.size[0] / self.aspect / 2)


class WanInfo(Record):
    format: Literal[1] = 1
    kind: Literal["geniedrive-video"] = "geniedrive-video"
    licence: str | None = None
    network: WanConfig
    codec: CodecConfig
    footage: Footage = Footage()
    sampling: Sampling = SAMPLING


def load_transformer(folder: Path, info: WanInfo) -> MultiViewWan:
    return load_part(folder, TRANSFORMER, lambda: MultiViewWan(info.network))


def convert(source: PathLike, config: PathLike | None, base: PathLike, out: Path, overwrite: bool) -> None:
    with staged_folder(out, overwrite, (CONFIG, part_file(TRANSFORMER), part_file(CODEC))) as folder:
        network = wan_published.read_config(Path(config)) if config else None
        file = find_file(source, wan_published.TRANSFORMER)
        beside = file.with_name(CONFIG)
        network = network or (wan_published.read_config(beside) if beside.is_file() else WanConfig())
        transformer = wan_published.read_transformer(file, network)
        codec, frozen = wan_published.read_codec(base, network)
        info = WanInfo(licence=LICENCE, network=network, codec=codec)
        save_parts(folder, info, {TRANSFORMER: transformer, CODEC: frozen})
