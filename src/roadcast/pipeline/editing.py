"""Carrying changes of tracks into a scene's grids and photos."""

from pathlib import Path

import numpy as np

from roadcast.formats.files import PathLike
from roadcast.formats.grid_folder import LazyGrids, sequence_of, staged_sequence, write_grids, write_index
from roadcast.formats.images import write_png
from roadcast.formats.scene_file import load_scene
from roadcast.geometry import pose
from roadcast.occupancy.editing import draw, erase
from roadcast.occupancy.ground import floor_of
from roadcast.occupancy.sequence import Labels
from roadcast.occupancy.tracking import fit_tracks
from roadcast.pipeline.recordings import grids_of, load_shot
from roadcast.progress import track
from roadcast.render.photos.retouch import retouch
from roadcast.render.world import Grid, World
from roadcast.scene.scene import Photo, Scene


def open_scene(given: Scene | PathLike, time: float | None) -> tuple[Scene, float]:
    """The scene, and a time in it that is by default its start. Grids without tracks are given some."""
    scene = given if isinstance(given, Scene) else load_scene(given)
    if scene.occupancy and not scene.agents:
        start = min(item.time for item in scene.occupancy)
        found = fit_tracks(sequence_of(scene, "a scene without tracks"))
        scene = scene.replace(tracks=[scene.ego, *(agent.delayed(start) for agent in found)])
    return scene, scene.checked_time(time)


def write_edited(old: Scene, new: Scene, names: list[str], out: Path, overwrite: bool) -> Path:
    """`new` differs from `old` in the tracks with these ids."""
    before, after, grids = World(old, []), World(new, []), grids_of(old)
    with staged_sequence(out, overwrite) as folder:
        files = write_grids(LazyGrids(len(grids), lambda index: _grid(grids[index], before, after, names)), folder)
        items = [item.model_copy(update={"file": file}) for item, file in zip(old.occupancy, files, strict=True)]
        photos = [
            _photo(photo, before, after, names, folder / "scene_files" / f"edited_{number:04d}.png")
            for number, photo in enumerate(track(old.photos, "Retouching") if old.photos else ())
        ]
        write_index(new.replace(occupancy=items, photos=photos, story=None), folder)
    return out / "scene.json"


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
