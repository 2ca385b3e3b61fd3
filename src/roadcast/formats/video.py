"""Video files, through PyAV."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.filter import Graph

from roadcast.errors import InputError
from roadcast.formats.files import require_file
from roadcast.formats.images import MIN_SIDE, Picture

MAX_PIXELS = 8192 * 4352
# Plain containers only: playlists could name other files or addresses.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,h264,hevc,gif"}
_BT601 = 6
_HDR = (16, 18)  # the transfer functions PQ and HLG
_TO_SDR = "out_transfer=bt709:out_primaries=bt709:intent=relative_colorimetric"
_SLICES = 4  # fixed, since the encoder's default makes the bytes depend on the number of cores


def read_video(path: Path) -> Iterator[tuple[float, Callable[[], Picture]]]:
    """Each frame's time from the first, and a call that gives its pixels as a player shows them."""
    require_file(path)
    with _decoding(path), path.open("rb") as file, av.open(file, mode="r", container_options=_OPTIONS) as container:
        stream = _video_stream(container, path)
        step, stretch = 1 / float(stream.guessed_rate or 25), float(stream.sample_aspect_ratio or 1)
        unstamped = container.format.name == "avi" and stream.codec_context.has_b_frames  # in the order of decoding
        time, start, display = -step, None, None
        for frame in container.decode(stream):
            size = (round(frame.width * stretch), frame.height)
            _check_size(path, *size)
            stamp = None if unstamped else frame.time
            if stamp is not None and (start is None or stamp - start < time):  # joined recordings restart the clock
                start = stamp - (time + step)
            time = time + step if stamp is None or start is None else stamp - start
            display = display or _Display(path, frame)
            yield time, functools.partial(display.show, frame, size[0])
        if time < 0:
            raise InputError(f"{path}: has no frames")


@contextlib.contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: not a readable video, or cut short: {error.strerror}") from error


def _video_stream(container: av.container.InputContainer, path: Path) -> av.VideoStream:
    if not container.streams.video:
        raise InputError(f"{path}: has no video stream")
    stream = container.streams.video[0]
    if (codec := stream.codec_context) is None:
        raise InputError(f"{path}: its codec is not one that FFmpeg reads; export it as H.264")
    if codec.width:
        _check_size(path, codec.width, codec.height)
    codec.thread_type, codec.options = "AUTO", {"max_pixels": str(MAX_PIXELS)}
    return stream


def _check_size(path: Path, width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE or width * height > MAX_PIXELS:
        raise InputError(f"{path}: is {width}x{height}; a video needs from {MIN_SIDE} pixels a side up to 8K")


class _Display:
    """Shows a video's frames turned, mirrored and brought down from HDR as its first frame says."""

    def __init__(self, path: Path, first: av.VideoFrame) -> None:
        self._path, self._first, self._lock = path, first, threading.Lock()
        matrix = first.side_data.get("DISPLAYMATRIX")
        self._axes = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2] if matrix else np.eye(2)

    @functools.cached_property
    def _to_sdr(self) -> Graph:
        """Its colour table takes seconds to make, so all frames share it."""
        graph, first = Graph(), self._first
        source = f"video_size={first.width}x{first.height}:pix_fmt={first.format.name}:time_base=1"
        stages = {"buffer": source, "scale": _TO_SDR, "format": "rgb24", "buffersink": None}
        graph.link_nodes(*(graph.add(*stage) for stage in stages.items())).configure()
        return graph

    def show(self, frame: av.VideoFrame, width: int) -> Picture:
        with _decoding(self._path):
            if frame.color_trc in _HDR:
                with self._lock:
                    self._to_sdr.vpush(frame)
                    frame = self._to_sdr.vpull()
            pixels = frame.to_ndarray(format="rgb24", width=width)
        (across, x_down), (y_across, down) = self._axes.tolist()
        if abs(x_down) > abs(across):
            pixels, across, down = pixels.swapaxes(0, 1), y_across, x_down
        return np.ascontiguousarray(pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])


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
