"""roadcast: a driving world model. A sentence, a photo or a recorded drive in, labelled multi-camera video out."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from roadcast.api.authoring import make_scene
from roadcast.api.batching import batch
from roadcast.api.distilling import train_distill
from roadcast.api.driving import drive
from roadcast.api.editing import edit, list_objects
from roadcast.api.exporting import export_coco, export_nuscenes
from roadcast.api.forecasting import evaluate_occupancy, forecast, train_occupancy
from roadcast.api.generating import generate
from roadcast.api.geniedrive_occupancy import convert_geniedrive_occupancy
from roadcast.api.geniedrive_video import convert_geniedrive_video, train_geniedrive_video
from roadcast.api.grids import import_lidar, import_occupancy
from roadcast.api.importing import import_argoverse2, import_nuscenes
from roadcast.api.language import train_language
from roadcast.api.language_scores import evaluate_language
from roadcast.api.measuring import bench, evaluate_prediction
from roadcast.api.recipes import train_drivedreamer2, train_genscene
from roadcast.api.replaying import export_openscenario
from roadcast.api.roads import evaluate_roads, train_roads
from roadcast.api.training import train_painter, train_restorer, train_video
from roadcast.api.video_scores import evaluate_video
from roadcast.api.viewing import draw_plan, overlay
from roadcast.api.vista import convert_vista
from roadcast.errors import InputError

if TYPE_CHECKING:
    from roadcast.formats.argoverse2 import read_argoverse2
    from roadcast.formats.grid_folder import read_sequence, write_sequence
    from roadcast.formats.nuscenes.reader import read_nuscenes
    from roadcast.formats.occ3d import read_occupancy, write_occupancy
    from roadcast.formats.opendrive import read_opendrive
    from roadcast.formats.poses_file import read_poses
    from roadcast.formats.run import Run
    from roadcast.formats.scene_file import load_rig, load_scene, save_scene
    from roadcast.formats.script_file import load_script, save_script
    from roadcast.geometry.camera import Camera
    from roadcast.occupancy.sequence import Drive, GridSequence
    from roadcast.pipeline.batch.run import Batch
    from roadcast.pipeline.forecasters import load_forecaster
    from roadcast.render.renderer import Renderer
    from roadcast.render.voxels import cast_occupancy
    from roadcast.scene.scene import Scene
    from roadcast.scene.tracks import Track
    from roadcast.traffic.checks import check_scene
    from roadcast.traffic.samples import street_scene
    from roadcast.traffic.script import Script

_LAZY = {
    "Batch": "pipeline.batch.run",
    "Camera": "geometry.camera",
    "Drive": "occupancy.sequence",
    "GridSequence": "occupancy.sequence",
    "Renderer": "render.renderer",
    "Run": "formats.run",
    "Scene": "scene.scene",
    "Script": "traffic.script",
    "Track": "scene.tracks",
    "cast_occupancy": "render.voxels",
    "check_scene": "traffic.checks",
    "load_forecaster": "pipeline.forecasters",
    "load_rig": "formats.scene_file",
    "load_scene": "formats.scene_file",
    "load_script": "formats.script_file",
    "read_argoverse2": "formats.argoverse2",
    "read_nuscenes": "formats.nuscenes.reader",
    "read_occupancy": "formats.occ3d",
    "read_opendrive": "formats.opendrive",
    "read_poses": "formats.poses_file",
    "read_sequence": "formats.grid_folder",
    "save_scene": "formats.scene_file",
    "save_script": "formats.script_file",
    "street_scene": "traffic.samples",
    "write_occupancy": "formats.occ3d",
    "write_sequence": "formats.grid_folder",
}
__all__ = [
    "Batch", "Camera", "Drive", "GridSequence", "InputError", "Renderer", "Run", "Scene", "Script", "Track", "batch",
    "bench", "cast_occupancy", "check_scene", "convert_geniedrive_occupancy", "convert_geniedrive_video",
    "convert_vista", "draw_plan", "drive", "edit", "evaluate_language", "evaluate_occupancy", "evaluate_prediction",
    "evaluate_roads", "evaluate_video", "export_coco", "export_nuscenes", "export_openscenario", "forecast", "generate",
    "import_argoverse2", "import_lidar", "import_nuscenes", "import_occupancy", "list_objects", "load_forecaster",
    "load_rig", "load_scene", "load_script", "make_scene", "overlay", "read_argoverse2", "read_nuscenes",
    "read_occupancy", "read_opendrive", "read_poses", "read_sequence", "save_scene", "save_script", "street_scene",
    "train_distill", "train_drivedreamer2", "train_geniedrive_video", "train_genscene", "train_language",
    "train_occupancy", "train_painter", "train_restorer", "train_roads", "train_video", "write_occupancy",
    "write_sequence",
]  # fmt: skip

gymnasium.register("Drive-v0", "roadcast.simulation.environment:DriveEnv")


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'roadcast' has no attribute {name!r}")
    return getattr(importlib.import_module(f"roadcast.{_LAZY[name]}"), name)
