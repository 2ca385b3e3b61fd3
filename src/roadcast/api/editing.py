"""Listing and editing the objects of a scene or a grid sequence."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from roadcast.api.arguments import File, SceneOrFile
from roadcast.errors import InputError

if TYPE_CHECKING:
    from roadcast.scene.tracks import Track

    Choice: TypeAlias = str | tuple[float, float]
    CategoryOrTrack: TypeAlias = str | Track
else:
    Choice = CategoryOrTrack = str

_OPEN_ENDED = 120.0  # seconds that a scene is taken to last if its ego only stands
_FARTHEST, _FASTEST, _LARGEST = 1000, 70, 30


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
    heading: float | None = None,
    speed: float | None = None,
    size: tuple[float, float, float] | None = None,
    colour: tuple[int, int, int] | None = None,
    start: float | None = None,
    over: float = 0.0,
    overwrite: bool = False,
) -> Path:
    """Remove, move or insert objects in a scene or a grid sequence. Its tracks, grids and photos all change.

    Args:
        scene: A scene.json, or a folder with one.
        out: The folder to write.
        remove: Objects to take out: each an id, or a point X,Y in metres forward and left of the ego at the start.
        move: An object to move, chosen in the same way.
        by: How far to move it, in metres forward and left as the ego faces at the start.
        turn: How far to turn it and the rest of its path, in radians to the left.
        insert: The category of a new object, such as truck, car, bus or pedestrian.
        at: Its centre at the start, in metres forward and left of the ego.
        heading: Its direction, in radians to the left of the ego's. By default 0.
        speed: At which it goes straight on, in m/s. By default it stands.
        size: Its length, width and height in metres. By default those usual for its category.
        colour: Its red, green and blue, from 0 to 255.
        start: The time at which the changes begin, in seconds. By default the scene's start.
        over: Seconds in which what is removed shrinks away, what is inserted grows, and what is moved slides.
        overwrite: Replace an earlier edit in the same folder.
    """
    import numpy as np

    from roadcast.formats.files import validating
    from roadcast.formats.grid_folder import check_sequence_folder
    from roadcast.pipeline.editing import open_scene, write_edited
    from roadcast.scene import edits

    remove = [remove] if isinstance(remove, str) else remove
    if not remove and move is None and insert is None:
        raise InputError("nothing to edit: give --remove, --move or --insert")
    if (move is None) != (by is None and turn is None):
        raise InputError("--move goes with --by, --turn or both")
    if isinstance(insert, str) and at is None:
        raise InputError("--insert needs --at X Y: metres forward and left of the ego")
    if not isinstance(insert, str) and any(value is not None for value in (at, heading, speed, size, colour)):
        raise InputError("--at, --heading, --speed, --size and --colour describe the category given with --insert")
    if not (np.abs([*(at or ()), *(by or ())]) <= _FARTHEST).all() or not 0 <= over <= _OPEN_ENDED:
        raise InputError(f"--at and --by reach up to {_FARTHEST} m, and --over is from 0 to {_OPEN_ENDED:g} s")
    if not (np.abs([heading or 0, turn or 0]) <= 2 * np.pi + 0.01).all():
        raise InputError("--heading and --turn are in radians, from -6.28 to 6.28")
    if not abs(speed or 0) <= _FASTEST or max(size or [0]) > _LARGEST:
        raise InputError(f"--speed is at most {_FASTEST} m/s, and each side of --size at most {_LARGEST} m")
    check_sequence_folder(out, overwrite)
    old, start = open_scene(scene, start)
    ego = old.ego_trajectory()
    timing, until = edits.Timing(start, over, float(ego.times[0])), ego.end if len(ego.times) > 1 else _OPEN_ENDED
    tracks: dict[str, Track | None] = {}
    with validating("the edited object"):
        for agent in (edits.choose(old, which, start) for which in remove):
            tracks[agent.id] = edits.removed(agent, timing)
        if move is not None:
            if (agent := edits.choose(old, move, start)).id in tracks:
                raise InputError(f"{agent.id} cannot be both removed and moved")
            # A jump must come before the shutters of the photos that belong to the start.
            early = 0 if over else min([0, *(photo.delay for photo in old.photos)])
            shift = complex(*by or (0, 0)) * np.exp(1j * ego.state(start)[2])
            tracks[agent.id] = edits.moved(agent, timing._replace(start=start + early), shift, turn or 0, until)
        if isinstance(insert, str):
            motion = edits.Motion(complex(*at or ()), heading or 0, speed or 0)
            insert = edits.new_track(old, insert, motion, (start, until), size=size, colour=colour)
        if insert is not None:
            if any(track.id == insert.id for track in old.tracks):
                raise InputError(f"the scene has a track with the id {insert.id!r} already")
            tracks[insert.id] = edits.inserted(insert, timing, bool(old.photos))
        new = old.replace(tracks=list(filter(None, ({track.id: track for track in old.tracks} | tracks).values())))
    return write_edited(old, new, list(tracks), Path(out), overwrite)
