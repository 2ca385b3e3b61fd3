"""Video files, through PyAV."""

import contextlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from roadcast.errors import InputError
from roadcast.formats.files import require_file
from roadcast.formats.images import MIN_SIDE, Picture

# Plain containers only: playlists could name other files or addresses.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,h264,hevc,gif"}
_BT601 = 6
_SLICES = 4  # fixed, since the encoder's default makes the bytes depend on the number of cores


def read_video(path: Path) -> Iterator[tuple[float, Callable[[], Picture]]]:
    """Each frame's time from the first, and a call that gives its pixels the way up that a player shows them."""
    require_file(path)
    try:
        with path.open("rb") as file, av.open(file, mode="r", container_options=_OPTIONS) as container:
            if not container.streams.video:
                raise InputError(f"{path}: has no video stream")
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            start = None
            for index, frame in enumerate(container.decode(stream)):
                if min(frame.width, frame.height) < MIN_SIDE:
                    raise InputError(f"{path}: too small; each side needs {MIN_SIDE} pixels")
                time = float(index / (stream.guessed_rate or 25) if frame.time is None else frame.time)
                start = time if start is None else start
                yield time - start, lambda frame=frame: _pixels(frame)  # type: ignore[misc]
            if start is None:
                raise InputError(f"{path}: has no frames")
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: not a readable video: {error.strerror}") from error


def _pixels(frame: av.VideoFrame) -> Picture:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))


@contextlib.contextmanager
def video_writer(
    path: Path, size: tuple[int, int], fps: float, quality: int = 17
) -> Iterator[Callable[[Picture], None]]:
    """Yields a call that appends a frame to an H.264 file. Lower `quality` numbers keep more."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "faststart"}) as container:
        # Without cpu-independent, the same frames can give other bytes from one call to the next.
        options = {"crf": str(quality), "preset": "veryfast", "x264-params": "cpu-independent=1"}
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        codec = stream.codec_context
        codec.width, codec.height = size
        codec.thread_count = _SLICES
        codec.pix_fmt = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
        stream.codec_context.colorspace = _BT601  # what the conversion from RGB uses

        def append(picture: Picture) -> None:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")))

        yield append
        container.mux(stream.encode())
