"""Choosing the judges, giving each what it needs, and gathering their verdicts."""

import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from roadcast.errors import InputError
from roadcast.evaluation.video import consistency, distances, labels, pictures, segments, trajectory
from roadcast.evaluation.video.streets import Streets
from roadcast.evaluation.video.verdict import NotMeasuredError, Verdict
from roadcast.evaluation.video.videos import Video, View
from roadcast.formats.files import PathLike

_log = logging.getLogger(__name__)
Judge = Callable[[Sequence[Video]], Verdict]
WINDOW = 25
_KERNEL = ("dinov2", "vit")
# The scores that drift follows, by judge.
_DRIFTING = {
    "look": ("sharpness", "brightness", "contrast", "colour"),
    "dinov2": ("distance",),
    "vit": ("distance",),
    "flicker": ("error",),
    "segments": ("miou",),
    "labels": ("share_found",),
}


@dataclass(frozen=True)
class Settings:
    """As `evaluate_video` describes them."""

    samples: int
    real_samples: int
    dinov2: PathLike
    vit: PathLike
    detr: PathLike
    resnet: PathLike
    streets: Streets | None
    inception: PathLike | None
    i3d: PathLike | None
    clip_frames: int
    clip_resize: Literal["squash", "crop"]
    device: str


@dataclass
class Suite:
    videos: Sequence[Video]
    real: Sequence[Video]
    futures: Sequence[Video]
    settings: Settings
    _ready: dict[str, Judge] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Real footage is brought to the videos' size, so that both go through the same resizing after that."""
        size = self.videos[0].front.size
        self.real = [video.with_views(lambda view: view.resized(size)) for video in self.real]

    def run(self, names: Sequence[str]) -> dict[str, Verdict | str]:
        """Each judge's verdict, or the cause of its having none. Drift must follow the judges that it asks again."""
        verdicts: dict[str, Verdict | str] = {}
        for name in names:
            try:
                judge = self._judge(name)
                verdicts[name] = judge(self.videos)
                self._ready[name] = judge
            except NotMeasuredError as cause:
                verdicts[name] = str(cause)
        return verdicts

    def _judge(self, name: str) -> Judge:
        samples = self.settings.samples
        if name == "future" and not self.futures:
            raise NotMeasuredError("needs what really happened: give --future")
        if name in (*_KERNEL, "fid", "fvd"):
            return self._distance(name)
        if name == "segments":
            return self._segments()
        if name == "labels":
            if not any(video.labelled for video in self.videos):
                raise NotMeasuredError("needs a run with labels")
            detect, protocol = self._load("detr")
            return lambda videos: labels.judge_labels(videos, self._beside(videos), detect, protocol, samples)
        judges: dict[str, Judge] = {
            "look": lambda videos: pictures.judge_look(videos, self._beside(videos), samples),
            "future": lambda videos: pictures.judge_future(videos, self.futures),
            "flicker": lambda videos: consistency.judge_flicker(videos, samples),
            "overlap": lambda videos: consistency.judge_overlap(videos, samples),
            "trajectory": lambda videos: trajectory.judge_trajectory(videos, self.real),
            "drift": self._drift,
        }
        return judges[name]

    def _beside(self, videos: Sequence[Video]) -> Sequence[Video]:
        """The real footage has its rows once, and not again beside each of drift's windows."""
        return self.real if videos is self.videos else ()

    def _load(self, network: str, *options: str) -> tuple[Any, dict[str, Any]]:
        if (source := getattr(self.settings, network)) is None:
            raise NotMeasuredError(f"needs the published weights: give --{network}, as docs/evaluating.md describes")
        from roadcast.evaluation.video import networks
        from roadcast.sampling.hardware import pick_device

        device = pick_device(self.settings.device)
        try:
            return getattr(networks, f"load_{network}")(source, device, *options)
        except (InputError, OSError) as error:
            _log.warning(f"Going on without {network}: {error}")
            raise NotMeasuredError(str(error)) from error

    def _distance(self, name: str) -> Judge:
        if not self.real:
            raise NotMeasuredError("needs real footage or photos: give --real")
        samples_of: Any = distances.frames_of
        if name == "fvd":
            embed, protocol = self._load("i3d", self.settings.clip_resize)
            times, length = self.videos[0].front.times, self.settings.clip_frames
            if len(times) < length or not (interval := float(np.median(np.diff(times)))) > 0:
                raise NotMeasuredError(f"the first video is shorter than a clip of {length} frames")
            samples_of = functools.partial(distances.clips_of, length=length, interval=interval)
            protocol |= {"clips": f"{length} frames at {1 / interval:.4g} a second, not overlapping"}
        else:
            embed, protocol = self._load("inception" if name == "fid" else name)
        measure = distances.kernel_distance if name in _KERNEL else distances.frechet_distance
        protocol["distance"] = "unbiased squared MMD, kernel (x.y / d + 1)^3" if name in _KERNEL else "Fréchet"
        counts = self.settings.samples, self.settings.real_samples
        return distances.Distance(embed, samples_of, measure, protocol, self.real, *counts)

    def _segments(self) -> Judge:
        if not segments.exact_views(self.videos):
            raise NotMeasuredError("needs a run with exact labels")
        if not self.settings.streets:
            raise NotMeasuredError("needs real labelled pictures to learn from: give --streets")
        backbone, protocol = self._load("resnet")
        from roadcast.evaluation.video.segmenter import load_segmenter

        segment, protocol, own = load_segmenter(backbone, protocol, self.settings.streets)
        return lambda videos: segments.judge_segments(videos, segment, protocol, own, self.settings.samples)

    def _drift(self, videos: Sequence[Video]) -> Verdict:
        long = [video for video in videos if len(video.front.times) >= 2 * WINDOW]
        if not long:
            raise NotMeasuredError(f"needs a video of {2 * WINDOW} frames or more")
        verdict = Verdict(
            {"early, late": f"the first and the last {WINDOW} frames", "change": "late over early, less 1"}
            | {"videos": len(long)}
        )
        windows = [
            [video.with_views(functools.partial(_window, late=late)) for video in long] for late in (False, True)
        ]
        for name in (name for name in _DRIFTING if name in self._ready):
            try:
                early, late = (self._ready[name](window).scores for window in windows)
            except NotMeasuredError:
                continue
            for view in dict.fromkeys(view.name for video in long for view in video.views):
                for score in _DRIFTING[name] if view in early and view in late else ():
                    first, last = early[view][score], late[view][score]
                    change = last / first - 1 if last is not None and first and first > 0 else None
                    verdict.scores[f"{view}, {name}, {score}"] = {"early": first, "late": last, "change": change}
        for video in long:
            frames = (WINDOW - 1, len(video.front.times) - 1)
            verdict.show(f"{video.path}: frames {frames[0]} and {frames[1]}", *video.front.read(frames))
        return verdict.or_else(f"needs generated frames at both ends, and one of the judges {', '.join(_DRIFTING)}")


def _window(view: View, late: bool) -> View:
    frames = range(len(view.times))[slice(-WINDOW, None) if late else slice(WINDOW)]
    return replace(view, scored=[frame for frame in view.scored if frame in frames])
