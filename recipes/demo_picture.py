"""The README's moving picture: a run's overview video as an animated WebP.

python recipes/demo_picture.py runs/demo/video.mp4 docs/demo.webp
"""

import sys
from pathlib import Path

from PIL import Image

from roadcast.formats.video import read_video

WIDTH = 1008


def main(video: Path, out: Path) -> None:
    times, frames = zip(*((time, Image.fromarray(load())) for time, load in read_video(video)), strict=True)
    for frame in frames:
        frame.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
    frames[0].save(out, save_all=True, append_images=frames[1:], duration=round(1000 * times[1]), quality=55)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
