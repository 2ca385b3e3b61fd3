"""Making scenes from words."""

from pathlib import Path

from roadcast.api.arguments import File, RoadOrFile, SceneResult, ScriptOrFile
from roadcast.errors import InputError


def make_scene(
    text: str | None = None,
    /,
    *,
    out: File | None = None,
    script: ScriptOrFile | None = None,
    seed: int = 0,
    road: RoadOrFile = "built",
    road_model: File = "roads",
    duration: float | None = None,
    save_script: File | None = None,
    reader: File = "builtin",
    reader_model: str | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> SceneResult:
    """Make a checked scene from a sentence or a script: a road, and tracks on it.

    Args:
        text: Such as "a truck cuts in from the left on a rainy night and we brake".
        out: The scene.json to write.
        script: A script's JSON file, in place of the sentence.
        seed: Chooses all that the sentence leaves open.
        road: "built", "diffusion", or a map to place the script on: OpenDRIVE, Argoverse 2 or a scene.json.
        road_model: The model folder that draws a road by diffusion.
        duration: The least length in seconds. A scene always lasts until its script has ended.
        save_script: Also write the script to this file, to edit and run again.
        reader: "builtin", a Hugging Face model's name or folder, or the URL of an OpenAI-compatible endpoint.
        reader_model: The model to ask that endpoint for.
        device: Where models run: auto, cpu or cuda.
        overwrite: Replace files that exist.
    """
    asked = {
        name: value for name, value in locals().items() if name not in ("out", "save_script", "duration", "overwrite")
    }
    from roadcast.formats import script_file
    from roadcast.formats.files import check_output_file, validating
    from roadcast.formats.scene_file import save_scene
    from roadcast.pipeline.authoring import Brief, author
    from roadcast.traffic.script import Script

    outputs = [Path(path) for path in (out, save_script) if path is not None]
    for path in outputs:
        check_output_file(path, overwrite)
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("the scene and its script need two different files")
    if duration is not None and not duration > 0:
        raise InputError("the duration must be a positive number of seconds")
    with validating(""):
        scene = author(Brief(**asked), duration)
    if out is not None:
        save_scene(scene, out, overwrite)
    if save_script is not None and scene.story:
        script_file.save_script(Script.model_validate(scene.story.script), save_script, overwrite)
    return scene
