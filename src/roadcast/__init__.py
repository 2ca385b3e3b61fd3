"""roadcast: a driving world model. A photo or a recorded drive in, labelled multi-camera video out."""

import importlib
from typing import TYPE_CHECKING, Any

from roadcast.api.authoring import make_scene
from roadcast.api.generating import generate
from roadcast.api.importing import import_argoverse2, import_nuscenes
from roadcast.api.measuring import bench, evaluate_prediction
from roadcast.api.training import train_video
from roadcast.errors import InputError

if TYPE_CHECKING:
    from roadcast.formats.nuscenes.reader import read_nuscenes
    from roadcast.formats.occ3d import read_occupancy
    from roadcast.formats.run import Run
    from roadcast.formats.scene_file import load_rig, load_scene, save_scene
    from roadcast.geometry.camera import Camera
    from roadcast.render.renderer import Renderer
    from roadcast.render.voxels import cast_occupancy
    from roadcast.scene.scene import Scene
    from roadcast.scene.tracks import Track
    from roadcast.traffic.street import street_scene

_LAZY = {
    "Camera": "geometry.camera",
    "Renderer": "render.renderer",
    "Run": "formats.run",
    "Scene": "scene.scene",
    "Track": "scene.tracks",
    "cast_occupancy": "render.voxels",
    "load_rig": "formats.scene_file",
    "load_scene": "formats.scene_file",
    "read_nuscenes": "formats.nuscenes.reader",
    "read_occupancy": "formats.occ3d",
    "save_scene": "formats.scene_file",
    "street_scene": "traffic.street",
}
__all__ = [
    "Camera", "InputError", "Renderer", "Run", "Scene", "Track", "bench", "cast_occupancy", "evaluate_prediction",
    "generate", "import_argoverse2", "import_nuscenes", "load_rig", "load_scene", "make_scene", "read_nuscenes", "read_occupancy",
    "save_scene", "street_scene", "train_video",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'roadcast' has no attribute {name!r}")
    return getattr(importlib.import_module(f"roadcast.{_LAZY[name]}"), name)
