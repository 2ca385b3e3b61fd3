"""Road diffusion: tracks in, a road map that fits them out."""

from collections.abc import Callable, Sequence
from functools import partial

from roadcast.formats.files import PathLike
from roadcast.scene.roadmap import RoadMap, Side
from roadcast.scene.tracks import Track
from roadcast.traffic.bev.fields import Fields
from roadcast.traffic.bev.sketch import Sketch

Painter = Callable[[Sketch], Fields]
"""A loaded model."""


def load_painter(model: PathLike = "roads", device: str = "auto") -> tuple[Painter, str | None]:
    """Either kind of road model, and its licence."""
    from roadcast.checkpoints.folder import find_folder, load_network, read_info
    from roadcast.checkpoints.road_folder import SHIPPED, ControlNetInfo, RoadUNetInfo, load_base
    from roadcast.models.road_unet import RoadUNet
    from roadcast.sampling.hardware import pick_device
    from roadcast.sampling.roads import sample_fields, sample_picture_fields

    folder, place = find_folder(model, SHIPPED), pick_device(device)
    info = read_info(folder, RoadUNetInfo, ControlNetInfo)
    if isinstance(info, RoadUNetInfo):
        return partial(sample_fields, load_network(folder, lambda: RoadUNet(info.network)).to(place)), info.licence
    base = load_base(info, place)
    controlnet = load_network(folder, base.new_controlnet).to(place)
    return partial(sample_picture_fields, controlnet, base, info.size), info.licence


def generate_road(
    tracks: Sequence[Track], seed: int, keep: Side = "right", model: PathLike = "roads", device: str = "auto"
) -> tuple[RoadMap, str | None]:
    """One sample of a map around the tracks, unchecked, and the model's licence."""
    sketch = Sketch(tracks, keep, seed)
    painter, licence = load_painter(model, device)
    return sketch.vectorise(painter(sketch)), licence
