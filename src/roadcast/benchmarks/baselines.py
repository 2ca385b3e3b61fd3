"""What a job that has no peer is measured against: the plainest handling of the same data."""

import json
from pathlib import Path
from xml.etree.ElementTree import parse as parse_xml

import numpy as np
from PIL import Image

from roadcast.formats.run import Run
from roadcast.formats.scene_file import load_scene, save_scene
from roadcast.formats.video import read_video, video_writer

__all__ = ["copy_arrays", "copy_scene", "encode", "parse_json", "parse_xml", "videos_to_jpeg"]
_OUT = Path("out")


def copy_scene(file: str) -> None:
    save_scene(load_scene(file), _OUT / "scene.json")


def copy_arrays(folder: str) -> None:
    _OUT.mkdir()
    for number, file in enumerate(Path(folder).rglob("*.npz")):
        with np.load(file) as arrays:
            np.savez_compressed(_OUT / str(number), **arrays)


def parse_json(folder: str) -> None:
    """All of a nuScenes root's tables and maps, as its devkit reads them."""
    for file in Path(folder).rglob("*.json"):
        json.loads(file.read_bytes())


def videos_to_jpeg(folder: str) -> None:
    _OUT.mkdir()
    for number, file in enumerate(Path(folder).glob("*/cameras/*.mp4")):
        for frame, (_, load) in enumerate(read_video(file)):
            Image.fromarray(load()).save(_OUT / f"{number}-{frame}.jpg", quality=95, subsampling=0)


def encode(folder: str) -> None:
    run = Run(folder)
    with video_writer(_OUT / "video.mp4", run.rig[0].size, run.report["settings"]["fps"]) as append:
        for picture in run.frames(run.cameras[0]):
            append(picture)
