"""Listing and editing the objects of a scene or a grid sequence."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from roadcast.api.arguments import File, SceneOrFile

if TYPE_CHECKING:
    from roadcast.scene.tracks import Track

    Choice: TypeAlias = str | tuple[float, float]
    CategoryOrTrack: TypeAlias = str | Track
else:
    Choice = CategoryOrTrack = str


def list_objects(scene: SceneOrFile, /, time: float | None = None) -> list[dict[str, Any]]:
    """List the objects of a scene or a grid sequence, nearest first, in metres forward and left of the ego.

    Args:
        scene: A scene.json, or a folder with one.
        time: In seconds. By default the start.
    """
    from roadcast.pipeline.editing import open_scene
    from roadcast.scene.edits import around

    rows = []
    for agent, (place, heading, speed) in around(*open_scene(scene, time)):
        numbers = {"x": place.real, "y": place.imag, "heading": heading, "speed": speed}
        rounded = {name: round(float(value), 2) + 0.0 for name, value in numbers.items()}
        rows.append({"id": agent.id, "category": agent.category, **rounded, "size": agent.size})
    return rows


def describe_objects(rows: list[dict[str, Any]]) -> str:
    width = max((len(row["id"]) for row in rows), default=0) + 2
    line = "{id:<{width}}{category:<22}{x:>7}{y:>8}{heading:>9}{speed:>7}  {size}"
    table = [{name: name for name in rows[0]}] if rows else []
    table += [row | {"size": " x ".join(f"{side:.1f}" for side in row["size"])} for row in rows]
    return "\n".join(line.format(**row, width=width) for row in table) or "The scene has no objects at that time."


def edit(
    scene: SceneOrFile,
    /,
    *,
    out: File,
    remove: Sequence[Choice] = (),
    move: Choice | None = None,
    by: tuple[float, float] | None = None,
    turn: float | None = None,
    insert: CategoryOrTrack | None = None,
    at: tuple[float, float] | None = None,
    when: float | None = None,
    heading: float | None = None,
    speed: float | None = None,
    in_lane: bool = False,
    size: tuple[float, float, float] | None = None,
    colour: tuple[int, int, int] | None = None,
    start: float | None = None,
    over: float = 0.0,
    path: Sequence[Choice] = (),
    weather: Literal["clear", "rain", "fog", "snow"] | None = None,
    time_of_day: Literal["day", "dusk", "night"] | None = None,
    overwrite: bool = False,
) -> Path:
    """Change the objects, the ego's path or the weather of a scene or a grid sequence. Its grids and photos follow.

    Args:
        scene: A scene.json, or a folder with one.
        out: The folder to write.
        remove: Objects to take out: each an id, or a point X,Y in metres forward and left of the ego at the start.
        move: An object to move, chosen in the same way.
        by: How far to move it, in metres forward and left as the ego faces at the start.
        turn: How far to turn it and the rest of its path, in radians to the left.
        insert: The category of a new object, such as truck, car, bus or pedestrian.
        at: Its centre at the start, in metres forward and left of the ego.
        when: A later time at which it is at that place, as measured from the ego then.
        heading: Its direction, in radians to the left of the ego's. By default 0.
        speed: At which it goes straight on, in m/s. By default it stands.
        in_lane: Put it in the middle of the nearest lane, which it then follows.
        size: Its length, width and height in metres. By default those usual for its category.
        colour: Its red, green and blue, from 0 to 255.
        start: The time at which the changes begin, in seconds. By default the scene's start.
        over: Seconds in which what is removed shrinks away, what is inserted grows, and what is moved slides.
        path: Points X,Y for the ego to drive through, in metres forward and left of where it is at time 0.
        weather: The new weather.
        time_of_day: The new light.
        overwrite: Replace an earlier edit in the same folder.
    """
    asked = {name: value for name, value in locals().items() if name not in ("scene", "out", "overwrite")}
    from roadcast.formats.grid_folder import check_sequence_folder
    from roadcast.pipeline.editing import Edit, open_scene, write_edited

    lists: dict[str, Any] = {name: [asked[name]] for name in ("remove", "path") if isinstance(asked[name], str)}
    changes = Edit(**asked | lists)
    check_sequence_folder(out, overwrite)
    old, start = open_scene(scene, start)
    return write_edited(old, *changes.apply(old, start), Path(out), overwrite)
