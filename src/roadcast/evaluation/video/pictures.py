"""Scores of single frames: how they look, and how near they come to what really happened."""

from collections.abc import Sequence

import cv2
import numpy as np

from roadcast.evaluation.pixels import psnr, sharpness
from roadcast.evaluation.video.verdict import Means, Verdict
from roadcast.evaluation.video.videos import Video, spread
from roadcast.formats.images import Picture
from roadcast.pipeline.plan import SAME_MOMENT


def ssim(picture: Picture, truth: Picture) -> float:
    """Wang et al. 2004: an 11x11 Gaussian window with a sigma of 1.5, on each channel, where the window fits."""

    def local(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (11, 11), 1.5)[5:-5, 5:-5]

    x, y = picture / 255, truth / 255
    mean_x, mean_y = local(x), local(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (local(x * y) - product) + 0.03**2) / (local(x * x + y * y) - squares + 0.03**2)
    return float((luminance * structure).mean())


def judge_look(videos: Sequence[Video], real: Sequence[Video], samples: int) -> Verdict:
    verdict = Verdict(
        {
            "sharpness": "the mean gradient between neighbouring grey pixels",
            "brightness, contrast": "the mean and the standard deviation of grey, from 0 to 255",
            "colour": "the mean of a pixel's largest channel less its smallest",
        }
    )
    means = Means("frames")
    rows = [(view.name, view) for video in videos for view in video.views]
    rows += [(f"{name}, real", view) for name in dict(rows) for video in real if (view := video.counterpart(name))]
    for row, view in rows:
        for picture in view.read(spread(view.scored, samples)):
            grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
            look = {"brightness": grey.mean(), "contrast": grey.std(), "colour": np.ptp(picture, axis=2).mean()}
            means.add(row, sharpness=sharpness(picture), **look)
    for video in [*videos[:3], *real[:3]]:
        if frames := spread(video.front.scored, 3):
            verdict.show(f"{video.path}: frames {', '.join(map(str, frames))}", *video.front.read(frames))
    verdict.scores = means.scores()
    return verdict.or_else("every frame was given")


def judge_future(videos: Sequence[Video], futures: Sequence[Video]) -> Verdict:
    verdict = Verdict(
        {
            "frames": f"every generated one with a real frame within {SAME_MOMENT} s, which is fitted to its size",
            "psnr": "in dB, the mean of the frames' own",
            "ssim": "an 11x11 Gaussian window with a sigma of 1.5, on each of R, G and B",
            "hold": "the video's first frame in place of each later one",
        }
    )
    means = Means("frames")
    for video, future in zip(videos, futures, strict=True):
        for view in video.views:
            if not (real := future.counterpart(view.name)) or (real.name != view.name and view is not video.front):
                continue
            matches = real.frames_at(view.times)
            pairs = {match: frame for frame in view.scored if (match := matches[frame]) is not None}
            (held,) = view.read([0])
            gaps = np.abs(view.times[list(pairs.values())] - real.times[list(pairs)])
            made, truths = view.read(pairs.values()), real.resized(view.size).read(pairs)
            for picture, truth, gap in zip(made, truths, gaps, strict=True):
                for name, rival in ((view.name, picture), (f"{view.name}, hold", held)):
                    sharp = {"sharpness": sharpness(rival), "real_sharpness": sharpness(truth)}
                    means.add(name, psnr=psnr(rival, truth), ssim=ssim(rival, truth), **sharp, seconds_apart=gap)
            if pairs:
                caption = f"{video.path}, {view.name}: the first frame, frame {max(pairs.values())}, and the real one"
                verdict.show(caption, held, picture, truth)
    verdict.scores = means.scores()
    return verdict.or_else("no generated frame has a real frame of the same camera at the same time")
