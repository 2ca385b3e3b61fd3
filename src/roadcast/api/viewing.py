"""Looking at scenes and runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from roadcast.api.arguments import File, SceneOrFile
from roadcast.errors import InputError

if TYPE_CHECKING:
    from roadcast.formats.run import Run

    RunOrFolder: TypeAlias = Run | File
else:
    RunOrFolder = str

Overlay = Literal["boxes3d", "boxes2d", "semantics", "instances", "depth"]


def draw_plan(
    scene: SceneOrFile, /, *, out: File, time: float | None = None, size: int = 720, overwrite: bool = False
) -> Path:
    """Draw a scene from above, with the ego's path.

    Args:
        scene: A scene.json, or a folder with one.
        out: The PNG file to write.
        time: In seconds. By default the start.
        size: Of each side, in pixels.
        overwrite: Replace the file if it exists.
    """
    from roadcast.formats.files import staged_file
    from roadcast.formats.images import write_png
    from roadcast.pipeline.editing import open_scene
    from roadcast.pipeline.viewing import plan_of

    file = _new_file(out, ".png", overwrite)
    if not 64 <= size <= 4096:
        raise InputError("the plan's size is from 64 to 4096 pixels")
    opened, time = open_scene(scene, time)
    with staged_file(file) as staging:
        write_png(staging, plan_of(opened, size).draw(time))
    return file


def overlay(
    run: RunOrFolder,
    /,
    *,
    out: File,
    labels: Sequence[Overlay] = ("boxes3d",),
    camera: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Draw a run's stored labels over one camera's video.

    Args:
        run: The folder that generate wrote.
        out: The MP4 file to write.
        labels: Which to draw.
        camera: By default CAM_FRONT, or else the run's first.
        overwrite: Replace the file if it exists.
    """
    from roadcast.formats.files import staged_file
    from roadcast.formats.run import Run
    from roadcast.formats.video import video_writer
    from roadcast.pipeline.viewing import overlaid

    file, names = _new_file(out, ".mp4", overwrite), {labels} if isinstance(labels, str) else set(map(str, labels))
    if unknown := sorted(names - set(get_args(Overlay))):
        raise InputError(f"cannot draw {unknown[0]!r}; choose from {', '.join(get_args(Overlay))}")
    run = run if isinstance(run, Run) else Run(run)
    camera = camera or ("CAM_FRONT" if "CAM_FRONT" in run.cameras else run.cameras[0])
    settings = run.report["settings"]
    with staged_file(file) as staging, video_writer(staging, tuple(settings["size"]), settings["fps"]) as append:
        for picture in overlaid(run, camera, names):
            append(picture)
    return file


def _new_file(out: File, suffix: str, overwrite: bool) -> Path:
    from roadcast.formats.files import check_output_file

    file = Path(out)
    if file.suffix.lower() != suffix or file.is_dir():
        raise InputError(f"{file}: name a file that ends in {suffix}")
    check_output_file(file, overwrite)
    return file
