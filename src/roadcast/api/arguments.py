"""Types of arguments. From Python they take objects too; the command line, which reads them at run time, sees text."""

from typing import TYPE_CHECKING, TypeAlias

from roadcast.errors import require_extra

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import ArrayLike
    from PIL.Image import Image

    from roadcast.formats.class_mapping import Classes
    from roadcast.formats.files import PathLike
    from roadcast.formats.run import Run as RunResult
    from roadcast.geometry.camera import Camera
    from roadcast.pipeline.forecasting import Forecast as ForecastResult
    from roadcast.scene.roadmap import RoadMap
    from roadcast.scene.scene import Scene
    from roadcast.traffic.script import Script

    File: TypeAlias = PathLike
    SceneOrFile: TypeAlias = Scene | PathLike
    ImageOrFile: TypeAlias = Image | ArrayLike | PathLike
    RowsOrFile: TypeAlias = ArrayLike | PathLike
    GridOrFile: TypeAlias = ArrayLike | PathLike
    RigOrFile: TypeAlias = Sequence[Camera] | PathLike
    RoadOrFile: TypeAlias = RoadMap | PathLike
    ScriptOrFile: TypeAlias = Script | dict | PathLike
    SceneResult: TypeAlias = Scene
    Size: TypeAlias = tuple[int, int] | str
else:
    File = SceneOrFile = ImageOrFile = RowsOrFile = RigOrFile = RoadOrFile = ScriptOrFile = Size = str
    Classes = GridOrFile = str
    ForecastResult = RunResult = SceneResult = object

__all__ = [
    "Classes", "File", "ForecastResult", "GridOrFile", "ImageOrFile", "RigOrFile", "RoadOrFile", "RowsOrFile",
    "RunResult", "SceneOrFile", "SceneResult", "ScriptOrFile", "Size", "require_extra",
]  # fmt: skip
