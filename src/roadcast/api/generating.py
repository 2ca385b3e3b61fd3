"""Making scenes and videos."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from roadcast.api.arguments import (
    Classes,
    File,
    GridOrFile,
    ImageOrFile,
    RigOrFile,
    RoadOrFile,
    RowsOrFile,
    RunResult,
    SceneOrFile,
    ScriptOrFile,
    Size,
)


def generate(
    text: str | None = None,
    /,
    *,
    out: File,
    script: ScriptOrFile | None = None,
    scene: SceneOrFile | None = None,
    image: ImageOrFile | None = None,
    front_video: File | None = None,
    history: Sequence[GridOrFile] = (),
    poses: RowsOrFile | None = None,
    classes: Classes = "occ3d",
    forecaster: File = "occupancy",
    trajectory: RowsOrFile | None = None,
    speed: float | None = None,
    command: Literal["left", "right", "straight", "stop"] | None = None,
    goal: tuple[float, float] | None = None,
    model: File = "small",
    seed: int | None = None,
    weather: Literal["clear", "rain", "fog", "snow"] | None = None,
    time_of_day: Literal["day", "dusk", "night"] | None = None,
    rig: RigOrFile | None = None,
    cameras: Sequence[str] = (),
    size: Size | None = None,
    frames: int | None = None,
    fps: float | None = None,
    start: float | None = None,
    photos: Literal["first", "all", "none"] = "first",
    intrinsics: tuple[float, float, float, float] | None = None,
    camera_height: float | None = None,
    camera_pitch: float | None = None,
    depth: File | None = None,
    road: RoadOrFile = "built",
    road_model: File = "roads",
    reader: File = "builtin",
    reader_model: str | None = None,
    prompt: str | None = None,
    steps: int | None = None,
    guidance: float | None = None,
    fast: bool = False,
    memory: float | None = None,
    device: str = "auto",
    lossless: bool = False,
    controls: bool = False,
    overwrite: bool = False,
) -> RunResult:
    """Make labelled driving video from a sentence, a scene, a photo, a front video or occupancy.

    Args:
        text: Such as "a truck cuts in from the left on a rainy night and we brake".
        out: The run's folder. It appears only when it is complete.
        script: A script's JSON file, such as a run's script.json, in place of the sentence.
        scene: A scene.json, or "street" for the built-in one.
        image: A photo to drive into.
        front_video: A video, KITTI-style clip or folder of frames. It is kept, and the other views are generated.
        history: Occ3D files half a second apart, oldest first, or a grid sequence. Their forecast is rendered.
        poses: A text file with a row-major 3x4 world_from_ego a line, which ends at the history's last grid.
        classes: Of the history: occ3d, openocc, or a JSON or CSV file from its ids to Occ3D's class names.
        forecaster: For the history: "occupancy", a model folder, copy, ego-warp or constant-velocity.
        trajectory: left, right, straight, stop, or a CSV file of t, x, y and optionally heading.
        speed: Of a named trajectory, in m/s. By default 7, or a history's latest. Alone, it means straight on.
        command: For Vista, in place of a trajectory.
        goal: For Vista, in place of a trajectory: the pixel X Y of the photo to drive to.
        model: "small", a model folder, or "draft" for geometry only.
        seed: Chooses the roadside, colours, noise and all that a sentence leaves open. By default the scene's own.
        weather: In place of the sentence's or the scene's own. The labels stay the same.
        time_of_day: Likewise.
        rig: "nuscenes", "front" or a rig file. By default the scene's own, or else the nuScenes six.
        cameras: Which of the rig's cameras to render. By default all; for a photo alone, only its own.
        size: Of each view, as WIDTHxHEIGHT. By default a full-size model's own, or about 448x256 in the input's shape.
        frames: By default all of a scripted scene; otherwise the model's own (25), or fewer if the input is shorter.
        fps: By default the model's own (10), or the front video's rate if that is at most 12.5.
        start: The time in the scene of the first frame, in seconds.
        photos: Which of the scene's photos to use: those at the start, all, or none for a simulated look.
        intrinsics: FX FY CX CY of the image or front video, in its pixels. By default it sees 65 degrees.
        camera_height: Above the road, in metres. By default 1.5.
        camera_pitch: In radians, positive looking down. By default it is estimated.
        depth: The image's depth map: metres in a .npy file, or 1/256 m in a 16-bit PNG.
        road: For a sentence or script: "built", "diffusion", or a map: OpenDRIVE, Argoverse 2 or a scene.json.
        road_model: The model folder that draws a road by diffusion.
        reader: "builtin", a Hugging Face model's name or folder, or the URL of an OpenAI-compatible endpoint.
        reader_model: The model to ask that endpoint for.
        prompt: The look, for a video model that reads text. By default it is written from the scene.
        steps: Denoising steps. By default the model's own; the small model takes 1 to 4.
        guidance: The strength of a full-size model's guidance; 1 turns it off. By default its authors'.
        fast: Sample a full-size model with our faster solver in place of its authors'.
        memory: The most gigabytes that a full-size model may use on its device. By default what is free.
        device: auto, cpu or cuda.
        lossless: Also write every frame as a PNG.
        controls: Also write videos of the draft, what photos saw, the HD map and the 3D boxes.
        overwrite: Replace an earlier run in the same folder.
    """
    asked = {name: value for name, value in locals().items() if name not in ("out", "overwrite")}
    from roadcast.formats.files import validating
    from roadcast.pipeline.generate import run_request
    from roadcast.pipeline.request import Request

    with validating(""):
        return run_request(Request(**asked), Path(out), overwrite)
