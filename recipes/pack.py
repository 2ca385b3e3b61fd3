"""Copy the files that a training data list names into a folder of under 20 MB, for a machine that lacks them.

    python recipes/pack.py recipes/small.json DATA pack
    make train DATA=pack

Pictures are compressed harder but keep their sizes, so the list's intrinsics still hold.
"""

import sys
from pathlib import Path

from PIL import Image

from roadcast.formats.files import MEGABYTE, read_json, staged_folder
from roadcast.formats.images import SUFFIXES
from roadcast.formats.video import read_video, video_writer
from roadcast.training.data import TrainingData

LIMIT = 20 * MEGABYTE


def shrink(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.suffix.lower() in SUFFIXES:
        Image.open(source).save(target, "AVIF", quality=46, speed=8)  # readers go by content, not by name
    elif source.suffix.lower() == ".txt":
        target.write_bytes(source.read_bytes())
    else:
        times, frames = zip(*((time, load()) for time, load in read_video(source)), strict=True)
        with video_writer(target, frames[0].shape[1::-1], (len(times) - 1) / times[-1], quality=27) as append:
            for frame in frames:
                append(frame)


def pack(listing: Path, root: Path, out: Path) -> None:
    data = read_json(listing, TrainingData, 16)
    named = {path for source in (*data.clips, *data.stills) for path in root.glob(source.path)}
    files = {file for path in named for file in (path, *path.rglob("*")) if file.is_file() and file.suffix}
    with staged_folder(out, False, ()) as folder:
        for file in files:
            shrink(file, folder / file.relative_to(root))
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        if size > LIMIT:
            sys.exit(f"the pack would take {size / MEGABYTE:.1f} MB")
    print(f"Packed {len(files)} files into {size / MEGABYTE:.1f} MB.")


if __name__ == "__main__":
    pack(*map(Path, sys.argv[1:]))
