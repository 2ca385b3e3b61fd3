"""Judging video."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from roadcast.api.arguments import File
from roadcast.errors import InputError

Judge = Literal[
    "look", "dinov2", "vit", "fid", "fvd", "future", "flicker", "overlap", "trajectory", "segments", "labels", "drift"
]
_SHORTEST_CLIP = 9  # I3D's last pooling needs two steps, and it halves time thrice


def evaluate_video(
    videos: Sequence[File],
    /,
    *,
    out: File,
    real: Sequence[File] = (),
    future: Sequence[File] = (),
    streets: File | None = None,
    given: int = 0,
    only: Sequence[Judge] = (),
    samples: int = 24,
    real_samples: int = 256,
    dinov2: File = "facebook/dinov2-small",
    vit: File = "google/vit-base-patch16-224",
    detr: File = "facebook/detr-resnet-50",
    resnet: File = "timm/resnet18.a1_in1k",
    inception: File | None = None,
    i3d: File | None = None,
    clip_frames: int = 16,
    clip_resize: Literal["squash", "crop"] = "squash",
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Score runs or anyone's videos for realism, steadiness, motion and labels, in scores.json and an HTML report.

    Args:
        videos: Runs, video files, folders of frames or KITTI-style clips. They are scored as one set.
        out: The folder to write.
        real: Real videos, clips, scenes, photos or folders of photos to compare with. By default the futures.
        future: What really happened: a video, clip or scene on the same clock for each video, or one for all.
        streets: Labelled real pictures for the segmenter: CamVid's train, trainannot, val and valannot in one folder.
        given: How many first frames the model was given. They are left out, as a run's photos always are.
        only: The judges to run. By default all.
        samples: The most frames or clips to take from each view of each video.
        real_samples: The same for each real source.
        dinov2: A Hugging Face name or folder.
        vit: A Hugging Face name or folder, of a ViT classifier of 224x224 pictures.
        detr: A Hugging Face name or folder, of a DETR with ResNet-50.
        resnet: A Hugging Face name or folder, of timm's ResNet-18, on which the segmenter is built.
        inception: For FID: pt_inception-2015-12-05-6726825d.pth, as a file or as OWNER/NAME:FILE on the hub.
        i3d: For FVD: VideoGPT's i3d_pretrained_400.pt, likewise. TorchScript is not read.
        clip_frames: The length of FVD's clips.
        clip_resize: How they become 224x224: squashed as by LVDM, or cropped as by VideoGPT.
        device: auto, cpu or cuda.
        overwrite: Replace an earlier report in the same folder.
    """
    from roadcast.evaluation.video.report import CONTENTS, describe, write_report
    from roadcast.evaluation.video.streets import open_streets
    from roadcast.evaluation.video.suite import Settings, Suite
    from roadcast.evaluation.video.videos import open_video
    from roadcast.formats.files import staged_folder

    paths, real_paths, future_paths = map(_paths, (videos, real, future))
    if not paths:
        raise InputError("give at least one run or video to score")
    if len(future_paths) not in (0, 1, len(paths)):
        raise InputError(f"give one future for all the videos, or one for each of the {len(paths)}")
    if unknown := set(only) - set(get_args(Judge)):
        raise InputError(f"unknown judge {min(unknown)!r}: give {', '.join(get_args(Judge))}")
    if given < 0 or min(samples, real_samples) < 1:
        raise InputError("--given cannot be negative, and --samples and --real-samples must be positive")
    if clip_frames < _SHORTEST_CLIP or clip_resize not in ("squash", "crop"):
        raise InputError(f"FVD needs clips of {_SHORTEST_CLIP} frames or more, resized by squash or crop")
    labelled = None if streets is None else open_streets(Path(streets))
    settings = Settings(
        samples, real_samples, dinov2, vit, detr, resnet, labelled, inception, i3d, clip_frames, clip_resize, device
    )
    with staged_folder(Path(out), overwrite, CONTENTS) as folder:
        judged = [open_video(path, given) for path in paths]
        if len(sizes := {"{}x{}".format(*view.size) for video in judged for view in video.views}) > 1:
            raise InputError(f"scores depend on size, and the videos have {', '.join(sorted(sizes))}; score each apart")
        opened = {path: open_video(path) for path in dict.fromkeys(real_paths + future_paths)}
        footage = [opened[path] for path in dict.fromkeys(real_paths or future_paths)]
        futures = [opened[path] for path in future_paths]
        suite = Suite(judged, footage, futures * len(paths) if len(futures) == 1 else futures, settings)
        verdicts = suite.run([name for name in get_args(Judge) if name in only or not only])
        inputs: dict[str, Any] = {"videos": describe(judged), "real": describe(footage), "futures": describe(futures)}
        inputs["settings"] = {"samples": samples, "real_samples": real_samples}
        scores = write_report(folder, inputs, verdicts)
    logging.getLogger(__name__).info("Wrote %s.", " and ".join(str(Path(out, name)) for name in CONTENTS))
    return scores


def describe_scores(scores: dict[str, Any]) -> str:
    from roadcast.evaluation.video.report import summary

    return summary(scores)


def _paths(sources: Any) -> list[Path]:
    """From Python, one source needs no list, and a `Run` stands for its folder."""
    sources = [sources] if isinstance(sources, str) or not isinstance(sources, Sequence) else sources
    return [Path(getattr(source, "folder", source)) for source in sources]
