"""Changing a scene's tracks, and carrying the changes into its grids and photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadcast.errors import InputError
from roadcast.formats.files import PathLike, validating
from roadcast.formats.grid_folder import LazyGrids, sequence_of, staged_sequence, write_grids, write_index
from roadcast.formats.images import write_png
from roadcast.formats.scene_file import load_scene
from roadcast.geometry import pose
from roadcast.occupancy.editing import draw, erase
from roadcast.occupancy.ground import floor_of
from roadcast.occupancy.sequence import Labels
from roadcast.occupancy.tracking import fit_tracks
from roadcast.pipeline.forecasting import forecaster_of
from roadcast.pipeline.recordings import grids_of, load_shot
from roadcast.progress import track
from roadcast.render.photos.retouch import retouch
from roadcast.render.world import Grid, World
from roadcast.scene import edits
from roadcast.scene.routes import path_through
from roadcast.scene.scene import Photo, Scene
from roadcast.scene.tracks import Track

_OPEN_ENDED = 120.0  # seconds that a scene is taken to last if its ego only stands
_FARTHEST, _FASTEST, _LARGEST = 1000, 70, 30


@dataclass(frozen=True)
class Edit:
    """`roadcast.edit` describes the fields."""

    remove: Sequence[str | tuple[float, float]] = ()
    move: str | tuple[float, float] | None = None
    by: tuple[float, float] | None = None
    turn: float | None = None
    insert: str | Track | None = None
    at: tuple[float, float] | None = None
    heading: float | None = None
    speed: float | None = None
    size: tuple[float, float, float] | None = None
    colour: tuple[int, int, int] | None = None
    start: float | None = None
    over: float = 0.0
    in_lane: bool = False
    when: float | None = None
    path: Sequence[str | tuple[float, float]] = ()
    weather: str | None = None
    time_of_day: str | None = None

    @property
    def places(self) -> list[complex]:
        return [edits.place_of(point, "is not a point X,Y") for point in self.path]

    def __post_init__(self) -> None:
        if not any([self.remove, self.move, self.insert, self.places, self.weather, self.time_of_day]):
            raise InputError("nothing to edit: give --remove, --move, --insert, --path, --weather or --time-of-day")
        if self.places and (self.start is not None or self.over):
            raise InputError("a --path begins at time 0, so it takes no --start or --over; make two edits")
        if self.in_lane and (not isinstance(self.insert, str) or self.heading is not None or (self.speed or 0) < 0):
            raise InputError("--in-lane goes with --insert; the lane gives its direction, so no --heading or reversing")
        if (self.move is None) != (self.by is None and self.turn is None):
            raise InputError("--move goes with --by, --turn or both")
        if isinstance(self.insert, str) and self.at is None:
            raise InputError("--insert needs --at X Y: metres forward and left of the ego")
        described = (self.at, self.when, self.heading, self.speed, self.size, self.colour)
        if not isinstance(self.insert, str) and any(value is not None for value in described):
            raise InputError("--at, --when, --heading, --speed, --size and --colour describe an --insert's category")
        reaches = np.abs([*(self.at or ()), *(self.by or ()), *self.places])
        if not (reaches <= _FARTHEST).all() or not 0 <= self.over <= _OPEN_ENDED:
            raise InputError(f"--at, --by and --path reach up to {_FARTHEST} m, and --over from 0 to {_OPEN_ENDED:g} s")
        if not (np.abs([self.heading or 0, self.turn or 0]) <= 2 * np.pi + 0.01).all():
            raise InputError("--heading and --turn are in radians, from -6.28 to 6.28")
        if not abs(self.speed or 0) <= _FASTEST or max(self.size or [0]) > _LARGEST:
            raise InputError(f"--speed is at most {_FASTEST} m/s, and each side of --size at most {_LARGEST} m")

    def apply(self, old: Scene, start: float) -> tuple[Scene, list[str]]:
        """To what `open_scene` gives. Returns the scene with its new tracks, and the ids of those that changed."""
        ego, insert = old.ego_trajectory(), self.insert
        timing = edits.Timing(start, self.over, float(ego.times[0]))
        until = ego.end if len(ego.times) > 1 else _OPEN_ENDED
        tracks: dict[str, Track | None] = {}
        with validating("the edit"):
            for agent in (edits.choose(old, which, start) for which in self.remove):
                tracks[agent.id] = edits.removed(agent, timing)
            if self.move is not None:
                if (agent := edits.choose(old, self.move, start)).id in tracks:
                    raise InputError(f"{agent.id} cannot be both removed and moved")
                # A jump must come before the shutters of the photos that belong to the start.
                early = 0 if self.over else min([0, *(photo.delay for photo in old.photos)])
                shift = complex(*self.by or (0, 0)) * np.exp(1j * ego.state(start)[2])
                tracks[agent.id] = edits.moved(
                    agent, timing._replace(start=start + early), shift, self.turn or 0, until
                )
            if isinstance(insert, str):
                motion = edits.Motion(complex(*self.at or ()), self.heading or 0, self.speed or 0)
                if not start <= (when := start if self.when is None else self.when) <= max(start, until):
                    raise InputError(f"--when must be from {start:g} to {until:g} s, while the new object exists")
                insert = edits.new_track(old, insert, motion, (start, until), when, size=self.size, colour=self.colour)
                insert = edits.in_lane(old, insert, motion.speed, when) if self.in_lane else insert
            if insert is not None:
                if any(track.id == insert.id for track in old.tracks):
                    raise InputError(f"the scene has a track with the id {insert.id!r} already")
                tracks[insert.id] = edits.inserted(insert, timing, bool(old.photos))
            kept = filter(None, ({track.id: track for track in old.tracks} | tracks).values())
            new = edits.relit(old.replace(tracks=list(kept)), weather=self.weather, time_of_day=self.time_of_day)
        return new.steered(path_through(old, self.places)) if self.places else new, list(tracks)


def open_scene(given: Scene | PathLike, time: float | None) -> tuple[Scene, float]:
    """The scene, and a time in it that is by default its start. Grids without tracks are given some."""
    scene = given if isinstance(given, Scene) else load_scene(given)
    if scene.occupancy and not scene.agents:
        start = min(item.time for item in scene.occupancy)
        found = fit_tracks(sequence_of(scene, "a scene without tracks"))
        scene = scene.replace(tracks=[scene.ego, *(agent.delayed(start) for agent in found)])
    return scene, scene.checked_time(time)


def write_edited(old: Scene, new: Scene, names: list[str], out: Path, overwrite: bool) -> Path:
    """`new` differs from `old` in the agents with these ids, and perhaps in its ego."""
    new = new.replace(story=None if names else new.story, forecaster=forecaster_of(old))
    with staged_sequence(out, overwrite) as folder:
        write_index(_repainted(old, new, names, folder) if old.occupancy or old.photos else new, folder)
    return out / "scene.json"


def _repainted(old: Scene, new: Scene, names: list[str], folder: Path) -> Scene:
    """With its changed grids and photos written to a folder."""
    before, after, grids = World(old, []), World(new.replace(tracks=[old.ego, *new.agents]), []), grids_of(old)
    files = write_grids(LazyGrids(len(grids), lambda index: _grid(grids[index], before, after, names)), folder)
    items = [item.model_copy(update={"file": file}) for item, file in zip(new.occupancy, files, strict=True)]
    photos = [
        _photo(photo, before, after, names, folder / "scene_files" / f"edited_{number:04d}.png")
        for number, photo in enumerate(track(new.photos, "Retouching") if new.photos else ())
    ]
    return new.replace(occupancy=items, photos=photos)


def _grid(item: Grid, before: World, after: World, names: list[str]) -> Labels:
    labels = item.load().copy()
    voxels, owners = before.grid_owners(item, labels)
    floor, ego_from_world, drawn = floor_of(labels), pose.invert(item.world_from_ego), []
    for name, boxes in before.changes(after, names, item.time).items():
        old, new = (box and box._replace(pose=ego_from_world @ box.pose) for box in boxes)
        own = voxels[owners == before.agents.ids[name]] if old else voxels[:0]
        if old:
            erase(labels, floor, own, old)
        if new:
            drawn.append((new, own, old))
    for arguments in drawn:
        draw(labels, floor, *arguments)
    return labels


def _photo(photo: Photo, before: World, after: World, names: list[str], file: Path) -> Photo:
    changes = before.changes(after, names, photo.time, photo.delay)
    if not changes or (shot := retouch(load_shot(before.scene, photo), before, after, changes)) is None:
        return photo
    write_png(file, shot.image)
    if shot.depth is not None:
        np.save(file.with_suffix(".npy"), shot.depth)
    return photo.model_copy(update={"file": file, "depth": photo.depth and file.with_suffix(".npy")})
