"""Real street pictures with CamVid's labels, and the classes that those share with a run's."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8

from roadcast.errors import InputError
from roadcast.formats.images import Picture, list_images, read_classes, read_image
from roadcast.scene import classes

Segments = UInt8[np.ndarray, "height width"]
"""Places in `SHARED`, or `IGNORED`."""
CAMVID = (
    "sky",
    "building",
    "pole",
    "road",
    "pavement",
    "tree",
    "sign",
    "fence",
    "car",
    "pedestrian",
    "cyclist",
    "void",
)
SHARED = {  # CamVid's classes, then Occ3D's
    "sky": (["sky"], ["free"]),
    "structure": (["building", "pole", "sign", "fence"], ["manmade", "barrier", "traffic_cone"]),
    "road": (["road"], ["driveable_surface"]),
    "pavement": (["pavement"], ["sidewalk"]),
    "plants": (["tree"], ["vegetation", "terrain"]),
    "vehicle": (["car"], ["car", "truck", "bus", "trailer", "construction_vehicle"]),
    "person": (["pedestrian", "cyclist"], ["pedestrian", "bicycle", "motorcycle"]),
}
IGNORED = 255


def _lookup(names: tuple[str, ...], side: int) -> UInt8[np.ndarray, "256"]:
    table = np.full(256, IGNORED, np.uint8)
    for shared, members in enumerate(SHARED.values()):
        table[[names.index(name) for name in members[side]]] = shared
    return table


FROM_CAMVID, FROM_OCC3D = _lookup(CAMVID, 0), _lookup(classes.CLASSES, 1)


class Labelled(NamedTuple):
    picture: Path
    labels: Path

    def read(self) -> tuple[Picture, Segments]:
        picture, ids = read_image(self.picture), read_classes(self.labels)
        if ids.shape != picture.shape[:2]:
            raise InputError(f"{self.labels}: is not the size of {self.picture.name}")
        if len(unknown := ids[(ids >= len(CAMVID)) & (ids != IGNORED)]):
            raise InputError(
                f"{self.labels}: holds the class {unknown[0]}; give CamVid's 0 to 10, and 11 or 255 for void"
            )
        if ((segments := FROM_CAMVID[ids]) == IGNORED).all():
            raise InputError(f"{self.labels}: is void everywhere; remove it and its picture")
        return picture, segments


class Streets(NamedTuple):
    train: list[Labelled]
    val: list[Labelled]


def open_streets(folder: Path) -> Streets:
    """SegNet's layout, in which `train/NAME.jpg` has the labels `trainannot/NAME.png`, and `val` likewise."""
    return Streets(*(_split(folder / name, folder / f"{name}annot") for name in Streets._fields))


def _split(pictures: Path, labels: Path) -> list[Labelled]:
    for folder in (pictures, labels):
        if not (folder.is_dir() and list_images(folder)):
            raise InputError(f"{folder}: is not a folder of pictures; CamVid has train, trainannot, val and valannot")
    by_name = {file.stem: file for file in list_images(labels)}
    if bare := [file for file in list_images(pictures) if file.stem not in by_name]:
        raise InputError(f"{bare[0]}: has no labels of the same name in {labels}")
    pairs = [Labelled(file, by_name[file.stem]) for file in list_images(pictures)]
    pairs[0].read()  # labels of another kind are refused before any long work
    return pairs
