"""Handing a scene to other simulators."""

from pathlib import Path

from roadcast.api.arguments import File, SceneOrFile, require_extra


def export_openscenario(scene: SceneOrFile, /, *, out: File, free_ego: bool = False, overwrite: bool = False) -> Path:
    """Write a scene as OpenSCENARIO with its OpenDRIVE road, to replay in other simulators.

    Args:
        scene: A scene.json, or a run or other folder with one.
        out: The folder that gets scenario.xosc and road.xodr.
        free_ego: Give the ego only its place and speed at the start, for a driver under test to take over.
        overwrite: Replace an earlier export in the same folder.
    """
    require_extra("scenariogeneration", "openscenario")
    from roadcast.formats.openscenario.writer import write_openscenario
    from roadcast.formats.run import Run
    from roadcast.formats.scene_file import load_scene
    from roadcast.scene.scene import Scene

    given = scene.folder if isinstance(scene, Run) else scene
    return write_openscenario(given if isinstance(given, Scene) else load_scene(given), Path(out), free_ego, overwrite)
